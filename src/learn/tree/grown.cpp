// From build nodes, which know bins and sums, to nodes in the user's values.
#include <algorithm>

#include "learn/tree/builder.hpp"
#include "learn/tree/trained.hpp"

namespace tessera::tree {
namespace {

void set_split(TreeNode& node, const BuildNode& build_node, const Binning& binning,
               bool streaming) {
  const kernel::Split& split = build_node.split;
  const kernel::Feature feature = binning.features()[split.feature];
  node.feature = split.feature;
  node.left = build_node.left;
  node.gain = split.gain;
  node.missing_left = split.goes_left.has(feature.bins);
  if (!feature.categorical) {
    node.threshold = streaming
                         ? split.threshold + 0.0
                         : binning.threshold_between(split.feature, split.last_bin, split.next_bin);
    return;
  }
  node.listed_left = !split.goes_left.has(feature.bins - 1);
  const CategoryBins& categories = binning.categories(split.feature);
  for (std::size_t i = 0; i < categories.values.size(); ++i) {
    if (split.goes_left.has(categories.bins[i]) == node.listed_left)
      node.listed.push_back(categories.values[i]);
  }
}

}  // namespace

Grown TreeBuilder::grown() const {
  std::vector<bool> split = splits();
  Tree nodes(nodes_.size());
  for (int i = 0; i < std::ssize(nodes_); ++i) {
    const BuildNode& build_node = nodes_[i];
    TreeNode& node = nodes[i];
    node.rows = rows_of(i);
    for (int k = 0; k < std::max(scale_.sums.classes, 1); ++k)
      node.weights.push_back(static_cast<double>(build_node.sums[k]) * scale_.weight_unit);
    node.value =
        scale_.sums.classes > 0
            ? static_cast<double>(std::ranges::max_element(node.weights) - node.weights.begin())
        : node.rows > 0 ? scale_.mean(build_node.sums.data())
                        : 0;
    // A sketch's estimate may have promised rows to a side that got none.
    split[i] = split[i] && build_node.left >= 0 && rows_of(build_node.left) > 0 &&
               rows_of(build_node.left + 1) > 0;
    if (split[i]) set_split(node, build_node, binning_, settings_.streaming);
  }
  return {std::move(nodes), std::move(split)};
}

std::vector<double> leaf_values(const TreeBuilder& builder, const Grown& grown,
                                const TrainedTrees& ensemble) {
  std::vector<std::size_t> leaves(grown.nodes.size());
  std::vector<double> values;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    const int parent = builder.nodes()[i].parent;
    leaves[i] = parent < 0 || grown.split[parent] ? i : leaves[parent];
    ensemble.append_values(grown.nodes[leaves[i]], values);
  }
  return values;
}

}  // namespace tessera::tree
