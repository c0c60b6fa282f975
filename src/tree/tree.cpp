#include "tree/tree.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

namespace tessera::tree {
namespace {

void set_split(Node& node, const Shoot& shoot, const Binning& binning, bool streaming) {
  const kernel::Split& split = shoot.split;
  const kernel::Feature feature = binning.features()[split.feature];
  const std::vector<double>& values = binning.values(split.feature);
  node.feature = split.feature;
  node.left = shoot.left;
  node.gain = split.gain;
  node.missing_left = split.goes_left.has(feature.bins);
  if (!feature.categorical) {
    node.threshold = streaming                           ? split.threshold + 0.0
                     : split.last_bin + 1 < feature.bins ? values[split.last_bin]
                                                         : HUGE_VAL;
    return;
  }
  node.listed_left = !split.goes_left.has(feature.bins - 1);
  for (int bin = 0; bin + 1 < feature.bins; ++bin) {
    if (split.goes_left.has(bin) == node.listed_left) node.listed.push_back(values[bin]);
  }
}

}  // namespace

std::array<double, node_columns> row_of(const Node& node) {
  return {1.0 * node.feature,
          1.0 * node.left,
          node.threshold,
          static_cast<double>(node.listed.size()),
          node.listed_left ? 1.0 : 0.0,
          node.missing_left ? 1.0 : 0.0,
          node.gain,
          static_cast<double>(node.rows),
          node.value};
}

double Node::weight() const { return std::accumulate(weights.begin(), weights.end(), 0.0); }

int Node::child(const datasets::Schema& schema, double cell) const {
  const bool goes_left = std::isnan(cell) ? missing_left
                         : schema.features[feature].kind == datasets::Column::Kind::number
                             ? cell <= threshold
                             : std::ranges::binary_search(listed, cell) == listed_left;
  return left + (goes_left ? 0 : 1);
}

int depth_of(const std::vector<Node>& nodes) {
  std::vector<int> depths(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!nodes[i].is_leaf()) depths[nodes[i].left] = depths[nodes[i].left + 1] = depths[i] + 1;
  }
  return depths.back();
}

void add_to_digest(const std::vector<Node>& nodes, const datasets::Schema& schema, Digest& digest) {
  for (const Node& node : nodes) {
    const auto row = row_of(node);
    digest.add(std::span<const double>(row)).add(std::span(node.weights));
    for (const double value : node.listed) digest.add(schema.features[node.feature].spell(value));
  }
}

std::string Tree::digest() const {
  Digest all;
  all.add(model_format.kind).add(to_json(target).dump());
  add_to_digest(nodes, schema, all);
  return all.hex();
}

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

std::vector<Node> nodes_of(const Sapling& sapling, const Binning& binning, const Scale& scale,
                           bool streaming) {
  const Grown grown = grown_from(sapling, binning, scale, streaming);
  return cut_back(grown.nodes, grown.split);
}

std::vector<Node> cut_back(const std::vector<Node>& nodes, const std::vector<bool>& split,
                           int root) {
  std::vector<Node> kept;
  std::vector<int> order{root};
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Node& node = nodes[order[i]];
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

}  // namespace tessera::tree
