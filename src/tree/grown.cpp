#include "tree/grown.hpp"

#include <algorithm>

namespace tessera::tree {
namespace {

void set_split(Node& node, const Shoot& shoot, const Binning& binning, bool streaming) {
  const kernel::Split& split = shoot.split;
  const kernel::Feature feature = binning.features()[split.feature];
  node.feature = split.feature;
  node.left = shoot.left;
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

Grown grown_from(const Sapling& sapling, const Binning& binning, const Scale& scale,
                 bool streaming) {
  const std::vector<Shoot>& shoots = sapling.nodes();
  const auto rows_of = [&](std::size_t number) {
    return scale.sums.rows(kernel::Stored{shoots[number].sums.data()});
  };
  std::vector<bool> split = sapling.splits();
  std::vector<Node> nodes(shoots.size());
  for (std::size_t i = 0; i < shoots.size(); ++i) {
    const Shoot& shoot = shoots[i];
    Node& node = nodes[i];
    node.rows = rows_of(i);
    for (int k = 0; k < std::max(scale.sums.classes, 1); ++k)
      node.weights.push_back(static_cast<double>(shoot.sums[k]) * scale.weight_unit);
    node.value =
        scale.sums.classes > 0
            ? static_cast<double>(std::ranges::max_element(node.weights) - node.weights.begin())
        : node.rows > 0 ? scale.mean(shoot.sums.data())
                        : 0;
    // A sketch's estimate may have promised rows to a side that got none.
    split[i] =
        split[i] && shoot.left >= 0 && rows_of(shoot.left) > 0 && rows_of(shoot.left + 1) > 0;
    if (split[i]) set_split(node, shoot, binning, streaming);
  }
  return {std::move(nodes), std::move(split)};
}

void mark_blurred_columns(const std::vector<Node>& nodes, const Binning& binning,
                          datasets::Schema& schema) {
  for (const Node& node : nodes) {
    if (!node.is_leaf() && binning.blurs(node.feature, node.threshold))
      schema.features[node.feature].needs_double = true;
  }
}

std::vector<Node> nodes_of(const Sapling& sapling, const Binning& binning, const Scale& scale,
                           bool streaming) {
  const Grown grown = grown_from(sapling, binning, scale, streaming);
  return cut_back(grown.nodes, grown.split);
}

}  // namespace tessera::tree
