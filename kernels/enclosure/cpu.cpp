// The enclosure rules on CPU vectors: a lane owns a box. Every vector reuses the same scratch.
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/network_rule.hpp"
#include "kernels/enclosure/program_rule.hpp"

namespace tessera::kernels::TESSERA_ISA {

template <class T>
void bound_program(const ProgramView<T>& program, const Batch<T>& batch) {
  using V = Vector<T>;
  const std::ptrdiff_t stride = batch.capacity;
  const Interpreter<V> interpreter(program,
                                   {batch.scratch + program.input_rows * stride, Lanes<V>::count});
  for (int box = 0; box < *batch.count; box += Lanes<V>::count) {
    interpreter.run({batch.cells + box, stride}, {batch.scratch + box, stride},
                    {batch.bounds + box, stride});
  }
}

template <class T>
void bound_network(const NetworkView<T>& network, const Batch<T>& batch) {
  using V = Vector<T>;
  with_network_kernel(network, [&](auto size, auto shallow) {
    for (int box = 0; box < *batch.count; box += Lanes<V>::count) {
      NetworkRule<V, size()> rule(network, {batch.cells + box, batch.capacity});
      if constexpr (shallow()) {
        rule.run_shallow({batch.bounds + box, batch.capacity});
      } else {
        rule.run_deep({batch.scratch, Lanes<V>::count}, {batch.bounds + box, batch.capacity});
      }
    }
  });
}

template void bound_program(const ProgramView<float>&, const Batch<float>&);
template void bound_program(const ProgramView<double>&, const Batch<double>&);
template void bound_network(const NetworkView<float>&, const Batch<float>&);
template void bound_network(const NetworkView<double>&, const Batch<double>&);

}  // namespace tessera::kernels::TESSERA_ISA
