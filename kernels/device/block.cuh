// The team of a GPU: a block of whole warps, whose threads each hold one lane. solo.hpp says what
// the members do. Those that combine values are also barriers.
#pragma once

#include <cstdint>

#include "core/rule.hpp"
#include "kernels/device/cuda.cuh"
#include "kernels/device/tasks.hpp"

namespace tessera::kernels {

struct Block {
  using Words = std::uint64_t;
  using Ints = std::int32_t;
  using Floats = float;
  using Doubles = double;

  int rank, size, slot;
  long long* of_warps;  // a value for each warp, in shared memory

  static __device__ Block here() {
    __shared__ long long of_warps[32];
    return {static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x),
            static_cast<int>(blockIdx.x), of_warps};
  }

  static __device__ void sync() { __syncthreads(); }
  __device__ long long sum(long long own) const {
    return combine(own, [](long long a, long long b) { return a + b; });
  }
  __device__ long long least(long long own) const {
    return combine(own, [](long long a, long long b) { return a < b ? a : b; });
  }

  __device__ int sum_before(int own) const {
    int total = own;
    for (int step = 1; step < 32; step *= 2) {
      const int lower = __shfl_up_sync(whole_warp, total, step);
      if (rank % 32 >= step) total += lower;
    }
    publish(total, 31);
    for (int warp = 0; warp < rank / 32; ++warp) total += static_cast<int>(of_warps[warp]);
    return total - own;
  }

  __device__ long long take(long long* counter, long long count) const {
    return sum(rank == 0 ? atomicAdd(reinterpret_cast<unsigned long long*>(counter), count) : 0);
  }
  static __device__ void set_bits(std::uint64_t* word, std::uint64_t bits) {
    atomicOr(reinterpret_cast<unsigned long long*>(word), bits);
  }

  static __device__ int where_set(std::uint32_t bits, int value) {
    return (bits & 1U) != 0 ? value : 0;
  }

 private:
  __device__ void publish(long long value, int lane) const {
    sync();
    if (rank % 32 == lane) of_warps[rank / 32] = value;
    sync();
  }

  template <class Join>
  __device__ long long combine(long long own, Join join) const {
    for (int step = 16; step > 0; step /= 2)
      own = join(own, __shfl_xor_sync(whole_warp, own, step));
    publish(own, 0);
    own = of_warps[0];
    for (int warp = 1; warp < size / 32; ++warp) own = join(own, of_warps[warp]);
    return own;
  }
};

template <class Step>
__global__ void __launch_bounds__(256) do_tasks(const Step step, long long tasks) {
  Block team = Block::here();
  for (long long task = blockIdx.x; task < tasks; task += gridDim.x) {
    step(team, task);
    team.sync();
  }
}

template <class Step>
void run_in_blocks(const Gpu& gpu, Teams teams, long long tasks, const Step& step) {
  launch(gpu, {std::min<long long>(tasks, teams.count) * teams.threads, teams.threads},
         do_tasks<Step>, step, tasks);
}

}  // namespace tessera::kernels

#define TESSERA_BLOCK_STEP(Step) \
  template void tessera::kernels::run_in_blocks(const Gpu&, Teams, long long, const Step&)
