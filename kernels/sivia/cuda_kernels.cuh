// The frontier's GPU kernels. A batch is three launches: take, the enclosure's own, and settle.
// They find their sizes in `Control`, so the host queues many batches without waiting.
#pragma once

#include "kernels/device/block.cuh"
#include "kernels/sivia/backend.hpp"
#include "kernels/sivia/classifier.hpp"
#include "kernels/sivia/region.hpp"

namespace tessera::kernels::cuda {

using Word = unsigned long long;  // what CUDA's atomics take

inline constexpr int settle_block = 256;
inline constexpr int tally_copies = 32;  // blocks spread their atomics over these

struct Control {
  // The stack's top before a batch and after it. The two swap roles each batch, since all blocks
  // of `take` read one while one thread writes the other.
  Word top[2];
  int count;
  int leaves, regions;
};

// A ring with a row for each word of a box, so that boxes can leave from both ends.
template <class T>
struct Stack {
  Code<T>* codes;
  std::int64_t capacity;
  Word bottom;

  __device__ Code<T>& at(Word position, int variable) const {
    return codes[variable * capacity + (position & (capacity - 1))];
  }
};

// A thread owns a cell of the batch.
template <class T>
__global__ void take(Control* control, int turn, Stack<T> stack, const __grid_constant__ Fan fan,
                     Code<T>* cells, int batch, int variables, int depth, int leaf_capacity) {
  __shared__ int taken;
  const Word top = control->top[turn];
  if (threadIdx.x == 0) {
    const int room =
        ::min(batch, (leaf_capacity - control->leaves - control->regions) / max_peels) >> fan.bits;
    taken = room == 0 ? 0 : boxes_to_take(top - stack.bottom, stack.capacity, depth, room);
  }
  __syncthreads();
  const int cell = thread_index();
  if (cell == 0) {
    control->top[1 - turn] = top - taken;
    control->count = taken << fan.bits;
  }
  if (cell >= taken << fan.bits) return;
  for (int i = 0; i <= variables; ++i) {
    const Code<T> code = stack.at(top - taken + (cell >> fan.bits), i);
    cells[static_cast<std::ptrdiff_t>(i) * batch + cell] =
        fan.bits == 0 || i == variables ? code : fan.cell(code, i, cell);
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
__device__ void count_leaves(const Decision<T>& decision, bool leaf, Word* tally) {
  const int lane = threadIdx.x % 32;
  const bool boundary = leaf && decision.status == static_cast<int>(BoxStatus::boundary);
  const unsigned counts = (1U << (8 * decision.status)) +
                          (boundary && decision.side >= 0 ? 1U << (8 * TallyWord::open) : 0);
  const Word surely = boundary ? share_units_down(decision.share.lo) : 0;
  const Word maybe = boundary ? share_units_up(decision.share.hi) : 0;
  for (unsigned left = __ballot_sync(whole_warp, leaf); left != 0;) {
    const int depth = __shfl_sync(whole_warp, static_cast<int>(decision.depth), __ffs(left) - 1);
    const bool mine = leaf && decision.depth == depth;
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

// A warp takes a row for each thread that wants one.
__device__ inline int reserve_row(int* rows, bool wants) {
  const int lane = threadIdx.x % 32;
  const unsigned takers = __ballot_sync(whole_warp, wants);
  const int first = lane == 0 ? atomicAdd(rows, __popc(takers)) : 0;
  return __shfl_sync(whole_warp, first, 0) + __popc(takers & ((1U << lane) - 1));
}

// A warp adds the hashes of its leaves, and keeps them if the pass does: as rows of their codes and
// then their status.
template <class T, class Cell>
__device__ void record_leaves(const ClassifierPlan<T>& plan, const Cell& cell, int status,
                              bool leaf, bool keeps, Word* tally, Control* control, Code<T>* kept) {
  const int variables = plan.shape.variables;
  const int lane = threadIdx.x % 32;
  const Word hash = warp_sum<3>(leaf ? hash_leaf<T>(cell, variables, status) : 0);
  if (lane == 0) atomicAdd(tally + tally_words(plan.pass.depth) - TallyTail::hash, hash);
  if (!plan.pass.keeps_boxes) return;
  const int row = reserve_row(&control->leaves, keeps);
  if (!keeps) return;
  Code<T>* to = kept + static_cast<std::ptrdiff_t>(row) * (variables + 1);
  for (int i = 0; i < variables; ++i) to[i] = cell(i);
  to[variables] = status;
}

// A thread owns a box. A block reserves room for all its children with one atomic. In single
// precision a second block on each processor is worth a few spilled registers.
template <class T, int N>
__global__ void __launch_bounds__(settle_block, sizeof(T) == 4 && N < max_variables ? 2 : 1)
    settle(const __grid_constant__ ClassifierPlan<T> plan, const Batch<T> batch, Control* control,
           int turn, Stack<T> stack, Word* tallies, Code<T>* kept, std::uint64_t* regions) {
  __shared__ int children;
  __shared__ Word first_child;
  const int count = *batch.count;
  if (blockIdx.x * blockDim.x >= count) return;
  if (threadIdx.x == 0) children = 0;
  __syncthreads();

  const int variables = plan.shape.variables;
  const int lane = threadIdx.x % 32;
  const unsigned earlier = (1U << lane) - 1;
  const bool live = thread_index() < count;
  const int box = live ? thread_index() : 0;
  const Codes<T> cell{batch.cells + box, batch.capacity};
  const Decision<T> decision =
      classify(BoxBounds<T, N>{plan, cell, {batch.bounds + box, batch.capacity}}, batch.held[box]);
  const bool split = live && decision.status == static_cast<int>(BoxStatus::split);
  const int peeled = split ? decision.peel_count : 0;

  const unsigned firsts = __ballot_sync(whole_warp, split);
  const unsigned seconds = __ballot_sync(whole_warp, split && peeled == 0);
  int place = lane == 0 ? atomicAdd(&children, __popc(firsts) + __popc(seconds)) : 0;
  place = __shfl_sync(whole_warp, place, 0) + __popc(firsts & earlier) + __popc(seconds & earlier);
  __syncthreads();
  if (threadIdx.x == 0) first_child = atomicAdd(&control->top[1 - turn], Word(children));

  const bool is_region = live && is_kept_as_region(plan, decision.status, decision.side);
  if (plan.pass.keeps_regions) {
    const std::ptrdiff_t row = reserve_row(&control->regions, is_region);
    if (is_region)
      write_region(plan, cell, {batch.bounds + box, batch.capacity}, decision, 0,
                   regions + row * region_width(variables, plan.shape.weighs));
  }

  // A thread's leaf is first its own box or its first peel, and then each further peel.
  const int words = tally_words(plan.pass.depth);
  Word* tally = tallies + blockIdx.x % tally_copies * words;
  const Peel peel{static_cast<int>(decision.peels)};
  Decision<T> leaf = decision;
  if (split) leaf.status = static_cast<int>(BoxStatus::outer);
  for (int k = 0; k == 0 || __any_sync(whole_warp, k < peeled); ++k) {
    const bool has_leaf = split ? k < peeled : live && k == 0;
    leaf.depth += split ? 1 : 0;
    count_leaves(leaf, has_leaf, tally);
    record_leaves(
        plan, [&](int i) { return split ? peel.removed(cell[i], i, k) : cell[i]; }, leaf.status,
        has_leaf, has_leaf && !is_region, tally, control, kept);
  }
  const unsigned spared = __reduce_add_sync(whole_warp, peeled > 0 ? 2 * peeled - 1 : 0);
  if (lane == 0 && spared > 0) atomicAdd(tally + words - TallyTail::spared, Word{spared});
  if (plan.shape.weighs) {
    const Reals<T> rows =
        Reals<T>{batch.bounds + box, batch.capacity}.from(plan.shape.weight_row());
    const Interval<T> weight{rows[0], rows[1]};
    const Interval<double> mass = mass_in_set(decision.status, weight, decision.share);
    const bool by_mass = plan.shape.is_probability;
    for (int word = by_mass ? TallyTail::surely_mass : TallyTail::inner;
         word <= (by_mass ? TallyTail::count : TallyTail::maybe); ++word) {
      const Word units =
          warp_sum<3>(!live || split ? 0
                      : by_mass      ? mass_digit(word, mass)
                                : weight_units<T>(word, decision.status, weight, decision.share));
      if (lane == 0 && units > 0) atomicAdd(tally + words - word, units);
    }
  }

  __syncthreads();
  if (!split) return;
  for (int i = 0; i <= variables; ++i) {
    const Code<T> word = i < variables ? peel.kept(cell[i], i, peeled) : decision.held;
    const Code<T> quarter = peeled == 0 && i == decision.side ? half_width(word) >> 1 : 0;
    stack.at(first_child + place, i) = word - quarter;
    if (peeled == 0) stack.at(first_child + place + 1, i) = word + quarter;
  }
}

// Moves the blocks' copies into the tally. A block owns a depth, or part of the tail; a lane owns a
// copy.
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

__global__ void carry_tail(std::uint64_t* tally, int depth) {
  if (thread_index() == 0) carry_masses(tally + tally_words(depth));
}

// Appends the kept leaves of one status to `rows`, and counts them. A thread owns a leaf.
template <class T>
__global__ void pick_leaves(const Code<T>* kept, int count, int variables, int status, int* picked,
                            std::uint64_t* rows) {
  __shared__ int first;
  Block team = Block::here();
  const Code<T>* leaf = kept + static_cast<std::ptrdiff_t>(thread_index()) * (variables + 1);
  const int picks = thread_index() < count && leaf[variables] == status ? 1 : 0;
  const int before = team.sum_before(picks);
  if (team.rank == team.size - 1) first = atomicAdd(picked, before + picks);
  team.sync();
  for (int i = 0; i < picks * variables; ++i)
    rows[static_cast<std::ptrdiff_t>(first + before) * variables + i] = widen_code<T>(leaf[i]);
}

// These two move boxes between the stack and rows of host codes. A thread owns a code.
template <class T>
__global__ void read_boxes(Stack<T> stack, Word first, int width, int codes, std::uint64_t* rows) {
  const int code = thread_index();
  if (code < codes)
    rows[code] =
        widen_pending<T>(stack.at(first + code / width, code % width), (code + 1) % width != 0);
}

template <class T>
__global__ void write_boxes(Stack<T> stack, Word first, int width, int codes,
                            const std::uint64_t* rows) {
  const int code = thread_index();
  if (code < codes)
    stack.at(first + code / width, code % width) =
        narrow_pending<T>(rows[code], (code + 1) % width != 0);
}

}  // namespace tessera::kernels::cuda
