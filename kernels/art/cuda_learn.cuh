// One resident kernel learns all the rows, 256 at a time, and takes those 256 at once too. It
// guesses each row's category, makes the version of that template which the row would leave, and
// lets each row choose again among the templates as the guesses before it would leave them. A row
// whose earlier guesses are right chooses right, so once no guess changes, they are the row-by-row
// result.
//
// A warp owns a tile of 8 x 8 overlaps. Otherwise a block owns a row, and a thread one of the
// others.
#pragma once

#include <cooperative_groups.h>

#include "kernels/art/rule.hpp"
#include "kernels/device/block.cuh"

namespace tessera::kernels::art {

inline constexpr int gpu_block = 256;

struct Summary {
  int count;    // of categories
  int learnt;   // rows
  int changed;  // any template
};

// Of the rows in hand. A guess of count + q is the category that row q founds.
struct Guesses {
  int categories[2][gpu_block];        // the last ones, and the next
  int earlier[gpu_block];              // the latest row before with the same guess, or -1
  int sizes[gpu_block];                // of the versions
  int overlaps[gpu_block][gpu_block];  // of each row with the versions before it
};

struct Work {
  Law law;
  int width, count, limit;
  Pair* templates;
  int *sizes, *labels;

  int rows;
  const Pair* inputs;
  const int *input_sizes, *input_labels;

  int* overlaps;  // of the rows in hand with the templates as they were before
  int stride;
  std::uint8_t* first_users;  // of each template among those rows; stale unless that guess agrees
  Pair* versions;
  Guesses* guesses;

  int* chosen;
  Candidate* predictions;  // if given, nothing is learnt
  Summary* summary;
};

// Of the rows from `top` and the templates from `left`, as far as there are any.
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
    for (int i = 0; i < 64; ++i) {
      sums[i] = __dp2a_lo(static_cast<int>(__vmins2(a[i / 8].x, b[i % 8].x)), 0x0101, sums[i]);
      sums[i] = __dp2a_lo(static_cast<int>(__vmins2(a[i / 8].y, b[i % 8].y)), 0x0101, sums[i]);
    }
  }
  // Each exchange halves the sums that a lane keeps, which leaves it sums 2 lane and 2 lane + 1.
#pragma unroll
  for (int step = 16; step > 0; step /= 2) {
    const bool is_upper = (lane & step) != 0;
#pragma unroll
    for (int i = 0; i < 2 * step; ++i) {
      const int given = is_upper ? sums[i] : sums[i + 2 * step];
      sums[i] = (is_upper ? sums[i + 2 * step] : sums[i]) + __shfl_xor_sync(~0U, given, step);
    }
  }
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const int row = lane / 4, column = lane % 4 * 2 + i;
    if (row <= last_row && column <= last_template)
      overlaps[std::size_t{1} * (top + row) * stride + left + column] = unbiased(sums[i], width);
  }
}

class Learner {
 public:
  __device__ Learner(const Work& work, int* guess, bool* is_outdated, Candidate* of_warps)
      : work_(work),
        guess_(guess),
        is_outdated_(is_outdated),
        of_warps_(of_warps),
        count_(work.count) {}

  __device__ void run() {
    for (first_ = 0; first_ < work_.rows; first_ += gpu_block) {
      size_ = min(gpu_block, work_.rows - first_);
      score_templates();
      guess_[own_] = -1;
      grid_.sync();
      if (work_.predictions != nullptr) {
        for (int r = blockIdx.x; r < size_; r += gridDim.x) {
          const Candidate best = best_for(r, 0);
          if (own_ == 0) work_.predictions[first_ + r] = best;
        }
      } else {
        settle_guesses();
        if (!commit()) return;
      }
      grid_.sync();
    }
    if (blockIdx.x > 0 || own_ > 0) return;
    work_.summary->count = count_;
    work_.summary->learnt = work_.rows;
  }

 private:
  [[nodiscard]] __device__ const Pair* input(int r) const {
    return work_.inputs + static_cast<std::size_t>(first_ + r) * work_.width;
  }
  [[nodiscard]] __device__ Pair* template_of(std::size_t category) const {
    return work_.templates + category * work_.width;
  }
  [[nodiscard]] __device__ Pair* version(int r) const { return work_.versions + r * work_.width; }

