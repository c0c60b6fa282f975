// From build nodes, which know bins and sums, to nodes in the user's values.
#include <algorithm>

#include "learn/tree/builder.hpp"
#include "learn/tree/trained.hpp"

namespace tessera::tree {
namespace {

// Newton's step is the labels' sum over that of their means, less 1, and the step that minimises
// the deviance is the logarithm of that ratio. This is the shorter of the two. The ratio is rounded
// and limited first, so that the logarithm's own rounding cannot change the order of two steps.
double poisson_step(double newtons, const TrainedTrees& ensemble) {
  const double step = ensemble.rounded(std::clamp(newtons, -1.0, 1e4));
  return step > 0 ? kernel::logarithm(1 + step) : step;
}

}  // namespace

void TreeBuilder::set_split(TreeNode& node, const kernel::Split& split, int left) const {
  const kernel::Feature feature = binning_.features()[split.feature];
  node.feature = split.feature;
  node.left = left;
  node.gain = split.gain;
  node.missing_left = split.goes_left.has(feature.bins);
  if (!feature.categorical) {
    node.threshold = settings_.streaming ? split.threshold + 0.0
                                         : binning_.threshold_between(split.feature, split.last_bin,
                                                                      split.next_bin);
    return;
  }
  node.listed_left = !split.goes_left.has(feature.bins - 1);
  const CategoryBins& categories = binning_.categories(split.feature);
  for (std::size_t i = 0; i < categories.values.size(); ++i) {
    if (split.goes_left.has(categories.bins[i]) == node.listed_left)
      node.listed.push_back(categories.values[i]);
  }
}

TreeNode TreeBuilder::leaf_with(const Sum* sums, kernel::ValueBounds bounds) const {
  TreeNode node;
  node.rows = scale_.rows(sums);
  node.weights.resize(std::max(scale_.sums.classes, 1));
  for (std::size_t k = 0; k < node.weights.size(); ++k)
    node.weights[k] = static_cast<double>(sums[k]) * scale_.weight_unit;
  // A probability that is clamped takes the classes' weights with it.
  if (const double all = scale_.weight(sums); scale_.sums.classes == 2 && all > 0) {
    const double own = static_cast<double>(sums[1]) / all, clamped = bounds.clamp(own);
    if (clamped != own) node.weights = {(1 - clamped) * node.weight(), clamped * node.weight()};
  }
  node.value =
      scale_.sums.classes > 0
          ? static_cast<double>(std::ranges::max_element(node.weights) - node.weights.begin())
      : node.rows > 0 ? scale_.mean(sums, bounds)
                      : 0;
  return node;
}

Grown TreeBuilder::grown() const {
  std::vector<bool> split = splits();
  Tree nodes(nodes_.size());
  for (int i = 0; i < std::ssize(nodes_); ++i) {
    const BuildNode& build_node = nodes_[i];
    nodes[i] = leaf_with(build_node.sums.data(), build_node.bounds);
    // A sketch's estimate may have promised rows to a side that got none.
    split[i] = split[i] && build_node.left >= 0 && rows_of(build_node.left) > 0 &&
               rows_of(build_node.left + 1) > 0;
    if (split[i]) set_split(nodes[i], build_node.split, build_node.left);
  }
  return {std::move(nodes), std::move(split)};
}

void shrink(TreeNode& node, const Settings& settings, const TrainedTrees& ensemble) {
  // This limits a class's step, as without --l2 a leaf of nearly certain rows could ask for any.
  constexpr double longest_step = 32;
  if (ensemble.is_forest()) return;
  const double step = std::isfinite(node.value) ? node.value : 0;
  node.value =
      ensemble.rounded(settings.given.learning_rate *
                       (ensemble.has_softmax()    ? std::clamp(step, -longest_step, longest_step)
                        : ensemble.has_log_link() ? poisson_step(step, ensemble)
                                                  : step));
}

CollectedTrees collect_trees(const TreeBuilder& builder, const TrainedTrees& ensemble) {
  Grown grown = builder.grown();
  for (TreeNode& node : grown.nodes) shrink(node, builder.settings(), ensemble);
  // Rows may have gone on below a split that a limit on leaves then undid, and such a node counts
  // as the leaf above it.
  CollectedTrees all;
  std::vector<std::size_t> leaves(grown.nodes.size());
  all.values.reserve(leaves.size() * ensemble.values_each());
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    const int parent = builder.nodes()[i].parent;
    leaves[i] = parent < 0 || grown.split[parent] ? i : leaves[parent];
    ensemble.append_values(grown.nodes[leaves[i]], all.values);
  }
  for (int root = 0; root < builder.roots(); ++root)
    all.trees.push_back(cut_back(grown.nodes, grown.split, root));
  return all;
}

}  // namespace tessera::tree
