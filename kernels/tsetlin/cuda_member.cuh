// What the GPU's training kernels have in common: a block is a member of a class, with a share of
// its clauses.
#pragma once

#include <cuda/atomic>

#include "kernels/device/cuda.cuh"
#include "kernels/tsetlin/trainer.hpp"

namespace tessera::kernels::tsetlin {

struct UpdateRange {
  std::uint32_t first, count;  // among the updates
};

// The arrays start at the first class of `classes`.
struct TrainArgs {
  Shape shape;
  Rule rule;
  Epoch epoch;
  ClassRange classes;
  const Word* rows;
  const Update* updates;
  const UpdateRange* update_ranges;
  Word* actions;   // [class][clause][word]
  Word* counters;  // [class][clause][plane][word]
  std::int32_t* weights;
  int members;                // blocks for each class
  int share;                  // clauses for each block
  int group;                  // lanes for each clause, a power of two
  unsigned long long* posts;  // [class][2][32], zero at the start
  std::uint32_t* workspaces;  // for each block, unless they fit in shared memory
};

// What a block last saw at each lane's two posts. Only its first warp looks, so this lies in shared
// memory and leaves the others their registers.
struct Seen {
  unsigned long long totals[2][32];
  int rounds[32];
};

// One thread's view of its block. A group of lanes works on a clause, a word to a lane.
class Member {
 protected:
  // `group` equals `args.group`, and is a constant where the caller knows it.
  __device__ Member(const TrainArgs& args, int group, Seen& seen)
      : args_(args),
        shape_(args.shape),
        group_(group),
        slot_(blockIdx.x / args_.members),
        first_(blockIdx.x % args_.members * args_.share),
        count_(max(min(args_.share, shape_.clauses - first_), 0)),
        seen_(seen),
        actions_(args_.actions + index_of(0) * shape_.words),
        counters_(args_.counters + index_of(0) * shape_.words * shape_.counters) {
    if (threadIdx.x >= 32) return;
    seen.totals[0][lane()] = seen.totals[1][lane()] = 0;
    seen.rounds[lane()] = 0;
  }

  static __device__ int lane() { return threadIdx.x % 32; }
  __device__ int first_word() const { return threadIdx.x & (group_ - 1); }
  __device__ std::size_t index_of(int own) const {
    return std::size_t{1} * slot_ * shape_.clauses + first_ + own;
  }
  __device__ Word* actions_of(unsigned own) const {
    return actions_ + std::size_t{own} * static_cast<unsigned>(shape_.words);
  }

  __device__ void read_votes(int* votes) const {
    const std::uint32_t key = drop_key(args_.epoch, args_.classes.first + slot_);
    for (int own = threadIdx.x; own < count_; own += blockDim.x)
      votes[own] = vote_of(shape_, args_.rule, key, first_ + own, args_.weights[index_of(own)]);
  }

  // Calls `work(i, active)` for each i below `count`, on a group. All lanes of a warp go together.
  template <class Work>
  __device__ void in_groups(int count, Work work) const {
    const int shift = __ffs(group_) - 1;
    for (int base = (threadIdx.x & ~31U) >> shift; base < count; base += blockDim.x >> shift) {
      const int i = group_ == 32 ? base : base + (lane() >> shift);
      work(i, group_ == 32 || i < count);
    }
  }

  template <class T, class Join>
  __device__ T across_group(T value, Join join) const {
    for (int span = group_ / 2; span > 0; span /= 2)
      value = join(value, __shfl_xor_sync(whole_warp, value, span));
    return value;
  }

  __device__ int sum_of_group(int value) const {
    if (group_ == 32) return __reduce_add_sync(whole_warp, value);
    return across_group(value, [](int a, int b) { return a + b; });
  }

