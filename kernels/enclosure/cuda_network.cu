// A network's rules on a GPU: a thread owns a box. A warp shares only its lists of live neurons, so
// that it reads each weight once.
#include "kernels/device/cuda.cuh"
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/curved_rule.hpp"
#include "kernels/enclosure/deep_rule.hpp"
#include "kernels/enclosure/shallow_rule.hpp"

namespace tessera::kernels::cuda {
namespace {

constexpr int network_block = 128;

template <class T, int N, NetworkRule Rule>
__global__ void __launch_bounds__(network_block)
    enclose_network(const __grid_constant__ NetworkView<T> network, const Batch<T> batch) {
  const int box = thread_index();
  if (box >= *batch.count) return;
  const Sides<T> sides = batch.template sides_at<T>(box);
  const Reals<T> bounds{batch.bounds + box, batch.capacity};
  if constexpr (Rule == NetworkRule::curved) {
    CurvedRule<T, N>(network, sides).run(bounds);
  } else if constexpr (Rule == NetworkRule::shallow) {
    bound_shallow<T, N>(network, sides, bounds);
  } else {
    // A warp's scratch is one piece of memory.
    const std::ptrdiff_t rows = deep_scratch_rows(network.neuron_count, network.widest, N);
    DeepRule<T, N>(network, sides, {batch.scratch + box / 32 * rows * 32 + box % 32, 32},
                   batch.halt)
        .run(batch.template held_at<T>(box), bounds);
  }
}

}  // namespace

template <class T>
void bound_network(const Gpu& gpu, const NetworkView<T>& network, const Batch<T>& batch) {
  with_network_kernel(network, [&](auto size, auto rule) {
    launch(gpu, {batch.capacity, network_block},
           enclose_network<T, decltype(size)::value, decltype(rule)::value>, network, batch);
  });
}

template void bound_network(const Gpu&, const NetworkView<float>&, const Batch<float>&);
template void bound_network(const Gpu&, const NetworkView<double>&, const Batch<double>&);

}  // namespace tessera::kernels::cuda