  // A block's warps take 2 x 4 tiles, which share their rows through its cache.
  __device__ void score_templates() const {
    const int down = (size_ + 15) / 16;
    for (int patch = blockIdx.x; patch < down * ((count_ + 31) / 32); patch += gridDim.x) {
      const int top = patch % down * 16 + own_ / 128 * 8;
      const int left = patch / down * 32 + own_ / 32 % 4 * 8;
      if (top < size_ && left < count_)
        score_tile(work_.width, input(0), top, size_, work_.templates, left, count_, work_.overlaps,
                   work_.stride);
    }
  }

  __device__ void score_versions(int settled) const {
    const int tiles = (size_ + 7) / 8;
    const int across = tiles - settled / 8;
    for (int tile = own_ / 32 * gridDim.x + blockIdx.x; tile < across * (across + 1) / 2;
         tile += 8 * gridDim.x) {
      int down = 0, column = tile;
      while (column > down) column -= ++down;
      score_tile(work_.width, input(0), (settled / 8 + down) * 8, size_, work_.versions,
                 (settled / 8 + column) * 8, size_, work_.guesses->overlaps[0], gpu_block);
    }
  }

  __device__ void settle_guesses() {
    for (int round = 0, settled = -1;; ++round) {
      int* next = work_.guesses->categories[round % 2];
      for (int r = settled + 1 + blockIdx.x; r < size_; r += gridDim.x) {
        const int category = choose(r);
        if (own_ == 0) next[r] = category;
      }
      grid_.sync();
      const int fresh = own_ > settled && own_ < size_ ? next[own_] : guess_[own_];
      settled = static_cast<int>(team_.least(fresh != guess_[own_] ? own_ : size_));
      if (settled == size_) return;
      guess_[own_] = fresh;
      for (int r = settled + blockIdx.x; r < size_; r += gridDim.x) make_version(r);
      grid_.sync();
      score_versions(settled);
      grid_.sync();
    }
  }

  __device__ int choose(int r) {
    for (int need = work_.law.need(work_.input_sizes[first_ + r]);;) {
      const Candidate best = best_for(r, need);
      if (best.category < 0) return count_ + r;
      const int label = best.category < count_
                            ? work_.labels[best.category]
                            : work_.input_labels[first_ + best.category - count_];
      if (label == work_.input_labels[first_ + r]) return best.category;
      need = best.overlap + 1;
    }
  }

  __device__ Candidate best_for(int r, int need) {
    const Guesses& guesses = *work_.guesses;
    const bool has_version = own_ < r && guess_[own_] >= 0;
    const int earlier = has_version ? guesses.earlier[own_] : -1;
    Candidate best;
    if (const int overlap = has_version ? guesses.overlaps[r][own_] : -1; overlap >= need)
      best = {work_.law.choice(overlap, guesses.sizes[own_]), guess_[own_], overlap};
    is_outdated_[own_] = false;
    team_.sync();
    if (earlier >= 0) is_outdated_[earlier] = true;
    team_.sync();
    if (is_outdated_[own_]) best = {};

    constexpr int ahead = 8;
    const int* overlaps = work_.overlaps + static_cast<std::size_t>(r) * work_.stride;
    for (int start = own_; start < count_; start += ahead * gpu_block) {
      int loaded[ahead], users[ahead], sizes[ahead];
#pragma unroll
      for (int i = 0; i < ahead; ++i) {
        const int category = min(start + i * gpu_block, count_ - 1);
        loaded[i] = overlaps[category];
        users[i] = work_.first_users[category];
        sizes[i] = work_.sizes[category];
      }
#pragma unroll
      for (int i = 0; i < ahead; ++i) {
        const int category = min(start + i * gpu_block, count_ - 1);
        if (loaded[i] < need || (users[i] < r && guess_[users[i]] == category)) continue;
        const Candidate own{work_.law.choice(loaded[i], sizes[i]), category, loaded[i]};
        if (own.beats(best)) best = own;
      }
    }
    for (int step = 16; step > 0; step /= 2) {
      const Candidate other{__shfl_xor_sync(~0U, best.choice, step),
                            __shfl_xor_sync(~0U, best.category, step),
                            __shfl_xor_sync(~0U, best.overlap, step)};
      if (other.beats(best)) best = other;
    }
    if (own_ % 32 == 0) of_warps_[own_ / 32] = best;
    team_.sync();
    for (int warp = 0; warp < gpu_block / 32; ++warp) {
      if (of_warps_[warp].beats(best)) best = of_warps_[warp];
    }
    return best;
  }

