// Training on the GPU by the exact row-by-row rule, in one launch for a stretch of an epoch.
//
// A class belongs to one or more blocks, each with a share of its clauses. They take its updates in
// windows of 32, an update to a lane. Each clause keeps a word that says for which of the window's
// rows it is true, and the class keeps its votes for all 32. So updates that change nothing are
// passed over for free, and after feedback only the clauses that changed are evaluated again.
#pragma once

#include "kernels/tsetlin/cuda_member.cuh"

namespace tessera::kernels::tsetlin {

// A block's working memory, in 32-bit words: a column for each literal, and three words a clause.
__host__ __device__ inline std::size_t workspace_size(const Shape& shape, int share) {
  return std::size_t{64} * shape.words + std::size_t{3} * share;
}

// Afterwards bit j of lane i's word is what bit i of lane j's was.
__device__ inline std::uint32_t transpose_lanes(std::uint32_t word, int lane) {
  std::uint32_t low = 0xffff;
#pragma unroll
  for (int span = 16; span > 0; span /= 2) {
    const std::uint32_t other = __shfl_xor_sync(whole_warp, word, span);
    word = (lane & span) != 0 ? (word & ~low) | (other >> span & low)
                              : (word & low) | (other << span & ~low);
    low ^= low << (span / 2);
  }
  return word;
}

// `Group` is 0 unless it is known when compiling.
template <bool Usual, int Group>
class Learner : Member {
 public:
  __device__ Learner(const TrainArgs& args, std::uint32_t* workspace, Window& window)
      : Member(args, Group > 0 ? Group : args.group, window.seen),
        window_(window),
        current_(window.current),
        columns_(workspace) {}

  __device__ void run() {
    read_votes(votes());
    const UpdateRange update_range = args_.update_ranges[slot_];
    for (std::uint32_t done = 0; done < update_range.count; done += 32) {
      const int size = min(update_range.count - done, 32U);
      const Update* updates = args_.updates + update_range.first + done;
      open_window(updates[min(lane(), size - 1)]);
      // The last warp has the least to do.
      if (threadIdx.x >= blockDim.x - 32 && done + 32 + lane() < update_range.count)
        prefetch_row(updates[32 + lane()].row);
      for (int next = 0; next < size && find_update(next, size); next = current_.update + 1) {
        choose_clauses();
        give_feedback();
      }
      __syncthreads();
    }
  }

 private:
  // For each of the block's clauses: the window's rows where it is true, and its vote.
  __device__ std::uint32_t* outputs() const { return columns_ + 64 * shape_.words; }
  __device__ int* votes() const { return reinterpret_cast<int*>(outputs() + args_.share); }
  __device__ int* list() const { return votes() + args_.share; }

  // Returns the window's rows where a clause is true. `included` is this lane's first word.
  __device__ std::uint32_t evaluate(const Word* actions, Word included, bool active) const {
    std::uint32_t rows = whole_warp;
    for (int word = first_word(); active && word < shape_.words; word += group_) {
      if (word >= group_) included = actions[word];
      const std::uint32_t* columns = columns_ + 64 * word;
      auto low = static_cast<std::uint32_t>(included);
      auto high = static_cast<std::uint32_t>(included >> 32U);
      for (; (low | high) != 0 && rows != 0; low &= low - 1, high &= high - 1) {
        const std::uint32_t first = columns[(__ffs(low) - 1) & 31];
        const std::uint32_t second = columns[__ffs(high) + 31];
        rows &= (low != 0 ? first : whole_warp) & (high != 0 ? second : whole_warp);
      }
    }
    if (group_ == 32) return __reduce_and_sync(whole_warp, rows);
    return across_group(rows, [](std::uint32_t a, std::uint32_t b) { return a & b; });
  }

  // What the clauses of the warp's groups add to the votes for this lane's row.
  __device__ int votes_for_lane(std::uint32_t rows, int vote) const {
    if (group_ == 32) return (rows >> lane() & 1U) * vote;
    int sum = 0;
    for (unsigned left = __ballot_sync(whole_warp, first_word() == 0 && rows != 0 && vote != 0);
         left != 0; left &= left - 1) {
      const int leader = __ffs(left) - 1;
      sum += (__shfl_sync(whole_warp, rows, leader) >> lane() & 1U) *
             __shfl_sync(whole_warp, vote, leader);
    }
    return sum;
  }

