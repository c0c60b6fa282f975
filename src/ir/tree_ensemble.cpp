#include "ir/tree_ensemble.hpp"

#include <algorithm>
#include <numeric>

namespace tessera {

double TreeNode::weight() const { return std::accumulate(weights.begin(), weights.end(), 0.0); }

int TreeNode::child(const datasets::Schema& schema, double cell) const {
  const bool goes_left = std::isnan(cell) ? missing_left
                         : schema.features[feature].kind == datasets::Column::Kind::number
                             ? cell <= threshold
                             : std::ranges::binary_search(listed, cell) == listed_left;
  return left + (goes_left ? 0 : 1);
}

int depth_of(const Tree& tree) {
  std::vector<int> depths(tree.size());
  for (std::size_t i = 0; i < tree.size(); ++i) {
    if (!tree[i].is_leaf()) depths[tree[i].left] = depths[tree[i].left + 1] = depths[i] + 1;
  }
  return depths.back();
}

Tree cut_back(const Tree& tree, const std::vector<bool>& split, int root) {
  Tree kept;
  std::vector<int> order{root};
  for (std::size_t i = 0; i < order.size(); ++i) {
    const TreeNode& node = tree[order[i]];
    if (node.is_leaf() || !split[order[i]]) {
      kept.push_back({.rows = node.rows, .value = node.value, .weights = node.weights});
      continue;
    }
    kept.push_back(node);
    kept.back().left = static_cast<int>(order.size());
    order.insert(order.end(), {node.left, node.left + 1});
  }
  return kept;
}

TreeEnsemble::TreeEnsemble(datasets::Schema columns, datasets::Target labels, Loss own_loss,
                           double base)
    : schema(std::move(columns)),
      target(std::move(labels)),
      loss(own_loss),
      bases(outputs(), target.is_regression() ? base : 0) {
  const bool adds_labels = target.is_regression() && !has_log_link();
  const double range = adds_labels ? std::max(target.most - target.least, 0x1p-900) : 1;
  // A quantile ignores outliers, so its steps may be very small beside the labels' range.
  grain = std::ldexp(1, std::ilogb(range) - (loss == Loss::quantile ? 42 : 30));
}

double TreeEnsemble::value_of(const TreeNode& node, int k) const {
  if (!is_forest()) return node.value;
  const double all = node.weight();
  // A tree that drew no row has no opinion.
  if (all == 0) return target.is_regression() ? 0 : rounded(1.0 / outputs());
  return rounded(target.is_regression() ? node.value - bases[0] : node.weights[k] / all);
}

void TreeEnsemble::append_values(const TreeNode& node, std::vector<double>& to) const {
  const double all = is_forest() && !target.is_regression() ? node.weight() : 0;
  for (int k = 0; k < values_each(); ++k)
    to.push_back(all > 0 ? rounded(node.weights[k] / all) : value_of(node, k));
}

}  // namespace tessera
