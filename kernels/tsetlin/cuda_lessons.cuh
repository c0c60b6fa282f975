// Training convolutional and fuzzy clauses on the GPU. Evaluating them for a single row is already
// work for a whole block, so the blocks of a class take one lesson at a time.
//
// In convolution a block turns the image into a column for each feature, with a bit for each patch,
// and then a thread has one clause and 64 patches. A fuzzy clause has a group of lanes.
#pragma once

#include "kernels/tsetlin/cuda_member.cuh"

namespace tessera::kernels::tsetlin {

// A block's working memory, in 32-bit words: three for each clause, and in convolution a bit for
// each patch in each feature and each clause.
__host__ __device__ inline std::size_t lesson_desk_size(const Shape& shape, int share) {
  const std::size_t columns = shape.convolves() ? shape.features + share : 0;
  return 2 * columns * shape.patches.words() + (std::size_t{3} * share + 1) / 2 * 2;
}

struct Verdict {
  int votes;  // of the block's clauses
  Push push;
  int chosen;
};

template <bool Usual>
class LessonLearner : Member {
 public:
  __device__ LessonLearner(const Session& session, Word* desk, Verdict& verdict, Seen& seen)
      : Member(session, session.group, seen),
        verdict_(verdict),
        patch_words_(shape_.convolves() ? shape_.patches.words() : 0),
        patch_key_(patch_key(s_.epoch, s_.classes.first + slot_)),
        columns_(desk) {}

  __device__ void run() {
    const Syllabus syllabus = s_.syllabuses[slot_];
    if (syllabus.count == 0) return;
    read_votes(votes());
    if (threadIdx.x == 0) verdict_.votes = 0;
    if (patch_words_ > 0) fill_positions();
    const Lesson* lessons = s_.lessons + syllabus.first;
    Lesson next = lessons[0];
    for (std::uint32_t number = 0; number < syllabus.count; ++number) {
      const Lesson lesson = next;
      next = lessons[min(number + 1, syllabus.count - 1)];
      const Word* row = row_of(lesson);
      if (patch_words_ > 0) fill_pixels(row);
      __syncthreads();
      const int own = __reduce_add_sync(whole_warp, patch_words_ > 0 ? match() : tolerate(row));
      if (lane() == 0 && own != 0) atomicAdd(&verdict_.votes, own);
      for (int word = 16 * threadIdx.x; word < shape_.row_words; word += 16 * blockDim.x)
        asm volatile("prefetch.global.L1 [%0];" ::"l"(row_of(next) + word));
      const Push push = judge(lesson.goal);
      if (push.chance > 0) give_feedback(lesson.key, push, row);
    }
  }

 private:
  __device__ Word* matches() const { return columns_ + shape_.features * patch_words_; }
  __device__ int* strengths() const {
    return reinterpret_cast<int*>(matches() + s_.share * patch_words_);
  }
  __device__ int* votes() const { return strengths() + s_.share; }
  __device__ int* list() const { return votes() + s_.share; }
  __device__ const Word* row_of(const Lesson& lesson) const {
    return s_.rows + std::size_t{lesson.row} * shape_.row_words;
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

  // These two find the clauses' strengths, and return this thread's part of the votes.
  __device__ int match() const {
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
      sum += any != 0 ? votes()[own] : 0;
    }
    return sum;
  }

  __device__ int tolerate(const Word* row) const {
    int sum = 0;
    in_groups(count_, [&](int own, bool active) {
      int size = 0;
      int failed = 0;
      for (int word = first_word(); active && word < shape_.words; word += group_) {
        const Word included = actions_of(own)[word];
        size += __popcll(included);
        failed += __popcll(included & ~shape_.true_in(row, word));
      }
      const int strength = shape_.strength(sum_of_group(size), sum_of_group(failed));
      if (!active || first_word() != 0) return;
      strengths()[own] = strength;
      sum += strength * votes()[own];
    });
    return sum;
  }

  __device__ Push judge(int goal) {
    __syncthreads();
    if (threadIdx.x == 0) {
      const int votes = s_.members > 1 ? add_other_blocks(verdict_.votes) : verdict_.votes;
      verdict_ = {0, push_of(s_.rule, goal, votes), 0};
    }
    __syncthreads();
    return verdict_.push;
  }

  __device__ void give_feedback(std::uint32_t key, Push push, const Word* row) {
    for (int own = threadIdx.x; own < count_; own += blockDim.x)
      choose(own, key, push, votes()[own], strengths()[own] > 0, list(), &verdict_.chosen);
    __syncthreads();
    in_groups(verdict_.chosen, [&](int i, bool active) {
      const Chosen clause = chosen(active ? list()[i] : 0);
      const int own = clause.own;
      const Feedback feedback = clause.feedback;
      if (!active) return;
      const int patch = patch_words_ > 0 && feedback != Feedback::forget
                            ? choose_patch(matches() + own * patch_words_, patch_words_,
                                           key ^ patch_key_, first_ + own)
                            : 0;
      const auto truths_in = [&](int word) {
        if (patch_words_ == 0) return shape_.true_in(row, word);
        const bool negated = word >= shape_.half;
        const Word features =
            shape_.patches.features_of(row, patch, negated ? word - shape_.half : word);
        return negated ? ~features & shape_.literals_in(word) : features;
      };
      move_clause<Usual>(clause, key, truths_in, [](int, Word, Word) {});
      if (first_word() != 0) return;
      const int before = abs(votes()[own]);
      const int weight = weight_after(s_.rule, feedback, before);
      if (weight == before) return;
      votes()[own] = shape_.sign(first_ + own) * weight;
      s_.weights[index_of(own)] = weight;
    });
  }

  Verdict& verdict_;
  int patch_words_;  // 0 if the clauses are fuzzy
  std::uint32_t patch_key_;
  Word* columns_;
};

template <bool Usual, bool DeskIsShared>
__global__ __launch_bounds__(1024) void train_by_lesson(const __grid_constant__ Session session) {
  extern __shared__ Word lesson_desk[];
  __shared__ Verdict verdict;
  __shared__ Seen seen;
  Word* desk = DeskIsShared ? lesson_desk
                            : reinterpret_cast<Word*>(session.desks) +
                                  blockIdx.x * lesson_desk_size(session.shape, session.share) / 2;
  LessonLearner<Usual>(session, desk, verdict, seen).run();
}

}  // namespace tessera::kernels::tsetlin
