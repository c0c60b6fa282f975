#include "tree/tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/digest.hpp"
#include "store/arrays.hpp"

namespace tessera::tree {
namespace {

constexpr std::size_t node_columns = 9;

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

bool is_whole(const Tree& tree) {
  const auto fits = [&](const Node& node) {
    const auto classes = static_cast<double>(tree.target.classes.size());
    if (classes > 0 && !(node.value >= 0 && node.value < classes)) return false;
    return node.is_leaf() ||
           (static_cast<std::size_t>(node.feature) < tree.schema.features.size() &&
            node.left > &node - tree.nodes.data() &&
            static_cast<std::size_t>(node.left) + 1 < tree.nodes.size());
  };
  return !tree.nodes.empty() && tree.had_missing.size() == tree.schema.features.size() &&
         std::ranges::all_of(tree.nodes, fits);
}

}  // namespace

double Node::weight() const { return std::accumulate(weights.begin(), weights.end(), 0.0); }

int Tree::child(int number, double cell) const {
  const Node& node = nodes[number];
  const bool left = std::isnan(cell) ? node.missing_left
                    : schema.features[node.feature].kind == datasets::Column::Kind::number
                        ? cell <= node.threshold
                        : std::ranges::binary_search(node.listed, cell) == node.listed_left;
  return node.left + (left ? 0 : 1);
}

int Tree::depth() const {
  std::vector<int> depths(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!nodes[i].is_leaf()) depths[nodes[i].left] = depths[nodes[i].left + 1] = depths[i] + 1;
  }
  return depths.back();
}

std::string Tree::digest() const {
  Digest all;
  all.add(model_format.kind).add(to_json(target).dump());
  for (const Node& node : nodes) {
    const auto row = row_of(node);
    all.add(std::span<const double>(row)).add(std::span(node.weights));
    for (const double value : node.listed) all.add(schema.features[node.feature].spell(value));
  }
  return all.hex();
}

std::vector<Node> nodes_of(const Sapling& sapling, const Binning& binning, const Scale& scale,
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
  return cut_back(nodes, split);
}

std::vector<Node> cut_back(const std::vector<Node>& nodes, const std::vector<bool>& split) {
  std::vector<Node> kept;
  std::vector<int> order{0};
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

void write_tree(store::Writer& file, const Tree& tree) {
  Json pruning = Json::array();
  for (const PruningStep& step : tree.pruning) pruning.push_back({step.leaves, step.score});
  file.record("schema", to_json(tree.schema));
  file.record("target", to_json(tree.target));
  file.record("had_missing", tree.had_missing);
  file.record("pruning", pruning);
  file.add_table("nodes", node_columns, store::Element::float64);
  file.add_table("weights", tree.nodes[0].weights.size(), store::Element::float64);
  file.add_table("listed", 0, store::Element::float64);
  for (const Node& node : tree.nodes) {
    file.append_reals("nodes", row_of(node));
    file.append_reals("weights", node.weights);
    file.append_reals("listed", node.listed);
  }
}

Tree read_tree(const std::filesystem::path& path) {
  const auto damaged = [&] {
    return InputError(fmt::format("{} is damaged: its parts do not fit together", path.string()));
  };
  const store::Reader file(path, model_format);
  Tree tree;
  try {
    tree = {datasets::schema_from(file.record("schema")),
            datasets::target_from(file.record("target")),
            {},
            file.record("had_missing"),
            {}};
    for (const Json& step : file.record("pruning"))
      tree.pruning.push_back({step.at(0), step.at(1)});
  } catch (const Json::exception&) {
    throw damaged();
  }
  store::ArrayReader arrays(path, "");
  const auto whole = [&](const std::string& name) {
    return arrays.numbers(name, 0, arrays.open(name).value_or(store::ArrayShape{}).rows);
  };
  for (const char* name : {"nodes", "weights", "listed"}) {
    if (!arrays.open(name)) throw damaged();
  }
  const std::vector<double> rows = whole("nodes");
  const std::vector<double> weights = whole("weights");
  const std::vector<double> listed = whole("listed");
  const std::size_t width = std::max<std::size_t>(tree.target.classes.size(), 1);
  if (weights.size() * node_columns != rows.size() * width || weights.size() % width != 0)
    throw damaged();
  std::span<const double> rest = listed;
  for (std::size_t i = 0; i < weights.size() / width; ++i) {
    const double* row = &rows[i * node_columns];
    if (!(row[3] >= 0 && row[3] <= static_cast<double>(rest.size()))) throw damaged();
    const auto own = rest.first(static_cast<std::size_t>(row[3]));
    rest = rest.subspan(own.size());
    tree.nodes.push_back({static_cast<int>(row[0]),
                          static_cast<int>(row[1]),
                          row[2],
                          {own.begin(), own.end()},
                          row[4] != 0,
                          row[5] != 0,
                          row[6],
                          static_cast<std::uint64_t>(row[7]),
                          row[8],
                          {&weights[i * width], &weights[i * width] + width}});
  }
  if (!is_whole(tree)) throw damaged();
  return tree;
}

}  // namespace tessera::tree
