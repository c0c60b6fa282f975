// Training fuzzy and coalesced clauses on the GPU by the exact row-by-row rule.
//
// The blocks of a bank take its updates in windows of 32, an update to a lane. Each clause counts
// its failed literals in each of the window's rows, and feedback adjusts those counts by the few
// literals that it moves in or out. A warp takes 32 words of a clause at a time, so the whole block
// shares the work of a wide one.
#pragma once

#include "kernels/tsetlin/cuda_member.cuh"

namespace tessera::kernels::tsetlin {

// The window's rows lie word by word. The odd stride spreads a row over the memory's banks.
inline constexpr int window_stride = 33;

// A block's working memory, in 32-bit words: the window's rows, and 36 words for each clause.
__host__ __device__ inline std::size_t counts_workspace_size(const Shape& shape, int share) {
  return std::size_t{2} * window_stride * shape.half + std::size_t{36} * share;
}

template <bool Usual>
class CountingLearner : Member {
 public:
  __device__ CountingLearner(const TrainArgs& args, Word* workspace, Window& window)
      : Member(args, 32, window.seen),
        window_(window),
        current_(window.current),
        rows_(workspace),
        chunks_((shape_.words + 31) / 32) {}

  __device__ void run() {
    read_votes(votes());
    if (threadIdx.x < 32) window_.votes[lane()] = 0;
    const UpdateRange update_range = args_.update_ranges[slot_];
    for (std::uint32_t done = 0; done < update_range.count; done += 32) {
      const int size = min(update_range.count - done, 32U);
      open_window(args_.updates + update_range.first + done, size);
      for (int next = 0; next < size && find_update(next, size); next = current_.update + 1) {
        choose_clauses();
        give_feedback();
      }
      __syncthreads();
    }
  }

 private:
  static __device__ int warp() { return threadIdx.x / 32; }
  static __device__ int warps() { return blockDim.x / 32; }

  __device__ int* failures() const {  // [clause][update]
    return reinterpret_cast<int*>(rows_ + std::size_t{window_stride} * shape_.half);
  }
  __device__ int* sizes() const { return failures() + 32 * args_.share; }
  __device__ int* votes() const { return sizes() + args_.share; }
  __device__ int* list() const { return votes() + args_.share; }

  __device__ int strength(int own, int update) const {
    return shape_.strength(sizes()[own], failures()[32 * own + update]);
  }
  // The padding may be set too.
  __device__ Word false_literals(int word, int update) const {
    return word < shape_.half ? ~rows_[word * window_stride + update]
                              : rows_[(word - shape_.half) * window_stride + update];
  }

  // Each lane has some literals of one word of a chunk, which enter the clause or leave it.
  __device__ void count(int own, int chunk, Word literals, int sign) const {
    unsigned left = __ballot_sync(whole_warp, literals != 0);
    if (left == 0) return;
    int failed = 0;
    for (; left != 0; left &= left - 1) {
      const int source = __ffs(left) - 1;
      failed += __popcll(__shfl_sync(whole_warp, literals, source) &
                         false_literals(32 * chunk + source, lane()));
    }
    atomicAdd(failures() + 32 * own + lane(), sign * failed);
    const int size = __reduce_add_sync(whole_warp, __popcll(literals));
    if (lane() == 0) atomicAdd(sizes() + own, sign * size);
  }

  __device__ void open_window(const Update* updates, int size) {
    for (int update = warp(); update < 32; update += warps()) {
      const Word* row = args_.rows + std::size_t{updates[min(update, size - 1)].row} * shape_.half;
#pragma unroll 4
      for (int word = lane(); word < shape_.half; word += 32)
        rows_[word * window_stride + update] = __ldg(row + word);
    }
    if (threadIdx.x < 32) window_.updates[lane()] = updates[min(lane(), size - 1)];
    for (int at = threadIdx.x; at < 33 * args_.share; at += blockDim.x) failures()[at] = 0;
    __syncthreads();
    const long long parts = 1LL * count_ * chunks_;
    // The next part is loaded while this one is counted.
    int own = warp() / chunks_, chunk = warp() % chunks_;
    const auto load = [&] {
      const int word = 32 * chunk + lane();
      return own < count_ && word < shape_.words ? actions_of(own)[word] : Word{0};
    };
    const int own_step = warps() / chunks_, chunk_step = warps() % chunks_;
    Word next = load();
    for (long long part = warp(); part < parts; part += warps()) {
      const Word included = next;
      const int this_own = own, this_chunk = chunk;
      chunk += chunk_step;
      own += own_step + (chunk >= chunks_ ? 1 : 0);
      if (chunk >= chunks_) chunk -= chunks_;
      next = load();
      count(this_own, this_chunk, included, 1);
    }
  }

  // Finds the first update from `next` on that gives feedback.
  __device__ bool find_update(int next, int size) {
    __syncthreads();
    const std::int32_t* weights = weights_for(window_.updates[lane()]);
    int sum = 0;
    for (int own = warp(); own < count_; own += warps())
      sum += strength(own, lane()) * vote_in(shape_, votes()[own], weights + own).value;
    if (sum != 0) atomicAdd(window_.votes + lane(), sum);
    __syncthreads();
    if (threadIdx.x < 32) {
      find_current(window_, next, size);
      window_.votes[lane()] = 0;
    }
    __syncthreads();
    return current_.update >= 0;
  }

  __device__ void choose_clauses() {
    std::int32_t* weights = weights_for(window_.updates[current_.update]);
    const Push push = current_.push;
    for (int own = threadIdx.x; own < count_; own += blockDim.x) {
      const bool is_true = strength(own, current_.update) > 0;
      const int side = vote_in(shape_, votes()[own], weights + own).side;
      if (!gets_feedback(own, current_.key, push, side, is_true)) continue;
      const Feedback feedback = feedback_for(
          push, side, is_true, args_.rule.budget == 0 || sizes()[own] <= args_.rule.budget);
      list()[atomicAdd(&current_.chosen, 1)] = entry_of(own, feedback);
      reweigh(own, feedback, is_true, push, votes()[own], weights);
    }
    __syncthreads();
  }

  __device__ void give_feedback() {
    const unsigned parts = current_.chosen * chunks_;
    for (unsigned part = warp(); part < parts; part += warps()) {
      const Chosen clause = decoded(list()[part / chunks_]);
      const int chunk = part % chunks_, word = 32 * chunk + lane();
      Actions actions{0, 0};
      if (word < shape_.words) {
        actions = move_word<Usual>(
            clause, masks_of(args_.epoch, current_.key, first_ + clause.own), word,
            [&](int at) { return ~false_literals(at, current_.update) & shape_.literals_in(at); });
      }
      count(clause.own, chunk, actions.after & ~actions.before, 1);
      count(clause.own, chunk, actions.before & ~actions.after, -1);
    }
  }

  Window& window_;
  CurrentUpdate& current_;
  Word* rows_;
  int chunks_;  // of 32 words, in a clause
};

template <bool Usual, bool InSharedMemory>
__global__ __launch_bounds__(1024) void train_by_counts(const __grid_constant__ TrainArgs args) {
  extern __shared__ Word counts_workspace[];
  __shared__ Window window;
  Word* workspace = InSharedMemory
                        ? counts_workspace
                        : reinterpret_cast<Word*>(args.workspaces) +
                              blockIdx.x * counts_workspace_size(args.shape, args.share) / 2;
  CountingLearner<Usual>(args, workspace, window).run();
}

}  // namespace tessera::kernels::tsetlin
