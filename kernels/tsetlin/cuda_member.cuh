// What the GPU's training kernels have in common: a block is a member of a class, with a share of
// its clauses.
#pragma once

#include "kernels/device/cuda.cuh"
#include "kernels/tsetlin/trainer.hpp"

namespace tessera::kernels::tsetlin {

inline constexpr unsigned all_lanes = 0xffffffff;

struct Syllabus {
  std::uint32_t first, count;  // among the lessons
};

// The arrays start at the first class of `classes`.
struct Session {
  Shape shape;
  Rule rule;
  Epoch epoch;
  ClassRange classes;
  const Word* rows;
  const Lesson* lessons;
  const Syllabus* syllabuses;
  Word* actions;   // [class][clause][word]
  Word* counters;  // [class][clause][plane][word]
  std::int32_t* weights;
  int members;                // blocks for each class
  int share;                  // clauses for each block
  int group;                  // lanes for each clause, a power of two
  unsigned long long* posts;  // [class][2][32], zero at the start
  std::uint32_t* desks;       // for each block, unless they fit in shared memory
};

// One thread's view of its block. A group of lanes works on a clause, a word to a lane.
class Member {
 protected:
  explicit __device__ Member(const Session& session)
      : s_(session),
        shape_(session.shape),
        slot_(blockIdx.x / s_.members),
        first_(blockIdx.x % s_.members * s_.share),
        count_(max(min(s_.share, shape_.clauses - first_), 0)) {}

  static __device__ int lane() { return threadIdx.x % 32; }
  __device__ int first_word() const { return threadIdx.x & (s_.group - 1); }
  __device__ std::size_t index_of(int own) const {
    return std::size_t{1} * slot_ * shape_.clauses + first_ + own;
  }
  __device__ Word* actions_of(int own) const { return s_.actions + index_of(own) * shape_.words; }

  __device__ void read_votes(int* votes) const {
    const std::uint32_t key = drop_key(s_.epoch, s_.classes.first + slot_);
    for (int own = threadIdx.x; own < count_; own += blockDim.x)
      votes[own] = vote_of(shape_, s_.rule, key, first_ + own, s_.weights[index_of(own)]);
  }

  // Calls `work(i, active)` for each i below `count`, on a group. All lanes of a warp go together.
  template <class Work>
  __device__ void in_groups(int count, Work work) const {
    const int shift = __ffs(s_.group) - 1;
    for (int base = (threadIdx.x & ~31U) >> shift; base < count; base += blockDim.x >> shift) {
      const int i = base + (lane() >> shift);
      work(i, i < count);
    }
  }

  template <class T, class Join>
  __device__ T across_group(T value, Join join) const {
    for (int span = s_.group / 2; span > 0; span /= 2)
      value = join(value, __shfl_xor_sync(all_lanes, value, span));
    return value;
  }

  __device__ int sum_of_group(int value) const {
    if (s_.group == 32) return __reduce_add_sync(all_lanes, value);
    return across_group(value, [](int a, int b) { return a + b; });
  }

  // Each block adds its votes, and one to a count in the low bits, to a running total. No block
  // can be two rounds ahead of another, so two totals are enough.
  __device__ int add_other_blocks(int votes) {
    unsigned long long* post = s_.posts + (2 * slot_ + odd_round_) * 32 + lane();
    atomicAdd(post, (static_cast<unsigned long long>(votes) << 16U) + 1);
    unsigned long long added = 0;
    do {
      added = *const_cast<volatile unsigned long long*>(post) - seen_;
    } while ((added & 0xffff) != s_.members);
    const unsigned long long total = seen_ + added;
    seen_ = seen_other_;
    seen_other_ = total;
    odd_round_ ^= 1;
    return static_cast<int>(added >> 16U);
  }

  // Lists a clause if it is to get feedback: times four, plus `forget`, `recognise` or `reject`.
  __device__ void choose(int own, std::uint32_t key, Push push, int vote, bool is_true, int* list,
                         int* listed) const {
    if (draw_of(key, static_cast<std::uint32_t>(first_ + own)) >= push.chance) return;
    const int side = vote * push.sign;
    if (side == 0 || (side < 0 && !is_true)) return;
    const Feedback feedback = side < 0  ? Feedback::reject
                              : is_true ? Feedback::recognise
                                        : Feedback::forget;
    list[atomicAdd(listed, 1)] = 4 * own + static_cast<int>(feedback);
  }

  // What a listed clause gets, given its size. All lanes of a warp call this together.
  __device__ Feedback feedback_for(int own, Feedback listed) const {
    const bool asked = listed == Feedback::recognise;
    int size = 0;
    if (s_.rule.budget > 0) {
      for (int word = first_word(); asked && word < shape_.words; word += s_.group)
        size += __popcll(actions_of(own)[word]);
      size = sum_of_group(size);
    }
    return asked ? type_one(shape_, size <= s_.rule.budget) : listed;
  }

  // `truths_in(word)` gives the true literals, and `moved(word, before, after)` is told the
  // actions.
  template <bool Usual, class Truths, class Moved>
  __device__ void move_clause(int own, std::uint32_t key, Feedback feedback, Truths truths_in,
                              Moved moved) const {
    Word* actions = actions_of(own);
    Word* counters = s_.counters + index_of(own) * shape_.words * shape_.counters;
    const Word* masks = masks_of(s_.epoch, key, first_ + own);
    for (int word = first_word(); word < shape_.words; word += s_.group) {
      const Word truths = truths_in(word);
      const Word before = actions[word];
      const Word after = move_automata<Usual>(
          shape_,
          moves_of(s_.rule, feedback, truths, ~truths & shape_.literals_in(word), before,
                   __ldg(masks + word)),
          before, counters + word, shape_.words, [](Word carry) { return carry != 0; });
      if (after != before) actions[word] = after;
      moved(word, before, after);
    }
  }

  const Session& s_;
  const Shape& shape_;
  int slot_, first_, count_;

 private:
  int odd_round_ = 0;
  unsigned long long seen_ = 0,
                     seen_other_ = 0;  // the totals after this round's last, and the other's
};

}  // namespace tessera::kernels::tsetlin
