// The frontier's GPU kernels. A batch is three launches: take, the enclosure's own, and settle.
// They find their sizes in `Control`, so the host queues many batches without waiting.
#pragma once

#include "kernels/device/cuda.cuh"
#include "kernels/sivia/backend.hpp"
#include "kernels/sivia/judge_rule.hpp"

namespace tessera::kernels::cuda {

using Word = unsigned long long;  // what CUDA's atomics take

inline constexpr unsigned whole_warp = 0xffffffffU;
inline constexpr int settle_block = 256;
inline constexpr int tally_copies = 32;  // blocks spread their atomics over these

struct Control {
  // The stack's top before a batch and after it. The two swap roles each batch, since all blocks
  // of `take` read one while one thread writes the other.
  Word top[2];
  int count;
  int leaves;
};

// A ring with a row for each variable, so that boxes can leave from both ends.
template <class T>
struct Stack {
  Code<T>* codes;
  std::int64_t capacity;
  Word bottom;

  __device__ Code<T>& at(Word position, int variable) const {
    return codes[variable * capacity + (position & (capacity - 1))];
  }
};

template <class T>
struct LeafBuffer {
  Code<T>* rows;  // for each leaf, its codes and then its fate
  int capacity;
};

// A thread owns a cell of the batch.
template <class T>
__global__ void take(Control* control, int turn, Stack<T> stack, const __grid_constant__ Fan fan,
                     Code<T>* cells, int batch, int variables, int depth, int leaf_capacity) {
  __shared__ int taken;
  const Word top = control->top[turn];
  if (threadIdx.x == 0) {
    const int room = ::min(batch, leaf_capacity - control->leaves) >> fan.bits;
    taken = room == 0 ? 0 : boxes_to_take(top - stack.bottom, stack.capacity, depth, room);
  }
  __syncthreads();
  const int cell = thread_index();
  if (cell == 0) {
    control->top[1 - turn] = top - taken;
    control->count = taken << fan.bits;
  }
  if (cell >= taken << fan.bits) return;
  for (int i = 0; i < variables; ++i) {
    const Code<T> code = stack.at(top - taken + (cell >> fan.bits), i);
    cells[static_cast<std::ptrdiff_t>(i) * batch + cell] =
        fan.bits == 0 ? code : fan.cell(code, i, cell);
  }
}

// The sum over the warp of values below 2^(22 Pieces).
template <int Pieces>
__device__ Word warp_sum(Word value) {
  Word sum = 0;
  TESSERA_UNROLL
  for (int piece = 0; piece < Pieces; ++piece) {
    const auto part = static_cast<unsigned>(value >> (22 * piece)) & 0x3fffffU;
    sum += Word{__reduce_add_sync(whole_warp, part)} << (22 * piece);
  }
  return sum;
}

// A warp adds its leaves to the tally a depth at a time, a lane for each word.
template <class T>
__device__ void count_leaves(const Verdict<T>& verdict, bool leaf, Word* tally) {
  const int lane = threadIdx.x % 32;
  const bool boundary = leaf && verdict.fate == static_cast<int>(Fate::boundary);
  const unsigned counts = (1U << (8 * verdict.fate)) +
                          (boundary && verdict.side >= 0 ? 1U << (8 * TallyWord::open) : 0);
  const Word surely = boundary ? share_units_down(verdict.share.lo) : 0;
  const Word maybe = boundary ? share_units_up(verdict.share.hi) : 0;
  for (unsigned left = __ballot_sync(whole_warp, leaf); left != 0;) {
    const int depth = __shfl_sync(whole_warp, static_cast<int>(verdict.depth), __ffs(left) - 1);
    const bool mine = leaf && verdict.depth == depth;
    left &= ~__ballot_sync(whole_warp, mine);
    const unsigned all_counts = __reduce_add_sync(whole_warp, mine ? counts : 0);
    const Word all_surely = warp_sum<2>(mine ? surely : 0);
    const Word all_maybe = warp_sum<2>(mine ? maybe : 0);
    const Word word = lane <= TallyWord::open         ? (all_counts >> (8 * lane)) & 0xffU
                      : lane == TallyWord::surely_low ? all_surely
                      : lane == TallyWord::maybe_low  ? all_maybe
                                                      : 0;
    if (word != 0) atomicAdd(tally + depth * TallyWord::count + lane, word);
  }
}

// A thread owns a box. A block reserves room for all its children with one atomic.
template <class T>
__global__ void __launch_bounds__(settle_block)
    settle(const __grid_constant__ Judge<T> judge, const Batch<T> batch, Control* control, int turn,
           Stack<T> stack, Word* tallies, LeafBuffer<T> kept) {
  __shared__ int splits;
  __shared__ Word first_child;
  const int count = *batch.count;
  if (blockIdx.x * blockDim.x >= count) return;
  if (threadIdx.x == 0) splits = 0;
  __syncthreads();

  const int variables = judge.shape.variables;
  const int lane = threadIdx.x % 32;
  const unsigned earlier = (1U << lane) - 1;
  const bool live = thread_index() < count;
  const int box = live ? thread_index() : 0;
  const Codes<T> cell{batch.cells + box, batch.capacity};
  const Verdict<T> verdict = judge_box<T>(judge, cell, {batch.bounds + box, batch.capacity});
  const bool split = live && verdict.fate == static_cast<int>(Fate::split);
  const bool leaf = live && !split;

  const unsigned splitters = __ballot_sync(whole_warp, split);
  int place = lane == 0 ? atomicAdd(&splits, __popc(splitters)) : 0;
  place = __shfl_sync(whole_warp, place, 0) + __popc(splitters & earlier);
  __syncthreads();
  if (threadIdx.x == 0) first_child = atomicAdd(&control->top[1 - turn], Word{2} * splits);

  const int words = tally_words(judge.pass.depth);
  Word* tally = tallies + blockIdx.x % tally_copies * words;
  count_leaves(verdict, leaf, tally);
  const Word hash = warp_sum<3>(leaf ? hash_leaf<T>(cell, variables, verdict.fate) : 0);
  if (lane == 0) atomicAdd(tally + words - 1, hash);

  if (judge.pass.keeps_boxes) {
    const unsigned keepers = __ballot_sync(whole_warp, leaf);
    int row = lane == 0 ? atomicAdd(&control->leaves, __popc(keepers)) : 0;
    row = __shfl_sync(whole_warp, row, 0) + __popc(keepers & earlier);
    if (leaf) {
      Code<T>* to = kept.rows + static_cast<std::ptrdiff_t>(row) * (variables + 1);
      for (int i = 0; i < variables; ++i) to[i] = cell[i];
      to[variables] = verdict.fate;
    }
  }

  __syncthreads();
  if (!split) return;
  for (int i = 0; i < variables; ++i) {
    const Code<T> code = cell[i];
    const Code<T> quarter = i == verdict.side ? half_width(code) >> 1 : 0;
    stack.at(first_child + 2 * place, i) = code - quarter;
    stack.at(first_child + 2 * place + 1, i) = code + quarter;
  }
}

// Moves the blocks' copies into the tally. A block owns a depth, or the hash; a lane owns a copy.
__global__ void gather_tallies(Word* copies, std::uint64_t* tally, int depth) {
  static_assert(tally_copies == 32);
  const int words = tally_words(depth);
  const int word = blockIdx.x * TallyWord::count + threadIdx.x / 32;
  if (word < words) {
    Word& copy = copies[threadIdx.x % 32 * words + word];
    const Word sum = warp_sum<3>(copy);
    copy = 0;
    if (threadIdx.x % 32 == 0) tally[word] += sum;
  }
  __syncthreads();
  if (threadIdx.x == 0 && blockIdx.x <= depth) carry_shares(tally, blockIdx.x);
}

// These two move boxes between the stack and rows of host codes. A thread owns a code.
template <class T>
__global__ void read_boxes(Stack<T> stack, Word first, int variables, int codes,
                           std::uint64_t* rows) {
  const int code = thread_index();
  if (code < codes)
    rows[code] = widen_code<T>(stack.at(first + code / variables, code % variables));
}

template <class T>
__global__ void write_boxes(Stack<T> stack, Word first, int variables, int codes,
                            const std::uint64_t* rows) {
  const int code = thread_index();
  if (code < codes)
    stack.at(first + code / variables, code % variables) = narrow_code<T>(rows[code]);
}

}  // namespace tessera::kernels::cuda
