// A program's rule on CPU vectors: a lane owns a box. Every vector reuses the same scratch.
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/program_rule.hpp"

namespace tessera::kernels::TESSERA_ISA {

template <class T>
void bound_program(const ProgramView<T>& program, const Batch<T>& batch) {
  using V = Vector<T>;
  const std::ptrdiff_t stride = batch.capacity;
  for (int box = 0; box < *batch.count; box += Lanes<V>::count) {
    const Workspace<V> space{batch.template sides_at<V>(box),
                             batch.template held_at<V>(box),
                             {batch.scratch + box, stride},
                             {batch.scratch + program.input_rows * stride, Lanes<V>::count},
                             {batch.bounds + box, stride}};
    Interpreter<V>(program.variables, program.method, space)
        .run(program.instructions, program.length);
  }
}

template void bound_program(const ProgramView<float>&, const Batch<float>&);
template void bound_program(const ProgramView<double>&, const Batch<double>&);

}  // namespace tessera::kernels::TESSERA_ISA
