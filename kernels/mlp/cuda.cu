// A network's operations on a GPU. Products are in full single or double precision.
#include <cublas_v2.h>

#include "core/library.hpp"
#include "kernels/device/cuda.cuh"
#include "kernels/mlp/backend.hpp"

namespace tessera::kernels::mlp::cuda {
namespace {

const Library& cublas() {
  static const Library library("libcublas.so." + std::to_string(CUBLAS_VER_MAJOR),
                               TESSERA_CUBLAS_LIBRARY,
                               "networks on a GPU need cuBLAS, so load the CUDA toolkit, or use "
                               "--device cpu");
  return library;
}

#define TESSERA_CUBLAS(name) cublas().find<decltype(name)>(#name)

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::string("cuBLAS failed: ") + TESSERA_CUBLAS(cublasGetStatusString)(status));
}

class Cublas final : public Blas {
 public:
  // With a workspace of ours, cuBLAS allocates nothing while a graph is recorded.
  explicit Cublas(const Device& device) : workspace_(device, 32 << 20) {
    check_blas(TESSERA_CUBLAS(cublasCreate_v2)(&handle_));
    check_blas(TESSERA_CUBLAS(cublasSetStream_v2)(handle_, device.gpu->stream()));
    check_blas(
        TESSERA_CUBLAS(cublasSetWorkspace_v2)(handle_, workspace_.data(), workspace_.size()));
  }
  ~Cublas() override { destroy_(handle_); }

  void multiply(const Product<float>& product) const override { call(single_, product); }
  void multiply(const Product<double>& product) const override { call(double_, product); }

 private:
  // cuBLAS stores columns, so it sees each matrix transposed.
  template <class Gemm, class T>
  void call(Gemm* gemm, const Product<T>& p) const {
    const T one = 1;
    check_blas(gemm(handle_, p.b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                    p.a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, p.columns, p.rows, p.inner, &one,
                    p.b.data, static_cast<int>(p.b.stride), p.a.data, static_cast<int>(p.a.stride),
                    &p.keep, p.to.data, static_cast<int>(p.to.stride)));
  }

  decltype(cublasSgemm_v2)* single_ = TESSERA_CUBLAS(cublasSgemm_v2);
  decltype(cublasDgemm_v2)* double_ = TESSERA_CUBLAS(cublasDgemm_v2);
  decltype(cublasDestroy_v2)* destroy_ = TESSERA_CUBLAS(cublasDestroy_v2);
  Buffer<char> workspace_;
  cublasHandle_t handle_ = nullptr;
};

template <class Step>
__global__ void each(int count, int columns, const Step step) {
  const int at = thread_index();
  if (at < count) step(at / columns, at % columns);
}

}  // namespace

std::unique_ptr<Blas> make_blas(const Device& device) { return std::make_unique<Cublas>(device); }

template <class Step>
void for_each(const Gpu& gpu, int rows, int columns, const Step& step) {
  launch(gpu, {std::int64_t{rows} * columns, columns == 1 ? 32 : 256}, each<Step>, rows * columns,
         columns, step);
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
