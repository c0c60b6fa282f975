// Sound bounds on models that change only at thresholds: sums of decision trees.
#pragma once

#include "bounds/enclosure.hpp"
#include "ir/tree_ensemble.hpp"

namespace tessera {

// A fuzzy clause is no small tree. Its term's "tree" is a list of stumps, each of three nodes,
// whose leaves are 1 where a literal fails and else 0. It is worth weight * max(0, strength -
// failures).
struct Rectifier {
  int strength = 0;  // It is 0 for an ordinary tree.
  int weight = 0;
};

// One output: the lesser of `most` and offset + scale * the trees' sum / divisor.
struct TreeSum {
  struct Term {
    const Tree* tree;
    std::function<double(const TreeNode&)> value = [](const TreeNode& leaf) { return leaf.value; };
    Rectifier rectifier = {};

    [[nodiscard]] std::vector<int> roots() const;
  };

  void add(Tree tree, Rectifier rectifier = {}) {
    terms.push_back({owned.emplace_back(std::make_unique<Tree>(std::move(tree))).get()});
    terms.back().rectifier = rectifier;
  }

  std::vector<Term> terms;
  std::vector<std::unique_ptr<Tree>> owned;
  Enclosed scale{1, 1};
  double offset = 0, most = kernels::Format<double>::infinity, divisor = 1;
};

// The schema's columns have these places among `columns`. `output(j)` gives each of the outputs, of
// which the first `unlike` have all the thresholds.
struct TreeFunction {
  const datasets::Schema& schema;
  Domain columns;
  std::vector<int> places;
  int outputs, unlike;
  std::function<TreeSum(int)> output;
  bool marks_classes = false;
  Activation link = Activation::identity;
};

// These last no longer than the trees.
std::shared_ptr<const Enclosure> enclose(TreeFunction function);
std::shared_ptr<const Enclosure> enclose(const TreeEnsemble& ensemble, const Domain& columns,
                                         const std::vector<int>& places);

}  // namespace tessera
