// Trains sparse banks on the CPU, each on one thread. An index from features to the clauses that
// include them makes a row's votes cost by its entries.
#include <unordered_map>

#include "kernels/tsetlin/sparse_automata.hpp"
#include "kernels/tsetlin/trainer.hpp"

namespace tessera::kernels::tsetlin {
namespace {

class SparseBank {
 public:
  SparseBank(const Shape& shape, const Rule& rule, const Clauses& saved)
      : shape_(shape),
        rule_(rule),
        clauses_(shape.clauses),
        weights_(saved.weights),
        is_indexed_(shape.half),
        failures_(shape.clauses),
        votes_(shape.clauses),
        mover_(shape, rule) {
    for (const Word word : saved.actions) {
      const Automaton one = Automaton::of(word);
      Automata& own = clauses_[one.clause].halves.at(one.is_negated ? 1 : 0);
      own.features.push_back(one.feature);
      own.states.push_back(static_cast<std::int16_t>(one.state));
      if (one.state >= 0) include(one.clause, one.feature, one.is_negated, 1);
    }
  }

  [[nodiscard]] Clauses saved() const {
    Clauses found{{}, weights_};
    for (int clause = 0; clause < shape_.clauses; ++clause) {
      const auto first = std::ssize(found.actions);
      for (const bool is_negated : {false, true}) {
        const Automata& own = clauses_[clause].halves.at(is_negated ? 1 : 0);
        const auto middle = std::ssize(found.actions);
        for (std::size_t i = 0; i < own.features.size(); ++i)
          found.actions.push_back(
              Automaton{clause, own.features[i], is_negated, own.states[i]}.word());
        std::inplace_merge(found.actions.begin() + first, found.actions.begin() + middle,
                           found.actions.end());
      }
    }
    return found;
  }

  void train(const TrainingPlan& plan, const Epoch& epoch, int number,
             std::span<const Update> updates) {
    const std::uint32_t key = drop_key(epoch, number);
    for (int clause = 0; clause < shape_.clauses; ++clause)
      votes_[clause] = vote_of(shape_, rule_, key, clause, weights_[clause]);
    for (const Update& update : updates)
      learn(epoch, update,
            {plan.rows + plan.row_starts[update.row], plan.rows + plan.row_starts[update.row + 1]});
  }

 private:
  struct Clause {
    std::array<Automata, 2> halves;  // of the features, and of their negations
    int size = 0;
    int positive = 0;  // those of its literals that are not negated
  };
  struct Use {
    int clause, failures;  // what the feature adds to them by being set
    bool operator==(const Use&) const = default;
  };

  // `change` is 1 for a literal that enters the clause, and -1 for one that leaves it.
  void include(int clause, int feature, bool is_negated, int change) {
    clauses_[clause].size += change;
    clauses_[clause].positive += is_negated ? 0 : change;
    const Use use{clause, is_negated ? 1 : -1};
    std::vector<Use>& uses = index_[feature];
    change > 0 ? uses.push_back(use) : static_cast<void>(std::erase(uses, use));
    Word& word = is_indexed_[feature / 64];
    word = uses.empty() ? word & ~bit_of(feature) : word | bit_of(feature);
    if (uses.empty()) index_.erase(feature);
  }

  void learn(const Epoch& epoch, const Update& update, SparseRow row) {
    for (int clause = 0; clause < shape_.clauses; ++clause)
      failures_[clause] = clauses_[clause].positive;
    // All are looked up first, so that those reads of memory overlap.
    found_.clear();
    for (const Word feature : row) {
      if (has_bit(is_indexed_.data(), static_cast<int>(feature)))
        found_.emplace_back(index_.at(static_cast<int>(feature)));
    }
    int* failures = failures_.data();
    for (const std::span<const Use> uses : found_) {
      for (const Use use : uses) failures[use.clause] += use.failures;
    }
    std::int32_t* weights = weights_.data() + first_weight(shape_, update);
    const auto strength = [&](int clause) {
      return shape_.strength(clauses_[clause].size, failures_[clause]);
    };
    int votes = 0;
    for (int clause = 0; clause < shape_.clauses; ++clause)
      votes += strength(clause) * vote_in(shape_, votes_[clause], weights + clause).value;
    const Push push = push_of(rule_, update.goal, votes);
    for (int clause = 0; push.chance > 0 && clause < shape_.clauses; ++clause) {
      const int side = vote_in(shape_, votes_[clause], weights + clause).side * push.sign;
      const bool is_true = strength(clause) > 0;
      if (side == 0 || (side < 0 && !is_true) ||
          draw_of(update.key, static_cast<std::uint32_t>(clause)) >= push.chance)
        continue;
      const Feedback feedback =
          side < 0  ? Feedback::reject
          : is_true ? type_one(shape_, rule_.budget == 0 || clauses_[clause].size <= rule_.budget)
                    : Feedback::forget;
      move(clause, feedback, row, masks_of(epoch, update.key, clause));
      if (shape_.coalesced > 0) {
        if (is_true) weights[clause] = shared_weight_after(rule_, push, weights[clause]);
      } else {
        weights[clause] = weight_after(rule_, feedback, weights[clause]);
        votes_[clause] = shape_.sign(clause) * weights[clause];
      }
    }
  }

  void move(int clause, Feedback feedback, SparseRow row, const Word* masks) {
    for (const bool is_negated : {false, true}) {
      mover_.move(clauses_[clause].halves.at(is_negated ? 1 : 0), feedback, is_negated, row,
                  masks + (is_negated ? shape_.half : 0));
      for (const auto& [feature, change] : mover_.crossings)
        include(clause, feature, is_negated, change);
    }
  }

  Shape shape_;
  Rule rule_;
  std::vector<Clause> clauses_;
  std::vector<std::int32_t> weights_;
  std::unordered_map<int, std::vector<Use>> index_;
  std::vector<Word> is_indexed_;  // It has a bit for each feature, which spares most look-ups.
  std::vector<std::span<const Use>> found_;
  std::vector<int> failures_, votes_;
  AutomataMover mover_;
};

class SparseTrainer final : public Trainer {
 public:
  SparseTrainer(int threads, const TrainingPlan& plan)
      : threads_(threads), plan_(plan), banks_(plan.held.count) {}

  void load(int number, const ClassState& state) override {
    banks_[number - plan_.held.first] =
        std::make_unique<SparseBank>(plan_.shape, plan_.rule, state.clauses);
  }
  [[nodiscard]] Clauses clauses(int number) const override {
    return banks_[number - plan_.held.first]->saved();
  }
  [[nodiscard]] std::vector<Word> counters(int /*number*/) const override { return {}; }

  void train(const EpochDraws& draws, ClassRange banks, std::uint32_t from,
             std::uint32_t to) override {
    const Epoch epoch = draws.with_masks_at(draws.masks().data());
    assign_updates(plan_, epoch, banks, from, to, updates_);
#pragma omp parallel for num_threads(std::min(threads_, banks.count)) schedule(dynamic)
    for (int number = banks.first; number < banks.first + banks.count; ++number) {
      const int own = number - plan_.held.first;
      banks_[own]->train(plan_, epoch, number, updates_[own]);
    }
  }

 private:
  int threads_;
  TrainingPlan plan_;
  std::vector<std::unique_ptr<SparseBank>> banks_;
  std::vector<std::vector<Update>> updates_;
};

}  // namespace

std::unique_ptr<Trainer> make_sparse_trainer(const Device& device, const TrainingPlan& plan) {
  return std::make_unique<SparseTrainer>(device.threads, plan);
}

}  // namespace tessera::kernels::tsetlin
