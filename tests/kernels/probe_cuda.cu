#include "kernels/device/cuda.cuh"
#include "tests/kernels/probe.hpp"

namespace tessera::kernels::cuda {

template <class T>
__global__ void probe_columns(Probe probe, T* rows, int count) {
  if (thread_index() < count) probe_lanes<T>(probe, {rows + thread_index(), count});
}

template <class T>
void run_probe(const Gpu& gpu, Probe probe, T* rows, int count) {
  launch(gpu, {count}, probe_columns<T>, probe, rows, count);
}

template void run_probe(const Gpu&, Probe, float*, int);
template void run_probe(const Gpu&, Probe, double*, int);

}  // namespace tessera::kernels::cuda
