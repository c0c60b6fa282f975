// A network's steps on a GPU.
#include "kernels/device/cuda.cuh"
#include "kernels/mlp/backend.hpp"

namespace tessera::kernels::mlp::cuda {
namespace {

template <class Step>
__global__ void each(int count, int columns, const Step step) {
  const int at = thread_index();
  if (at < count) step(at / columns, at % columns);
}

}  // namespace

template <class Step>
void for_each(const Gpu& gpu, int rows, int columns, const Step& step) {
  launch(gpu, {std::int64_t{rows} * columns, rows == 1 && columns < 1 << 13 ? 32 : 256}, each<Step>,
         rows * columns, columns, step);
}

#define TESSERA_INSTANTIATE(Step) template void for_each(const Gpu&, int, int, const Step&);
TESSERA_MLP_STEPS(TESSERA_INSTANTIATE)

std::function<void()> record(const Gpu& gpu, const std::function<void()>& queue) {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(gpu.stream(), cudaStreamCaptureModeRelaxed), "recording a step");
  queue();
  check(cudaStreamEndCapture(gpu.stream(), &graph), "recording a step");
  const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> recorded(graph, cudaGraphDestroy);
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph), "preparing a step");
  return [&gpu, owned = std::shared_ptr<CUgraphExec_st>(ready, cudaGraphExecDestroy)] {
    check(cudaGraphLaunch(owned.get(), gpu.stream()), "queueing a step");
  };
}

}  // namespace tessera::kernels::mlp::cuda
