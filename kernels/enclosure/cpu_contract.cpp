// Forward-backward propagation on CPU vectors: a lane owns a box.
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/contract_rule.hpp"

namespace tessera::kernels::TESSERA_ISA {

template <class T>
void contract_program(const ProgramView<T>& program, const Batch<T>& batch) {
  using V = Vector<T>;
  for (int box = 0; box < *batch.count; box += Lanes<V>::count) {
    Contractor<V>(program, {batch.cells + box, batch.capacity}, {batch.scratch, Lanes<V>::count})
        .run(batch.template held_at<V>(box), {batch.bounds + box, batch.capacity});
  }
}

template void contract_program(const ProgramView<float>&, const Batch<float>&);
template void contract_program(const ProgramView<double>&, const Batch<double>&);

}  // namespace tessera::kernels::TESSERA_ISA
