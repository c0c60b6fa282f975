// A question about trees, in terms of the models' own nodes: where in a domain do all the literals
// of some clause hold?
#pragma once

#include "bounds/trees.hpp"

namespace tessera::prove::trees {

// How a tree's columns are a question's variables.
struct ColumnView {
  const datasets::Schema* schema;
  std::vector<int> places;  // each column's variable
  // The variables with this model's codes for categories, if those are not the question's.
  const Domain* columns = nullptr;
  // The column of variable `replaced` is read from `twin`.
  int replaced = -1, twin = -1;
  // With these thresholds of that column, `twin` numbers the cells between them, and the column
  // lies `shift` cells further on.
  std::vector<double> steps = {};
  int shift = 0;
};

struct Term {
  const Tree* tree;
  std::function<double(const TreeNode&)> value;
  std::shared_ptr<const ColumnView> view;
  Enclosed factor{1, 1};
  // The same tree in this view is subtracted, leaf by leaf, so that what they share cancels.
  std::shared_ptr<const ColumnView> minus = nullptr;
  Rectifier rectifier = {};
};

struct Sum {
  std::vector<Term> terms;
  std::vector<std::shared_ptr<const void>> owners;
};

// The sum is at least the level; or with `is_negated`, its negative is.
struct Literal {
  [[nodiscard]] Literal opposite() const { return {sum, -level, !is_strict, !is_negated}; }

  std::shared_ptr<const Sum> sum;
  Enclosed level;
  bool is_strict = false, is_negated = false;
};

using Clause = std::vector<Literal>;

struct Question {
  Domain variables;
  std::vector<Clause> clauses;  // They do not overlap if the set is to be measured.
  double slack = 0;             // The set's share of the domain may differ from theirs by this.
};

// A value that a model computes: the lesser of `most` and offset + scale * sum / divisor.
struct Score {
  // Where it is at least the level, or above it. That must be the whole answer: see `is_capped`.
  [[nodiscard]] Literal reaches(Enclosed level, bool is_strict) const;
  [[nodiscard]] bool is_capped() const { return std::isfinite(most); }

  std::shared_ptr<const Sum> sum;
  Enclosed offset{0, 0}, scale{1, 1};
  double divisor = 1, most = HUGE_VAL;
};

// It ignores the caps.
Score difference(const Score& first, const Score& second);
// A score in one view of its columns, less the same in another.
Score change(const Score& score, const std::shared_ptr<const ColumnView>& to,
             const std::shared_ptr<const ColumnView>& from);
Score seen_in(const Score& score, const std::shared_ptr<const ColumnView>& view);
// Where a variable is at most the threshold.
Literal at_most(int variable, double threshold);

// A model's scores, each made once. It lasts no longer than the function.
class Scores {
 public:
  // With `has_own_codes`, categories go by the function's columns and not by the question's.
  explicit Scores(const TreeFunction& function, bool has_own_codes = false);

  [[nodiscard]] int count() const { return function_.outputs / (function_.marks_classes ? 2 : 1); }
  [[nodiscard]] const ColumnView& view() const { return *view_; }
  // One of the function's outputs, less another if that is not -1.
  const Score& output(int number, int minus = -1);
  // By how much one class is ahead of another. A tie goes to the earlier.
  const Score& lead(int number, int other);
  Literal beats(int number, int other) {
    return lead(number, other).reaches({0, 0}, other < number);
  }
  Clause answers(int number);

 private:
  const TreeFunction& function_;
  std::shared_ptr<const ColumnView> view_;
  std::map<std::pair<int, int>, Score> made_;
};

// Clauses that hold where one of each list does.
std::vector<Clause> both_of(const std::vector<Clause>& first, const std::vector<Clause>& second);
// Clauses that do not overlap, and together hold where that one fails.
std::vector<Clause> negation_of(const Clause& clause);

}  // namespace tessera::prove::trees
