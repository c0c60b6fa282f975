#include "tree/tree.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

namespace tessera::tree {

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
