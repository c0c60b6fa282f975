// What every CUDA source needs: checked calls and launches.
#pragma once

#include <cuda_runtime.h>

#include <string>

#include "core/error.hpp"
#include "kernels/device/gpu.hpp"

namespace tessera::kernels {

inline constexpr unsigned whole_warp = 0xffffffff;

// How many blocks of 1,024 threads a processor holds. The cards for graphics hold 1,536 threads.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define TESSERA_FULL_BLOCKS 2
#else
#define TESSERA_FULL_BLOCKS 1
#endif

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  throw Error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status));
}

inline int attribute(const Gpu& gpu, cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, gpu.info().ordinal), "reading a GPU's properties");
  return value;
}

inline int processors_of(const Gpu& gpu) { return attribute(gpu, cudaDevAttrMultiProcessorCount); }

struct Launch {
  long long threads;
  int block = 256;
  std::size_t shared_bytes = 0;
};

// Queues a kernel with at least `shape.threads` threads.
template <class... Parameters, class... Arguments>
void launch(const Gpu& gpu, Launch shape, void (*kernel)(Parameters...),
            const Arguments&... arguments) {
  const auto blocks = static_cast<unsigned>((shape.threads + shape.block - 1) / shape.block);
  if (blocks == 0) return;
  kernel<<<blocks, shape.block, shape.shared_bytes, gpu.stream()>>>(arguments...);
  check(cudaGetLastError(), "launching a kernel");
}

__device__ inline int thread_index() {
  return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
}

}  // namespace tessera::kernels
