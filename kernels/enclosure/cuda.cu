// The enclosure rules on a GPU: a thread owns a box, and threads share nothing.
#include "kernels/device/cuda.cuh"
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/network_rule.hpp"
#include "kernels/enclosure/program_rule.hpp"

namespace tessera::kernels::cuda {
namespace {

template <class T, bool OnChip>
__global__ void __launch_bounds__(program_block)
    enclose_program(const ProgramView<T> program, const Batch<T> batch) {
  extern __shared__ double on_chip[];
  const int box = thread_index();
  if (box >= *batch.count) return;
  const Reals<T> scratch{batch.scratch + box, batch.capacity};
  const Reals<T> slots = OnChip
                             ? Reals<T>{reinterpret_cast<T*>(on_chip) + threadIdx.x, program_block}
                             : scratch.from(program.input_rows);
  Interpreter<T>(program, slots)
      .run({batch.cells + box, batch.capacity}, scratch, {batch.bounds + box, batch.capacity});
}

constexpr int network_block = 128;

template <class T, int N, bool Shallow>
__global__ void __launch_bounds__(network_block)
    enclose_network(const NetworkView<T> network, const Batch<T> batch) {
  const int box = thread_index();
  if (box >= *batch.count) return;
  NetworkRule<T, N> rule(network, {batch.cells + box, batch.capacity});
  if constexpr (Shallow) {
    rule.run_shallow({batch.bounds + box, batch.capacity});
  } else {
    rule.run_deep({batch.scratch + box, batch.capacity}, {batch.bounds + box, batch.capacity});
  }
}

}  // namespace

template <class T>
void bound_program(const Gpu& gpu, const ProgramView<T>& program, const Batch<T>& batch) {
  if (slots_fit_on_chip<T>(program.slot_rows)) {
    launch(gpu, {batch.capacity, program_block, sizeof(T) * program_block * program.slot_rows},
           enclose_program<T, true>, program, batch);
  } else {
    launch(gpu, {batch.capacity, program_block}, enclose_program<T, false>, program, batch);
  }
}

template <class T>
void bound_network(const Gpu& gpu, const NetworkView<T>& network, const Batch<T>& batch) {
  with_network_kernel(network, [&](auto size, auto shallow) {
    launch(gpu, {batch.capacity, network_block},
           enclose_network<T, decltype(size)::value, decltype(shallow)::value>, network, batch);
  });
}

template void bound_program(const Gpu&, const ProgramView<float>&, const Batch<float>&);
template void bound_program(const Gpu&, const ProgramView<double>&, const Batch<double>&);
template void bound_network(const Gpu&, const NetworkView<float>&, const Batch<float>&);
template void bound_network(const Gpu&, const NetworkView<double>&, const Batch<double>&);

}  // namespace tessera::kernels::cuda
