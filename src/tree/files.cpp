#include "tree/files.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "store/arrays.hpp"
#include "store/damage.hpp"

namespace tessera::tree {
namespace {

constexpr std::array loss_names{"none", "squared", "logistic", "softmax"};

void write_nodes(store::Writer& file, std::span<const std::vector<Node>> trees) {
  file.add_table("nodes", node_columns, store::Element::float64);
  file.add_table("weights", trees[0][0].weights.size(), store::Element::float64);
  file.add_table("listed", 0, store::Element::float64);
  for (const std::vector<Node>& nodes : trees) {
    std::vector<double> rows, weights, listed;
    for (const Node& node : nodes) {
      std::ranges::copy(row_of(node), std::back_inserter(rows));
      weights.insert(weights.end(), node.weights.begin(), node.weights.end());
      listed.insert(listed.end(), node.listed.begin(), node.listed.end());
    }
    file.append_reals("nodes", rows);
    file.append_reals("weights", weights);
    file.append_reals("listed", listed);
  }
}

// `classes` is 0 where a node's value is a number. Without `sizes`, all are one tree.
std::vector<std::vector<Node>> read_nodes(const std::filesystem::path& path, std::size_t columns,
                                          std::size_t classes, std::vector<std::uint64_t> sizes) {
  store::ArrayReader arrays(path, "");
  const auto whole = [&](const std::string& name) {
    const auto shape = arrays.open(name);
    store::expect(shape.has_value());
    return arrays.numbers(name, 0, shape.value_or(store::ArrayShape{}).rows);
  };
  const std::vector<double> rows = whole("nodes"), weights = whole("weights"),
                            listed = whole("listed");
  const std::size_t width = std::max<std::size_t>(classes, 1), count = rows.size() / node_columns;
  if (sizes.empty()) sizes = {count};
  store::expect(weights.size() == count * width);
  std::span<const double> rest = listed;
  std::vector<std::vector<Node>> trees;
  std::size_t at = 0;
  for (const std::uint64_t size : sizes) {
    store::expect(size > 0 && size <= count - at);
    std::size_t children = 1;  // level by level, each node but the root is the child of one
    std::vector<Node>& nodes = trees.emplace_back();
    for (nodes.reserve(size); nodes.size() < size; ++at) {
      const double* row = &rows[at * node_columns];
      const auto is_within = [](double x, std::size_t least, std::size_t end) {
        return x >= static_cast<double>(least) && x < static_cast<double>(end);
      };
      store::expect(nodes.size() < children && is_within(row[3], 0, rest.size() + 1) &&
                    is_within(row[7], 0, SIZE_MAX) &&
                    (classes == 0 || is_within(row[8], 0, classes)));
      store::expect(row[0] == -1
                        ? row[3] == 0 && row[6] == 0
                        : is_within(row[0], 0, columns) &&
                              row[1] == static_cast<double>(children) && !std::isnan(row[2]));
      children += row[0] == -1 ? 0 : 2;
      store::expect(children <= size);
      const auto own = rest.first(static_cast<std::size_t>(row[3]));
      rest = rest.subspan(own.size());
      nodes.push_back({static_cast<int>(row[0]),
                       row[0] == -1 ? 0 : static_cast<int>(row[1]),
                       row[2],
                       {own.begin(), own.end()},
                       row[4] != 0,
                       row[5] != 0,
                       row[6],
                       static_cast<std::uint64_t>(row[7]),
                       row[8],
                       {&weights[at * width], &weights[at * width] + width}});
    }
  }
  store::expect(std::ranges::all_of(weights, [](double weight) { return std::isfinite(weight); }));
  return trees;
}

// `Own` is a tree or an ensemble.
template <class Own>
void write_columns(store::Writer& file, const Own& own) {
  file.record("schema", to_json(own.schema));
  file.record("target", to_json(own.target));
  file.record("had_missing", own.had_missing);
}

template <class Own>
Own read_columns(const store::Reader& file) {
  Own own;
  own.schema = datasets::schema_from(file.record("schema"));
  own.target = datasets::target_from(file.record("target"));
  file.record("had_missing").get_to(own.had_missing);
  store::expect(own.had_missing.size() == own.schema.features.size());
  return own;
}

}  // namespace

void write_tree(store::Writer& file, const Tree& tree) {
  Json pruning = Json::array();
  for (const PruningStep& step : tree.pruning) pruning.push_back({step.leaves, step.score});
  write_columns(file, tree);
  file.record("pruning", pruning);
  write_nodes(file, {&tree.nodes, 1});
}

Tree read_tree(const std::filesystem::path& path) {
  const store::Reader file(path, model_format);
  Tree tree = read_columns<Tree>(file);
  for (const Json& step : file.record("pruning")) tree.pruning.push_back({step.at(0), step.at(1)});
  tree.nodes =
      std::move(read_nodes(path, tree.schema.features.size(), tree.target.classes.size(), {})[0]);
  return tree;
}

void write_trees(store::Writer& file, std::span<const std::vector<Node>> trees) {
  file.add_table("sizes", 1, store::Element::uint64);
  for (const std::vector<Node>& nodes : trees)
    file.append("sizes", std::array<std::uint64_t, 1>{nodes.size()});
  write_nodes(file, trees);
}

void read_trees(const std::filesystem::path& path, const store::Reader& file, Ensemble& to) {
  std::ranges::move(
      read_nodes(path, to.schema.features.size(), to.is_forest() ? to.target.classes.size() : 0,
                 file.rows("sizes", 0, file.shape("sizes").rows)),
      std::back_inserter(to.trees));
}

void write_ensemble(store::Writer& file, const Ensemble& ensemble) {
  write_columns(file, ensemble);
  file.record("sum", {{"loss", loss_names.at(static_cast<std::size_t>(ensemble.loss))},
                      {"bases", ensemble.bases},
                      {"grain", ensemble.grain}});
  file.record("history", ensemble.history);
  write_trees(file, ensemble.trees);
}

Ensemble read_ensemble(const std::filesystem::path& path) {
  const bool is_forest = store::Reader(path).kind() == forest_format.kind;
  const store::Reader file(path, is_forest ? forest_format : boosted_format);
  auto ensemble = read_columns<Ensemble>(file);
  const Json sum = file.record("sum");
  const auto* loss = std::ranges::find(loss_names, sum.at("loss").get<std::string>());
  store::expect(loss != loss_names.end());
  ensemble.loss = static_cast<kernel::Loss>(loss - loss_names.begin());
  sum.at("bases").get_to(ensemble.bases);
  ensemble.grain = sum.at("grain");
  file.record("history").get_to(ensemble.history);
  store::expect(
      std::ssize(ensemble.bases) == ensemble.outputs() && ensemble.grain > 0 &&
      ensemble.is_forest() == is_forest &&
      (is_forest || (ensemble.loss == kernel::Loss::squared) == ensemble.target.is_regression()) &&
      (ensemble.loss != kernel::Loss::logistic || ensemble.outputs() == 2));
  read_trees(path, file, ensemble);
  return ensemble;
}

}  // namespace tessera::tree
