// Training convolutional clauses on the GPU. Evaluating them for a single row is already work for a
// whole block, so the blocks of a bank take one update at a time. A block turns the image into a
// column for each feature, with a bit for each patch, and then a thread has one clause and 64
// patches.
#pragma once

#include "kernels/tsetlin/cuda_member.cuh"

namespace tessera::kernels::tsetlin {

// A block's working memory, in 32-bit words: three for each clause, and a bit for
// each patch in each feature and each clause.
__host__ __device__ inline std::size_t update_workspace_size(const Shape& shape, int share) {
  const std::size_t columns = shape.features + share;
  return 2 * columns * shape.patches.words() + (std::size_t{3} * share + 1) / 2 * 2;
}

struct UpdateState {
  int votes;  // of the block's clauses
  Push push;
  int chosen;
};

template <bool Usual>
class UpdateLearner : Member {
 public:
  __device__ UpdateLearner(const TrainArgs& args, Word* workspace, UpdateState& state, Seen& seen)
      : Member(args, args.group, seen),
        state_(state),
        patch_words_(shape_.patches.words()),
        patch_key_(patch_key(args_.epoch, args_.classes.first + slot_)),
        columns_(workspace) {}

  __device__ void run() {
    const UpdateRange update_range = args_.update_ranges[slot_];
    if (update_range.count == 0) return;
    read_votes(votes());
    if (threadIdx.x == 0) state_.votes = 0;
    fill_positions();
    const Update* updates = args_.updates + update_range.first;
    Update next = updates[0];
    for (std::uint32_t number = 0; number < update_range.count; ++number) {
      const Update update = next;
      next = updates[min(number + 1, update_range.count - 1)];
      const Word* row = row_of(update);
      fill_pixels(row);
      __syncthreads();
      const int own = __reduce_add_sync(whole_warp, match(weights_for(update)));
      if (lane() == 0 && own != 0) atomicAdd(&state_.votes, own);
      for (int word = 16 * threadIdx.x; word < shape_.row_words; word += 16 * blockDim.x)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(row_of(next) + word));
      const Push push = decide_push(update.goal);
      if (push.chance > 0) give_feedback(update.key, push, row, weights_for(update));
    }
  }

 private:
  __device__ Word* matches() const { return columns_ + shape_.features * patch_words_; }
  __device__ int* strengths() const {
    return reinterpret_cast<int*>(matches() + args_.share * patch_words_);
  }
  __device__ int* votes() const { return strengths() + args_.share; }
  __device__ int* list() const { return votes() + args_.share; }
  __device__ const Word* row_of(const Update& update) const {
    return args_.rows + std::size_t{update.row} * shape_.row_words;
  }

  // Calls `work(i, word)` for each word of the patches and each i from `first` to before `end`.
  template <class Work>
  __device__ void in_patch_words(int first, int end, Work work) const {
    const unsigned words = patch_words_;
    for (unsigned at = first * words + threadIdx.x; at < end * words; at += blockDim.x)
      work(static_cast<int>(at / words), static_cast<int>(at % words));
  }

  __device__ void fill_positions() const {
    in_patch_words(shape_.patches.first_y(), shape_.features, [&](int feature, int word) {
      columns_[feature * patch_words_ + word] = shape_.patches.position_column(feature, word);
    });
  }

  __device__ void fill_pixels(const Word* image) const {
    in_patch_words(0, shape_.patches.first_y(), [&](int feature, int word) {
      columns_[feature * patch_words_ + word] = shape_.patches.pixel_column(image, feature, word);
    });
  }

  // Finds the clauses that are true, and returns this thread's part of the votes.
  __device__ int match(const std::int32_t* weights) const {
    in_patch_words(0, count_, [&](int own, int word) {
      const Word* actions = actions_of(own);
      matches()[own * patch_words_ + word] = patches_where_true(
          low_bits(shape_.patches.count() - 64 * word), columns_ + word, patch_words_, shape_.half,
          [&](int at) { return actions[at]; }, [](Word patches) { return patches != 0; });
    });
    __syncthreads();
    int sum = 0;
    for (int own = threadIdx.x; own < count_; own += blockDim.x) {
      Word any = 0;
      for (int word = 0; word < patch_words_; ++word) any |= matches()[own * patch_words_ + word];
      strengths()[own] = any != 0 ? 1 : 0;
      sum += any != 0 ? vote_in(shape_, votes()[own], weights + own).value : 0;
    }
    return sum;
  }

  __device__ Push decide_push(int goal) {
    __syncthreads();
    if (threadIdx.x == 0) {
      const int votes = args_.members > 1 ? add_other_blocks(state_.votes) : state_.votes;
      state_ = {0, push_of(args_.rule, goal, votes), 0};
    }
    __syncthreads();
    return state_.push;
  }

  __device__ void give_feedback(std::uint32_t key, Push push, const Word* row,
                                std::int32_t* weights) {
    for (int own = threadIdx.x; own < count_; own += blockDim.x)
      choose(own, key, push, vote_in(shape_, votes()[own], weights + own).side,
             strengths()[own] > 0, list(), &state_.chosen);
    __syncthreads();
    in_groups(state_.chosen, [&](int i, bool active) {
      const Chosen clause = chosen(active ? list()[i] : 0);
      const int own = clause.own;
      const Feedback feedback = clause.feedback;
      if (!active) return;
      const int patch = feedback != Feedback::forget
                            ? choose_patch(matches() + own * patch_words_, patch_words_,
                                           key ^ patch_key_, first_ + own)
                            : 0;
      const auto truths_in = [&](int word) {
        const bool negated = word >= shape_.half;
        const Word features =
            shape_.patches.features_of(row, patch, negated ? word - shape_.half : word);
        return negated ? ~features & shape_.literals_in(word) : features;
      };
      move_clause<Usual>(clause, key, truths_in, [](int, Word, Word) {});
      if (first_word() == 0)
        reweigh(own, feedback, strengths()[own] > 0, push, votes()[own], weights);
    });
  }

  UpdateState& state_;
  int patch_words_;
  std::uint32_t patch_key_;
  Word* columns_;
};

template <bool Usual, bool InSharedMemory>
__global__ __launch_bounds__(1024) void train_by_update(const __grid_constant__ TrainArgs args) {
  extern __shared__ Word update_workspace[];
  __shared__ UpdateState state;
  __shared__ Seen seen;
  Word* workspace = InSharedMemory
                        ? update_workspace
                        : reinterpret_cast<Word*>(args.workspaces) +
                              blockIdx.x * update_workspace_size(args.shape, args.share) / 2;
  UpdateLearner<Usual>(args, workspace, state, seen).run();
}

}  // namespace tessera::kernels::tsetlin