  __device__ void prefetch_row(std::size_t number) const {
    const Word* row = args_.rows + number * shape_.half;
    for (const Word* word : {row, row + shape_.half - 1})
      asm volatile("prefetch.global.L1 [%0];" ::"l"(word));
  }

  // `update` is this lane's.
  __device__ void open_window(const Update& update) {
    const auto* row =
        reinterpret_cast<const std::uint32_t*>(args_.rows + std::size_t{update.row} * shape_.half);
    for (int part = threadIdx.x / 32; part < shape_.words; part += blockDim.x / 32) {
      const std::uint32_t column = transpose_lanes(__ldg(row + part), lane());
      columns_[32 * part + lane()] = column;
      columns_[32 * (shape_.words + part) + lane()] = ~column;
    }
    if (threadIdx.x < 32) {
      window_.votes[lane()] = 0;
      window_.updates[lane()] = update;
    }
    __syncthreads();
    int sum = 0;
    in_groups(count_, [&](int own, bool active) {
      const Word* actions = actions_of(own);
      const bool has_word = active && first_word() < shape_.words;
      const std::uint32_t rows = evaluate(actions, has_word ? actions[first_word()] : 0, has_word);
      if (active && first_word() == 0) outputs()[own] = rows;
      sum += votes_for_lane(rows, active ? votes()[own] : 0);
    });
    if (sum != 0) atomicAdd(window_.votes + lane(), sum);
  }

  // Finds the first update from `next` on that gives feedback.
  __device__ bool find_update(int next, int size) {
    __syncthreads();
    if (threadIdx.x < 32) find_current(window_, next, size);
    __syncthreads();
    return current_.update >= 0;
  }

  __device__ void choose_clauses() {
    for (int own = threadIdx.x; own < count_; own += blockDim.x) {
      choose(own, current_.key, current_.push, votes()[own],
             (outputs()[own] >> current_.update & 1U) != 0, list(), &current_.chosen);
    }
    __syncthreads();
  }

  __device__ void give_feedback() {
    in_groups(current_.chosen, [&](int i, bool active) {
      const Chosen clause = chosen(active ? list()[i] : 0);
      // Most feedback is this, and alone it takes a third of the instructions.
      if (Group == 32 && clause.feedback == Feedback::forget)
        return update({clause.own, Feedback::forget}, active);
      update(clause, active);
    });
  }

  __device__ void update(Chosen clause, bool active) {
    Word included = 0;
    Word changed = 0;
    if (active) {
      move_clause<Usual>(
          clause, current_.key,
          [&](int word) {
            return shape_.true_in(args_.rows + std::size_t{current_.row} * shape_.half, word);
          },
          [&](int word, Word before, Word after) {
            changed |= after ^ before;
            if (word < group_) included = after;
          });
    }
    const auto [own, feedback] = clause;
    const bool reweighs = args_.rule.heaviest > 1 && feedback != Feedback::forget;
    if (!__any_sync(whole_warp, changed != 0 || reweighs)) return;
    const int old_vote = active ? votes()[own] : 0;
    const std::uint32_t old_rows = active ? outputs()[own] : 0;
    const int weight = weight_after(args_.rule, feedback, abs(old_vote));
    const int vote = old_vote < 0 ? -weight : weight;
    const std::uint32_t rows = evaluate(actions_of(own), included, active);
    const int change = votes_for_lane(rows, vote) - votes_for_lane(old_rows, old_vote);
    if (change != 0) atomicAdd(window_.votes + lane(), change);
    __syncwarp();
    if (!active || first_word() != 0) return;
    outputs()[own] = rows;
    if (vote == old_vote) return;
    votes()[own] = vote;
    args_.weights[index_of(own)] = weight;
  }

  Window& window_;
  CurrentUpdate& current_;
  std::uint32_t* columns_;  // for each literal, the window's rows where it is true
};

template <bool Usual, bool InSharedMemory, int Group = 0>
__global__ __launch_bounds__(1024) void train_classes(const __grid_constant__ TrainArgs args) {
  extern __shared__ std::uint32_t shared_workspace[];
  __shared__ Window window;
  std::uint32_t* workspace =
      InSharedMemory ? shared_workspace
                     : args.workspaces + blockIdx.x * workspace_size(args.shape, args.share);
  Learner<Usual, Group>(args, workspace, window).run();
}

}  // namespace tessera::kernels::tsetlin
