// A forest, or boosted trees. An output, for a class or the value, is its base plus the sum of the
// trees' leaves, or in a forest their mean. Boosted classes' outputs then go through a softmax.
#pragma once

#include "kernels/tree/ensemble_rule.hpp"
#include "model/trees.hpp"
#include "tree/tree.hpp"

namespace tessera::tree {

namespace kernel = kernels::tree;

inline constexpr store::Format forest_format{"random forest", 1},
    boosted_format{"boosted trees", 1};

struct Ensemble {
  datasets::Schema schema;
  datasets::Target target;
  std::vector<bool> had_missing;
  kernel::Loss loss = kernel::Loss::none;
  std::vector<double> bases;
  // All that leaves add is a multiple of this power of two, so sums are exact in any order.
  double grain = 0;
  // A forest's nodes are a lone tree's. A boosted node's value is its step, and its weight its
  // Hessian.
  std::vector<std::vector<Node>> trees;
  // For each round of boosting: the loss and the score on the training rows, and then on any
  // others.
  std::vector<std::vector<double>> history;

  [[nodiscard]] bool is_forest() const { return loss == kernel::Loss::none; }
  [[nodiscard]] bool has_softmax() const { return !is_forest() && !target.is_regression(); }
  [[nodiscard]] int outputs() const { return std::max(static_cast<int>(target.classes.size()), 1); }
  [[nodiscard]] int trees_in_a_round() const {
    return loss == kernel::Loss::softmax ? outputs() : 1;
  }

  // A tree adds to `values_each()` outputs, from this one on. A logistic one adds to the second
  // class's.
  [[nodiscard]] int first_output(std::size_t tree) const {
    return loss == kernel::Loss::logistic ? 1 : static_cast<int>(tree % trees_in_a_round());
  }
  [[nodiscard]] int values_each() const { return is_forest() ? outputs() : 1; }
  void append_values(const Node& node, std::vector<double>& to) const;
  // What the sums are divided by.
  [[nodiscard]] double divisor() const {
    return is_forest() ? static_cast<double>(trees.size()) : 1;
  }
  [[nodiscard]] double rounded(double value) const {
    return std::rint(value / grain) * grain + 0.0;
  }

  [[nodiscard]] std::string digest() const;
};

// Without trees. `mean` is of the labels, in regression.
Ensemble empty_ensemble(datasets::Schema schema, datasets::Target target, kernel::Loss loss,
                        double mean);
Ensemble as_forest(const Tree& tree);
PortableTrees portable(const Ensemble& ensemble);

}  // namespace tessera::tree
