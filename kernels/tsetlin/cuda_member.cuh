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

// The update for which a block gives feedback next.
struct alignas(16) CurrentUpdate {
  int update;  // in the window; -1 if none is left
  std::uint32_t key;
  Push push;
  std::uint32_t row;
  int chosen;  // the clauses on the list
};

// What a block keeps in shared memory, whatever its shape.
struct Window {
  CurrentUpdate current;
  int votes[32];  // this block's part of each row's votes
  Update updates[32];
  Seen seen;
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

  // The weights of this block's clauses for an update's class.
  __device__ std::int32_t* weights_for(const Update& update) const {
    return args_.weights + index_of(0) + first_weight(shape_, update);
  }

  // Gives a clause its weight after feedback. `own_vote` is its entry among those of `read_votes`.
  __device__ void reweigh(int own, Feedback feedback, bool is_true, Push push, int& own_vote,
                          std::int32_t* weights) const {
    if (shape_.coalesced > 0) {
      if (is_true) weights[own] = shared_weight_after(args_.rule, push, weights[own]);
      return;
    }
    const int weight = weight_after(args_.rule, feedback, abs(own_vote));
    if (weight == abs(own_vote)) return;
    own_vote = shape_.sign(first_ + own) * weight;
    weights[own] = weight;
  }

  // The first warp finds the first of a window's updates from `next` on that gives feedback.
  __device__ void find_current(Window& window, int next, int size) const {
    const Update update = window.updates[lane()];
    const int own = window.votes[lane()];
    const Push push =
        push_of(args_.rule, update.goal, args_.members > 1 ? add_other_blocks(own) : own);
    const int first =
        __ffs(__ballot_sync(whole_warp, lane() >= next && lane() < size && push.chance > 0)) - 1;
    if (lane() == max(first, 0)) window.current = {first, update.key, push, update.row, 0};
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

  __device__ bool gets_feedback(int own, std::uint32_t key, Push push, int side,
                                bool is_true) const {
    return draw_of(key, static_cast<std::uint32_t>(first_ + own)) < push.chance &&
           (side * push.sign > 0 || (side != 0 && is_true));
  }
  __device__ Feedback feedback_for(Push push, int side, bool is_true, bool within_budget) const {
    return side * push.sign < 0 ? Feedback::reject
           : is_true            ? type_one(shape_, within_budget)
                                : Feedback::forget;
  }
  static __device__ int entry_of(int own, Feedback feedback) {
    return 8 * own + static_cast<int>(feedback);
  }
  static __device__ Chosen decoded(unsigned entry) {
    return {entry / 8, static_cast<Feedback>(entry % 8)};
  }

  // Lists a clause if it is to get feedback, as far as that can be told without its size.
  __device__ void choose(int own, std::uint32_t key, Push push, int side, bool is_true, int* list,
                         int* listed) const {
    if (gets_feedback(own, key, push, side, is_true))
      list[atomicAdd(listed, 1)] = entry_of(own, feedback_for(push, side, is_true, true));
  }

  // Decodes an entry of the list. All lanes of a warp call this together.
  __device__ Chosen chosen(unsigned entry) const {
    const Chosen listed = decoded(entry);
    if (args_.rule.budget == 0) return listed;
    const bool asked = listed.feedback == type_one(shape_, true);
    int size = 0;
    for (int word = first_word(); asked && word < shape_.words; word += group_)
      size += __popcll(actions_of(listed.own)[word]);
    size = sum_of_group(size);
    return {listed.own, asked ? type_one(shape_, size <= args_.rule.budget) : listed.feedback};
  }

  struct Actions {
    Word before, after;
  };

  // Moves one word of a clause's automata. `truths_in(word)` gives the true literals.
  template <bool Usual, class Truths>
  __device__ Actions move_word(Chosen clause, const Word* masks, unsigned word,
                               Truths truths_in) const {
    constexpr int max_planes = Usual ? 7 : 15;
    const int planes = Usual ? max_planes : shape_.counters;
    const unsigned words = shape_.words;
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
    return {included, now};
  }

  // A group moves all words of a clause. `moved(word, before, after)` receives the actions.
  template <bool Usual, class Truths, class Moved>
  __device__ void move_clause(Chosen clause, std::uint32_t key, Truths truths_in,
                              Moved moved) const {
    const Word* masks = masks_of(args_.epoch, key, first_ + clause.own);
#pragma unroll 1
    for (unsigned word = first_word(); word < shape_.words; word += group_) {
      const Actions actions = move_word<Usual>(clause, masks, word, truths_in);
      moved(word, actions.before, actions.after);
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
