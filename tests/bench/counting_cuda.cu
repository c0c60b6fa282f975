#include <algorithm>

#include "kernels/device/cuda.cuh"
#include "tests/bench/counting.hpp"

namespace tessera::bench {
namespace {

// Threads stride over the words, and each warp adds its sum.
__global__ void count(const std::uint64_t* __restrict__ outputs, std::size_t words, int* sum) {
  int votes = 0;
#pragma unroll 4
  for (std::size_t i = kernels::thread_index(); i < words; i += gridDim.x * blockDim.x)
    votes += __popcll(outputs[i] ^ ~even_bits) - 32;
  votes = __reduce_add_sync(0xffffffff, votes);
  if (threadIdx.x % 32 == 0) atomicAdd(sum, votes);
}

}  // namespace

long long count_on_gpu(const kernels::Gpu& gpu, const std::uint64_t* outputs, std::size_t words,
                       int* sum) {
  gpu.zero(sum, sizeof *sum);
  launch(gpu, kernels::Launch{std::min<long long>(words, 1 << 18)}, count, outputs, words, sum);
  int votes = 0;
  gpu.copy(&votes, sum, sizeof votes);
  return votes;
}

}  // namespace tessera::bench
