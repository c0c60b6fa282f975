// Decision trees over a table's columns, with categories and missing values. One representation
// serves a single tree, a random forest and gradient-boosted trees, in prediction, export and
// proofs.
#pragma once

#include <cmath>
#include "datasets/batch.hpp"
#include "datasets/schema.hpp"
#include "datasets/target.hpp"

namespace tessera {

struct TreeNode {
  int feature = -1;  // A leaf has none.
  int left = 0;      // The right child is the next node.
  // A number goes left if it is at most the threshold. A category that is listed goes to one side,
  // and any other to the other.
  double threshold = 0;
  std::vector<double> listed = {};
  bool listed_left = false;
  bool missing_left = false;
  double gain = 0;
  std::uint64_t rows = 0;
  double value = 0;                  // The heaviest class's number, the mean, or a boosting step.
  std::vector<double> weights = {};  // Each class's weight; or that of all rows, or their Hessian.

  [[nodiscard]] bool is_leaf() const { return feature < 0; }
  [[nodiscard]] double weight() const;
  [[nodiscard]] int child(const datasets::Schema& schema, double cell) const;
  // For a reader that compares numbers where no category is listed: all then go one way.
  [[nodiscard]] double threshold_in(const datasets::Schema& schema) const {
    if (schema.features[feature].kind == datasets::Column::Kind::number) return threshold;
    return listed_left ? -HUGE_VAL : HUGE_VAL;
  }
};

// The root comes first, and every node before its children.
using Tree = std::vector<TreeNode>;

int depth_of(const Tree& tree);
inline std::size_t leaves_of(const Tree& tree) { return (tree.size() + 1) / 2; }
// Returns the subtree at `root`, without what lies below the nodes that are not `split`.
Tree cut_back(const Tree& tree, const std::vector<bool>& split, int root = 0);

// An output, which is a class's score or the value, is its base plus the sum of the trees' leaves
// over the divisor. With a logistic or softmax loss, the outputs then go through a softmax, and
// with a Poisson loss through the exponential.
struct TreeEnsemble {
  // A forest has none.
  enum class Loss : std::uint8_t { none, squared, logistic, softmax, quantile, poisson };
  static bool is_for_regression(Loss own) {
    return own == Loss::squared || own == Loss::quantile || own == Loss::poisson;
  }

  TreeEnsemble() = default;
  // It starts without trees. In regression, `base` is the output before any tree.
  TreeEnsemble(datasets::Schema columns, datasets::Target labels, Loss own_loss, double base);

  [[nodiscard]] bool is_forest() const { return loss == Loss::none; }
  [[nodiscard]] bool has_softmax() const { return !is_forest() && !target.is_regression(); }
  // Whether the output is the logarithm of the prediction, which is then exp(output).
  [[nodiscard]] bool has_log_link() const { return loss == Loss::poisson; }
  [[nodiscard]] int outputs() const { return std::max(static_cast<int>(target.classes.size()), 1); }
  [[nodiscard]] int trees_in_a_round() const { return loss == Loss::softmax ? outputs() : 1; }
  // A tree adds to `values_each()` outputs, from this one on. A logistic one adds to the second
  // class's.
  [[nodiscard]] int first_output(std::size_t tree) const {
    return loss == Loss::logistic ? 1 : static_cast<int>(tree % trees_in_a_round());
  }
  [[nodiscard]] int values_each() const { return is_forest() ? outputs() : 1; }
  // What a node adds to the kth of its tree's outputs.
  [[nodiscard]] double value_of(const TreeNode& node, int k) const;
  void append_values(const TreeNode& node, std::vector<double>& to) const;
  [[nodiscard]] double divisor() const {
    return is_forest() ? static_cast<double>(trees.size()) : 1;
  }
  [[nodiscard]] double rounded(double value) const {
    return std::rint(value / grain) * grain + 0.0;
  }

  // Calls `visit(number)` for each node from a tree's root to the row's leaf, and returns the leaf.
  template <class Visit>
  int walk(const Tree& tree, const datasets::Batch& batch, std::size_t row,
           const Visit& visit) const {
    for (int number = 0;;
         number = tree[number].child(schema, batch.cell(row, tree[number].feature))) {
      visit(number);
      if (tree[number].is_leaf()) return number;
    }
  }

  datasets::Schema schema;
  datasets::Target target;
  std::vector<bool> had_missing;  // Whether each column had missing values in training.
  Loss loss = Loss::none;
  std::vector<double> bases;
  // All that leaves add is a multiple of this power of two, so sums are exact in any order.
  double grain = 0;
  std::vector<Tree> trees;
  // A single decision tree is a forest of one whose predictions are its leaves' own, unrounded.
  bool is_single_tree = false;
  // What SHAP values take as the amount of training data in a node, as the model's library does.
  enum class Cover : std::uint8_t { weight, rows, unknown };
  Cover cover = Cover::weight;
};

}  // namespace tessera
