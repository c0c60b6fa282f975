// The whole GPU scores a block of rows against all templates, and notes each row's best.
#pragma once

#include "kernels/art/rule.hpp"
#include "kernels/device/cuda.cuh"

namespace tessera::kernels::art {

inline constexpr int gpu_block = 64;

struct Summary {
  int count;    // of categories
  int learnt;   // rows
  int changed;  // whether any template changed
};

struct Work {
  Parameters parameters;
  int width, limit;
  Pair* templates;
  int *sizes, *labels;
  Summary* summary;

  int first, rows;  // the current block of rows
  const Pair* inputs;
  const int *input_sizes, *input_labels;
  int* overlaps;  // `stride` values for each row of the block
  int stride;
  Candidate* notes;
  int* chosen;  // null when only predicting

  [[nodiscard]] __device__ const Pair* input(int r) const {
    return inputs + static_cast<std::size_t>(first + r) * width;
  }
  [[nodiscard]] __device__ int* overlaps_of(std::size_t r) const { return overlaps + r * stride; }
  // Whether an earlier row has met the limit.
  [[nodiscard]] __device__ bool has_stopped() const {
    return chosen != nullptr && summary->learnt < first;
  }
};

// Adds the signed halves' minima.
__device__ inline int add_overlap(uint2 a, uint2 b, int sum) {
  sum = __dp2a_lo(static_cast<int>(__vmins2(a.x, b.x)), 0x0101, sum);
  return __dp2a_lo(static_cast<int>(__vmins2(a.y, b.y)), 0x0101, sum);
}

// Scores up to 8 rows from `top` against up to 8 templates from `left`.
__device__ inline void score_tile(int width, const Pair* rows, int top, int row_count,
                                  const Pair* templates, int left, int template_count,
                                  int* overlaps, int stride) {
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int half = width / 2;
  const auto* from_rows = reinterpret_cast<const uint2*>(rows) + std::size_t{1} * top * half;
  const auto* from_templates =
      reinterpret_cast<const uint2*>(templates) + std::size_t{1} * left * half;
  const int last_row = row_count - top - 1;
  const int last_template = template_count - left - 1;
  int sums[64] = {};
  for (int at = lane; at < half; at += 32) {
    uint2 a[8], b[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      a[i] = from_rows[min(i, last_row) * half + at];
      b[i] = from_templates[min(i, last_template) * half + at];
    }
#pragma unroll
    for (int i = 0; i < 64; ++i) sums[i] = add_overlap(a[i / 8], b[i % 8], sums[i]);
  }
// Each exchange halves the sums that a lane keeps, which leaves it sums 2 lane and 2 lane + 1.
#pragma unroll
  for (int step = 16; step > 0; step /= 2) {
    const bool is_upper = (lane & step) != 0;
#pragma unroll
    for (int i = 0; i < 2 * step; ++i) {
      const int given = is_upper ? sums[i] : sums[i + 2 * step];
      sums[i] =
          (is_upper ? sums[i + 2 * step] : sums[i]) + __shfl_xor_sync(whole_warp, given, step);
    }
  }
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int row = lane / 4, column = lane % 4 * 2 + i;
    if (row <= last_row && column <= last_template)
      overlaps[std::size_t{1} * (top + row) * stride + left + column] = unbiased(sums[i], width);
  }
}

// A warp owns a tile of 8 x 8. A block's warps take 2 x 4 tiles, which share rows through its
// cache.
__global__ void __launch_bounds__(256, 2) score_rows(const Work work) {
  const int count = work.has_stopped() ? 0 : work.summary->count;
  const int down = (work.rows + 15) / 16;
  const int warp = static_cast<int>(threadIdx.x / 32);
  for (int patch = blockIdx.x; patch < down * ((count + 31) / 32); patch += gridDim.x) {
    const int top = patch % down * 16 + warp / 4 * 8;
    const int left = patch / down * 32 + warp % 4 * 8;
    if (top < work.rows && left < count)
      score_tile(work.width, work.input(0), top, work.rows, work.templates, left, count,
                 work.overlaps, work.stride);
  }
}

// Choices that are not negative are in the order of their bits.
__device__ inline Candidate best_in_warp(Candidate own) {
  const int high = __reduce_max_sync(whole_warp, __double2hiint(own.choice));
  const bool is_high = __double2hiint(own.choice) == high;
  const unsigned low =
      __reduce_max_sync(whole_warp, is_high ? 0U + __double2loint(own.choice) : 0U);
  const double choice = __hiloint2double(high, static_cast<int>(low));
  const int category =
      __reduce_min_sync(whole_warp, own.choice == choice ? own.category : INT32_MAX);
  return {choice, category,
          __reduce_max_sync(whole_warp, own.category == category ? own.overlap : 0)};
}

// A whole block finds the best of the first `count` categories.
__device__ inline Candidate best_scored(const Work& work, int r, int min_overlap, int count) {
  __shared__ alignas(Candidate) std::byte bytes[32 * sizeof(Candidate)];
  auto* of_warps = reinterpret_cast<Candidate*>(bytes);
  constexpr int ahead = 24;
  const int threads = static_cast<int>(blockDim.x), lane = static_cast<int>(threadIdx.x % 32);
  Candidate best;
  for (int start = threadIdx.x; start < count; start += ahead * threads) {
    int loaded[ahead];
#pragma unroll
    for (int i = 0; i < ahead; ++i)
      loaded[i] = start + i * threads < count ? work.overlaps_of(r)[start + i * threads] : -1;
#pragma unroll
    for (int i = 0; i < ahead; ++i) {
      const int category = start + i * threads;
      if (loaded[i] < min_overlap) continue;
      const Candidate own{work.parameters.choice(loaded[i], work.sizes[category]), category,
                          loaded[i]};
      if (own.beats(best)) best = own;
    }
  }
  best = best_in_warp(best);
  __syncthreads();
  if (lane == 0) of_warps[threadIdx.x / 32] = best;
  __syncthreads();
  return best_in_warp(lane < threads / 32 ? of_warps[lane] : Candidate{});
}

// A block owns a row.
__global__ void __launch_bounds__(1024) note_bests(const Work work) {
  if (work.has_stopped()) return;
  const int row = work.first + static_cast<int>(blockIdx.x);
  const int min_overlap =
      work.chosen != nullptr ? work.parameters.min_overlap(work.input_sizes[row]) : 0;
  const Candidate best = best_scored(work, blockIdx.x, min_overlap, work.summary->count);
  if (threadIdx.x == 0) work.notes[row] = best;
}

}  // namespace tessera::kernels::art
