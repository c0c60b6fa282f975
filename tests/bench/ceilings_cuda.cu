#include "core/stopwatch.hpp"
#include "kernels/device/cuda.cuh"
#include "tests/bench/ceilings.hpp"

namespace tessera::bench {
namespace {

using namespace kernels;

constexpr int steps = 1 << 14, chains = 8;

template <class T>
__global__ void multiply_and_add(T factor, T* result) {
  T sums[chains];
  for (int chain = 0; chain < chains; ++chain) sums[chain] = thread_index() + chain;
#pragma unroll 32
  for (int step = 0; step < steps; ++step) {
    for (T& sum : sums) sum = fma(sum, factor, T{1});
  }
  for (int chain = 1; chain < chains; ++chain) sums[0] += sums[chain];
  if (sums[0] < 0) *result = sums[0];
}

// The loads pass by each processor's own cache.
__global__ void read_bytes(const uint4* data, int count, int passes, unsigned* result) {
  unsigned all = 0;
  for (int pass = 0; pass < passes; ++pass) {
#pragma unroll 4
    for (int i = thread_index(); i < count; i += gridDim.x * blockDim.x) {
      const uint4 words = __ldcg(data + i);
      all += words.x ^ words.y ^ words.z ^ words.w;
    }
  }
  if (all == 1) *result = all;
}

// Each lane has its own bank of shared memory.
__global__ void add_to_counts(unsigned* result) {
  __shared__ unsigned counts[256 * 32];
  for (int i = threadIdx.x; i < 256 * 32; i += blockDim.x) counts[i] = 0;
  __syncthreads();
  unsigned state = thread_index();
#pragma unroll 8
  for (int step = 0; step < steps; ++step) {
    state = state * 1664525 + 1013904223;
    atomicAdd(counts + (state >> 24U) * 32 + threadIdx.x % 32, state);
  }
  if (counts[threadIdx.x] == 1) *result = 1;
}

// The blocks, which must all be running, add to one word and wait until all have.
__global__ void exchange(unsigned* word) {
  for (unsigned step = 1; step <= steps; ++step) {
    atomicAdd(word, 1);
    while (*const_cast<volatile unsigned*>(word) < step * gridDim.x) continue;
  }
}

}  // namespace

double rate_on_gpu(const Device& device, Ceiling ceiling) {
  const Gpu& gpu = *device.gpu;
  const Launch full{2048LL * processors_of(gpu)};
  const Buffer<unsigned> data(device, uncached_bytes / sizeof(unsigned));
  void* pinned = nullptr;
  check(cudaMallocHost(&pinned, cached_gpu_bytes), "allocating pinned memory");
  const std::shared_ptr<void> owner(pinned, cudaFreeHost);
  const auto read = [&](std::size_t bytes, int passes) {
    launch(gpu, full, read_bytes, reinterpret_cast<const uint4*>(data.data()),
           static_cast<int>(bytes / sizeof(uint4)), passes, data.data());
    return 1.0 * bytes * passes;
  };
  const auto work = [&]() -> double {
    switch (ceiling) {
      case Ceiling::singles:
        launch(gpu, full, multiply_and_add<float>, 0.5F, reinterpret_cast<float*>(data.data()));
        return 1.0 * full.threads * steps * chains;
      case Ceiling::doubles:
        launch(gpu, full, multiply_and_add<double>, 0.5, reinterpret_cast<double*>(data.data()));
        return 1.0 * full.threads * steps * chains;
      case Ceiling::cache: return read(cached_gpu_bytes, 512);
      case Ceiling::memory: return read(uncached_bytes, 16);
      case Ceiling::counts:
        launch(gpu, Launch{full.threads, 1024}, add_to_counts, data.data());
        return 1.0 * full.threads * steps;
      case Ceiling::bus: gpu.copy(data.data(), pinned, cached_gpu_bytes); return cached_gpu_bytes;
      default: launch(gpu, Launch{8, 1}, exchange, data.data()); return steps;
    }
  };
  double rate = 0;
  for (int run = 0; run < 2; ++run) {
    device.zero(data.view());
    check(cudaStreamSynchronize(gpu.stream()), "clearing memory");
    const Stopwatch taken;
    const double amount = work();
    check(cudaStreamSynchronize(gpu.stream()), "measuring a ceiling");
    rate = amount / taken.seconds();
  }
  return rate;
}

}  // namespace tessera::bench