  // From the template as it was, and all the rows up to `r` that are guessed to teach it.
  __device__ void make_version(int r) {
    __shared__ unsigned teachers[gpu_block / 32];
    team_.sync();
    const int category = guess_[r];
    const unsigned mates = __ballot_sync(~0U, own_ <= r && guess_[own_] == category);
    if (own_ % 32 == 0) teachers[own_ / 32] = mates;
    team_.sync();
    // A founder learns nothing from itself.
    const Pair* start = category < count_ ? template_of(category) : input(category - count_);
    constexpr int ahead = 4;
    int size = 0, earlier = -1;
    for (int at = own_; at < work_.width; at += ahead * gpu_block) {
      const auto place = [&](int i) { return min(at + i * gpu_block, work_.width - 1); };
      Pair weights[ahead];
#pragma unroll
      for (int i = 0; i < ahead; ++i) weights[i] = start[place(i)];
      for (int word = 0; word <= r / 32; ++word) {
        for (unsigned bits = teachers[word]; bits != 0; bits &= bits - 1) {
          const int teacher = 32 * word + __ffs(static_cast<int>(bits)) - 1;
          earlier = teacher < r ? teacher : earlier;
#pragma unroll
          for (int i = 0; i < ahead; ++i)
            weights[i] = work_.law.learn(weights[i], __ldg(input(teacher) + place(i)));
        }
      }
#pragma unroll
      for (int i = 0; i < ahead; ++i) {
        if (at + i * gpu_block >= work_.width) continue;
        version(r)[place(i)] = weights[i];
        size += size_of(weights[i]);
      }
    }
    size = static_cast<int>(team_.sum(size));
    if (own_ > 0) return;
    work_.guesses->sizes[r] = size;
    work_.guesses->earlier[r] = earlier;
    if (earlier < 0 && category < count_)
      work_.first_users[category] = static_cast<std::uint8_t>(r);
  }

  // Each category takes its last version. Returns false if the limit is passed.
  __device__ bool commit() {
    const bool founds = guess_[own_] == count_ + own_;
    const int founded = __syncthreads_count(founds);
    const bool fits = count_ + founded <= work_.limit;
    for (int r = blockIdx.x; r < size_; r += gridDim.x) {
      const int guess = guess_[r];
      const int category =
          min(guess, count_) + __syncthreads_count(founds && count_ + own_ < guess);
      const bool is_last = __syncthreads_or(own_ > r && guess_[own_] == guess) == 0;
      if (own_ == 0) work_.chosen[first_ + r] = category;
      if (own_ == 0 && category == work_.limit && guess == count_ + r)
        work_.summary->learnt = first_ + r;
      if (!is_last || !fits) continue;
      for (int at = own_; at < work_.width; at += gpu_block)
        template_of(category)[at] = version(r)[at];
      if (own_ > 0) continue;
      if (category >= count_ || work_.sizes[category] != work_.guesses->sizes[r])
        work_.summary->changed = 1;
      work_.sizes[category] = work_.guesses->sizes[r];
      work_.labels[category] = work_.input_labels[first_ + r];
    }
    count_ += founded;
    return fits;
  }

  const Work& work_;
  int* guess_;  // in shared memory, as are the next two
  bool* is_outdated_;
  Candidate* of_warps_;
  cooperative_groups::grid_group grid_ = cooperative_groups::this_grid();
  Block team_ = Block::here();
  int own_ = static_cast<int>(threadIdx.x);
  int count_, first_ = 0, size_ = 0;
};

}  // namespace tessera::kernels::art