  // Each block adds its votes, and one to a count in the low bits, to a running total. No block
  // can be two rounds ahead of another, so two totals are enough.
  __device__ int add_other_blocks(int votes) const {
    const int odd = seen_.rounds[lane()]++ & 1;
    const cuda::atomic_ref<unsigned long long, cuda::thread_scope_device> post(
        args_.posts[(2 * slot_ + odd) * 32 + lane()]);
    atomicAdd(args_.posts + (2 * slot_ + odd) * 32 + lane(),
              (static_cast<unsigned long long>(votes) << 16U) + 1);
    unsigned long long& seen = seen_.totals[odd][lane()];
    const unsigned long long before = seen;
    unsigned long long total = 0;
    do {
      total = post.load(cuda::memory_order_relaxed);
    } while (static_cast<std::uint16_t>(total - before) != args_.members);
    seen = total;
    return static_cast<int>((total - before) >> 16U);
  }

  struct Chosen {
    unsigned own;
    Feedback feedback;
  };

  // Lists a clause if it is to get feedback, as far as that can be told without its size.
  __device__ void choose(int own, std::uint32_t key, Push push, int vote, bool is_true, int* list,
                         int* listed) const {
    const int side = vote * push.sign;
    const Feedback feedback = side < 0  ? Feedback::reject
                              : is_true ? type_one(shape_, true)
                                        : Feedback::forget;
    if (draw_of(key, static_cast<std::uint32_t>(first_ + own)) < push.chance &&
        (side > 0 || (side < 0 && is_true)))
      list[atomicAdd(listed, 1)] = 8 * own + static_cast<int>(feedback);
  }

  // Decodes an entry of the list. All lanes of a warp call this together.
  __device__ Chosen chosen(unsigned entry) const {
    const Chosen listed{entry / 8, static_cast<Feedback>(entry % 8)};
    if (args_.rule.budget == 0) return listed;
    const bool asked = listed.feedback == type_one(shape_, true);
    int size = 0;
    for (int word = first_word(); asked && word < shape_.words; word += group_)
      size += __popcll(actions_of(listed.own)[word]);
    size = sum_of_group(size);
    return {listed.own, asked ? type_one(shape_, size <= args_.rule.budget) : listed.feedback};
  }

  // `truths_in(word)` gives the true literals. `moved(word, before, after)` receives the actions.
  template <bool Usual, class Truths, class Moved>
  __device__ void move_clause(Chosen clause, std::uint32_t key, Truths truths_in,
                              Moved moved) const {
    constexpr int max_planes = Usual ? 7 : 15;
    const int planes = Usual ? max_planes : shape_.counters;
    const unsigned words = shape_.words;
    const Word* masks = masks_of(args_.epoch, key, first_ + clause.own);
#pragma unroll 1
    for (unsigned word = first_word(); word < words; word += group_) {
      // All loads come before the first branch, so that they are waited for once.
      Word* action = actions_of(clause.own) + word;
      Word* counters = counters_ + std::size_t{clause.own * planes} * words + word;
      Word before[max_planes], after[max_planes];
#pragma unroll
      for (int plane = 0; plane < max_planes; ++plane)
        after[plane] = before[plane] = plane < planes ? counters[plane * words] : 0;
      const Word included = *action;
      const Word rare = __ldg(masks + word);
      // With 256 states the padding is in the lowest, so it may be told to forget.
      Moves<Word> moves = moves_of(args_.rule, Feedback::forget, Word{0},
                                   Usual ? ~Word{0} : shape_.literals_in(word), included, rare);
      if (clause.feedback != Feedback::forget) {
        const Word truths = truths_in(word);
        moves = moves_of(args_.rule, clause.feedback, truths, ~truths & shape_.literals_in(word),
                         included, rare);
      }
      const Word now =
          move_automata<Usual>(shape_, moves, included, after, 1, [](Word) { return true; });
#pragma unroll
      for (int plane = 0; plane < max_planes; ++plane) {
        if (after[plane] != before[plane]) counters[plane * words] = after[plane];
      }
      if (now != included) *action = now;
      moved(word, included, now);
    }
  }

  const TrainArgs& args_;
  const Shape& shape_;
  int group_, slot_, first_, count_;

 private:
  Seen& seen_;
  Word *actions_, *counters_;  // of this block's clauses
};

}  // namespace tessera::kernels::tsetlin
