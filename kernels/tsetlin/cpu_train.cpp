// One thread's part of training a class, row by row, with a vector of automata at a time.
#include <sched.h>

#include "kernels/tsetlin/cpu_fuzzy.hpp"
#include "kernels/tsetlin/cpu_patches.hpp"

namespace tessera::kernels::tsetlin::TESSERA_ISA {
namespace {

using Words2 [[gnu::vector_size(16)]] = Word;
using Words4 [[gnu::vector_size(32)]] = Word;
using Words8 [[gnu::vector_size(64)]] = Word;

#if defined(__AVX512F__)
using Widest = Words8;
using Draws [[gnu::vector_size(64)]] = std::uint32_t;
TESSERA_RULE bool meet(Words8 a, Words8 b) {
  return _mm512_test_epi64_mask(__m512i(a), __m512i(b)) != 0;
}
TESSERA_RULE unsigned lanes_below(Draws draws, std::uint32_t limit) {
  return _mm512_cmplt_epu32_mask(__m512i(draws), __m512i(Draws{} + limit));
}
#elif defined(__AVX2__)
using Widest = Words4;
using Draws [[gnu::vector_size(32)]] = std::uint32_t;
TESSERA_RULE unsigned lanes_below(Draws draws, std::uint32_t limit) {
  return _mm256_movemask_ps(__m256(draws < limit));
}
#else
using Widest = Words2;
using Draws [[gnu::vector_size(16)]] = std::uint32_t;
TESSERA_RULE unsigned lanes_below(Draws draws, std::uint32_t limit) {
  const auto bits = (draws < limit) & Draws{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
}
#endif

#if defined(__AVX2__)
TESSERA_RULE bool meet(Words4 a, Words4 b) {
  return _mm256_testz_si256(__m256i(a), __m256i(b)) == 0;
}
TESSERA_RULE bool meet(Words2 a, Words2 b) { return _mm_testz_si128(__m128i(a), __m128i(b)) == 0; }
#else
TESSERA_RULE bool meet(Words2 a, Words2 b) { return ((a & b)[0] | (a & b)[1]) != 0; }
#endif

using WidestCounts [[gnu::vector_size(sizeof(Widest) / 2)]] = std::int32_t;
constexpr auto any_patch = [](Widest patches) { return meet(patches, patches); };

template <class V, bool Usual>
class Learner {
 public:
  explicit Learner(const Share& share)
      : share_(share),
        shape_(share.shape),
        actions_(reinterpret_cast<V*>(share.actions)),
        counters_(reinterpret_cast<V*>(share.counters)),
        truths_(reinterpret_cast<V*>(share.literals)),
        falsehoods_(truths_ + share.chunks),
        votes_(share.scratch),
        is_true_(votes_ + shape_.clauses + 16),
        true_clauses_(is_true_ + shape_.clauses + 16),
        chosen_(true_clauses_ + shape_.clauses + 16),
        sizes_(chosen_ + shape_.clauses + 16),
        greatest_(sizes_ + shape_.clauses + 16),
        strengths_(greatest_ + shape_.clauses + 16),
        fuzzy_(shape_, share.end - share.first, share.columns),
        patches_(shape_, share.columns),
        patch_key_(patch_key(share.epoch, share.class_number)) {
    const std::uint32_t key = drop_key(share.epoch, share.class_number);
    for (int clause = share.first; clause < share.end; ++clause) {
      votes_[clause] = vote_of(shape_, share.rule, key, clause, share.weights[clause]);
      is_true_[clause] = 0;
      if (shape_.fuzzy > 0) copy_fuzzy(clause);
    }
    for (int spare = share.end; spare < share.end + 8; ++spare)
      votes_[spare] = greatest_[spare] = 0;
    for (int chunk = 0; chunk < 2 * share.chunks; ++chunk) truths_[chunk] = V{};
    // Forgetting needs only to know which literals there are.
    for (int word = 0; word < shape_.half; ++word) set_literals(word, 0);
  }

  void run() {
    for (std::size_t number = 0; number < share_.update_count; ++number) {
      const Update update = share_.updates[number];
      if (number + 4 < share_.update_count) {
        const Word* later = row_of(share_.updates[number + 4]);
        __builtin_prefetch(later);
        __builtin_prefetch(later + shape_.row_words / 2);
        __builtin_prefetch(later + shape_.row_words - 1);
      }
      weights_ = share_.weights + first_weight(shape_, update);
      const bool is_evaluated = row_ == row_of(update) && !has_changed_;
      row_ = row_of(update);
      has_changed_ = false;
      int votes = shape_.fuzzy > 0 ? count_fuzzy_votes(is_evaluated) : count_votes(is_evaluated);
      if (share_.members > 1) votes = add_others(number + 1, votes);
      const Push push = push_of(share_.rule, update.goal, votes);
      if (push.chance > 0) give_feedback(update.key, push);
    }
  }

 private:
  static constexpr int lanes = sizeof(V) / sizeof(Word);

  [[nodiscard]] const Word* row_of(const Update& update) const {
    return share_.rows + std::size_t{update.row} * shape_.row_words;
  }
  [[nodiscard]] V& action(int clause, int chunk) const {
    return actions_[static_cast<std::size_t>(chunk) * shape_.clauses + clause];
  }
  [[nodiscard]] V* counters(int clause, int chunk) const {
    return counters_ + (static_cast<std::size_t>(clause) * share_.chunks + chunk) * shape_.counters;
  }

  [[nodiscard]] auto words_of(int clause) const {
    return [this, clause](unsigned word) { return action(clause, word / lanes)[word % lanes]; };
  }

  void set_literals(int word, Word features) const {
    Word* truths = share_.literals;
    Word* falsehoods = truths + share_.chunks * lanes;
    truths[word] = falsehoods[shape_.half + word] = features;
    falsehoods[word] = truths[shape_.half + word] = ~features & shape_.literals_in(word);
  }

  void read_row() const {
    for (int word = 0; word < shape_.half; ++word) set_literals(word, row_[word]);
  }

  void read_patch(std::uint32_t key, int clause) {
    const int patch = choose_patch(patches_.all_matches(words_of(clause), any_patch),
                                   shape_.patches.words(), key ^ patch_key_, clause);
    for (int word = 0; word < shape_.half; ++word)
      set_literals(word, shape_.patches.features_of(row_, patch, word));
  }

  [[nodiscard]] Vote vote(int clause) const {
    return vote_in(shape_, votes_[clause], weights_ + clause);
  }

  // A coalesced bank meets a row several times, and evaluates it again only after a change.
  int count_votes(bool is_evaluated) {
    if (!is_evaluated)
      true_count_ = shape_.convolves() ? find_clauses_with_a_patch() : find_true_clauses();
    int votes = 0;
    for (int i = 0; i < true_count_; ++i) votes += vote(true_clauses_[i]).value;
    return votes;
  }

  int count_fuzzy_votes(bool is_evaluated) {
    if (shape_.coalesced == 0) return find_strengths();
    if (!is_evaluated) find_strengths();
    int votes = 0;
    for (int clause = share_.first; clause < share_.end; ++clause)
      votes += strengths_[clause] * vote(clause).value;
    return votes;
  }

  // Returns the sum of each strength times its entry in `votes_`.
  int find_strengths() {
    constexpr int width = FuzzyLanes<Widest>::lanes;
    WidestCounts sums{};
    for (int clause = share_.first; clause < share_.end; clause += width) {
      const WidestCounts strengths = left_of(
          load<WidestCounts>(greatest_ + clause),
          __builtin_convertvector(fuzzy_.failures(clause - share_.first, row_), WidestCounts));
      __builtin_memcpy(strengths_ + clause, &strengths, sizeof strengths);
      sums += strengths * load<WidestCounts>(votes_ + clause);
    }
    int votes = 0;
    for (int lane = 0; lane < width; ++lane) votes += sums[lane];
    return votes;
  }

  // Most updates give no feedback, and so need neither this list nor the row's literals.
  int find_true_fuzzy_clauses() {
    read_row();
    int count = 0;
    for (int clause = share_.first; clause < share_.end; ++clause) {
      true_clauses_[count] = clause;
      count += strengths_[clause] > 0 ? 1 : 0;
    }
    return count;
  }

  void copy_fuzzy(int clause) {
    sizes_[clause] = fuzzy_.write(clause - share_.first, words_of(clause));
    greatest_[clause] = shape_.strength(sizes_[clause], 0);
  }

  int find_clauses_with_a_patch() {
    patches_.read(row_);
    int count = 0;
    for (int clause = share_.first; clause < share_.end; ++clause) {
      true_clauses_[count] = clause;
      count += votes_[clause] != 0 && patches_.has_match(words_of(clause), any_patch) ? 1 : 0;
    }
    return count;
  }

  // Each chunk is tested only in the clauses that passed those before, without a branch.
  int find_true_clauses() {
    read_row();
    std::int32_t* passed = true_clauses_;
    int count = 0;
    const V* actions = actions_;
    V falsehoods = falsehoods_[0];
    for (int clause = share_.first, end = share_.end; clause < end; ++clause) {
      passed[count] = clause;
      count += meet(actions[clause], falsehoods) ? 0 : 1;
    }
    for (int chunk = 1; chunk < share_.chunks && count > 0; ++chunk) {
      actions += shape_.clauses;
      falsehoods = falsehoods_[chunk];
      const int tested = count;
      count = 0;
      for (int i = 0; i < tested; ++i) {
        const int clause = passed[i];
        passed[count] = clause;
        count += meet(actions[clause], falsehoods) ? 0 : 1;
      }
    }
    return count;
  }

  // No thread can be two updates ahead of another, so two slots are enough.
  [[nodiscard]] int add_others(std::uint64_t number, int votes) const {
    __atomic_store_n(&share_.posts[share_.member].slots[number % 2],
                     number << 32U | static_cast<std::uint32_t>(votes), __ATOMIC_RELAXED);
    int all = 0;
    for (int member = 0; member < share_.members; ++member) {
      std::uint64_t posted = 0;
      for (int tries = 0;
           (posted = __atomic_load_n(&share_.posts[member].slots[number % 2], __ATOMIC_RELAXED)) >>
               32U !=
           number;
           ++tries) {
        if (tries > 4096) sched_yield();
      }
      all += static_cast<std::int32_t>(posted);
    }
    return all;
  }

  // Lists the clauses of the push's sign that get feedback, and returns their number.
  int choose(std::uint32_t key, Push push) {
    if (share_.rule.is_regression() && push.sign < 0) return 0;
    const int step = shape_.opposed ? 2 : 1;
    constexpr int width = sizeof(Draws) / sizeof(std::uint32_t);
    Draws offsets{};
    for (int lane = 0; lane < width; ++lane) offsets[lane] = lane * step;
    int count = 0;
    for (int base =
             share_.first + (shape_.opposed && shape_.sign(share_.first) != push.sign ? 1 : 0);
         base < share_.end; base += width * step) {
      for (unsigned hits = lanes_below(draw_of(key, offsets + base), push.chance); hits != 0;
           hits &= hits - 1) {
        const int clause = base + step * __builtin_ctz(hits);
        chosen_[count] = clause;
        count += clause < share_.end && vote(clause).side * push.sign > 0 ? 1 : 0;
      }
    }
    return count;
  }

  void give_feedback(std::uint32_t key, Push push) {
    if (shape_.fuzzy > 0) true_count_ = find_true_fuzzy_clauses();
    const int count = choose(key, push);
    for (int i = 0; i < true_count_; ++i) {
      const int clause = true_clauses_[i];
      is_true_[clause] = 1;
      if (draw_of(key, static_cast<std::uint32_t>(clause)) >= push.chance) continue;
      const int side = vote(clause).side;
      if (side * push.sign < 0) update<Feedback::reject>(key, clause);
      if (shape_.coalesced > 0 && side != 0)
        weights_[clause] = shared_weight_after(share_.rule, push, weights_[clause]);
    }
    for (int i = 0; i < count; ++i) {
      const int clause = chosen_[i];
      if (i + 1 < count) prefetch(chosen_[i + 1]);
      switch (is_true_[clause] != 0 ? type_one(shape_, within_budget(clause)) : Feedback::forget) {
        case Feedback::recognise: update<Feedback::recognise>(key, clause); break;
        case Feedback::tolerate: update<Feedback::tolerate>(key, clause); break;
        case Feedback::hold: update<Feedback::hold>(key, clause); break;
        default: update<Feedback::forget>(key, clause);
      }
    }
    for (int i = 0; i < true_count_; ++i) is_true_[true_clauses_[i]] = 0;
  }

  void prefetch(int clause) const {
    const char* first = reinterpret_cast<const char*>(counters(clause, 0));
    const char* end =
        reinterpret_cast<const char*>(counters(clause, share_.chunks < 4 ? share_.chunks : 4));
    for (; first < end; first += 64) __builtin_prefetch(first, 1);
  }

  [[nodiscard]] bool within_budget(int clause) const {
    return share_.rule.budget == 0 ||
           (shape_.fuzzy > 0 ? sizes_[clause] : size_of(clause)) <= share_.rule.budget;
  }

  [[nodiscard]] int size_of(int clause) const {
    int size = 0;
    for (int chunk = 0; chunk < share_.chunks; ++chunk) {
      for (int lane = 0; lane < lanes; ++lane) size += ones_in(action(clause, chunk)[lane]);
    }
    return size;
  }

  template <Feedback feedback>
  void update(std::uint32_t key, int clause) {
    if (feedback != Feedback::forget && shape_.convolves()) read_patch(key, clause);
    const Word* masks = masks_of(share_.epoch, key, clause);
    has_changed_ = true;
    for (int chunk = 0, chunks = share_.chunks; chunk < chunks; ++chunk) {
      V rare;
      __builtin_memcpy(&rare, masks + chunk * lanes, sizeof rare);
      V& actions = action(clause, chunk);
      // Storing every plane is cheaper than a branch on whether it changed.
      actions = move_automata<Usual>(
          shape_,
          moves_of(share_.rule, feedback, truths_[chunk], falsehoods_[chunk], actions, rare),
          actions, counters(clause, chunk), 1, [](V /*carry*/) { return true; });
    }
    if (feedback != Feedback::hold && shape_.fuzzy > 0) copy_fuzzy(clause);
    if (feedback == Feedback::forget || shape_.coalesced > 0) return;
    share_.weights[clause] = weight_after(share_.rule, feedback, share_.weights[clause]);
    votes_[clause] = shape_.sign(clause) * share_.weights[clause];
  }

  const Share share_;
  const Shape shape_;
  V *actions_, *counters_, *truths_, *falsehoods_;
  std::int32_t *votes_, *is_true_, *true_clauses_, *chosen_;
  std::int32_t *sizes_, *greatest_, *strengths_;  // of fuzzy clauses
  FuzzyLanes<Widest> fuzzy_;
  PatchColumns<Widest> patches_;
  std::uint32_t patch_key_;
  const Word* row_ = nullptr;
  std::int32_t* weights_ = nullptr;  // for the class that is updated
  int true_count_ = 0;
  bool has_changed_ = false;  // since the clauses were evaluated
};

template <class V>
void train_with(const Share& share) {
  if (share.shape.states == 256) return Learner<V, true>(share).run();
  Learner<V, false>(share).run();
}

}  // namespace

void train_share(const Share& share) {
#if defined(__AVX512F__)
  if (share.lanes == 8) return train_with<Words8>(share);
#endif
#if defined(__AVX2__)
  if (share.lanes == 4) return train_with<Words4>(share);
#endif
  train_with<Words2>(share);
}

}  // namespace tessera::kernels::tsetlin::TESSERA_ISA
