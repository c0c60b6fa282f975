#include "learn/tree/files.hpp"

#include <algorithm>
#include <cstring>

#include "core/numbers.hpp"
#include "core/parallel.hpp"
#include "store/arrays.hpp"
#include "store/damage.hpp"

namespace tessera::tree {
namespace {

void write_nodes(store::Writer& file, std::span<const Tree> trees) {
  file.add_table("nodes", node_columns, store::Element::float64);
  file.add_table("weights", trees[0][0].weights.size(), store::Element::float64);
  file.add_table("listed", 0, store::Element::float64);
  const std::size_t width = trees[0][0].weights.size();
  std::vector<std::uint64_t> rows, weights;
  in_groups(trees, file.threads(),
            [&](std::span<const Tree> group, std::span<const std::size_t> starts) {
              rows.resize(std::max(rows.size(), starts.back() * node_columns));
              weights.resize(std::max(weights.size(), starts.back() * width));
              std::vector<std::vector<double>> listed(group.size());
              parallel_for(file.threads(), group.size(), [&](std::size_t i) {
                std::size_t at = starts[i];
                for (const TreeNode& node : group[i]) {
                  std::memcpy(&rows[at * node_columns], row_of(node).data(),
                              node_columns * sizeof(double));
                  std::memcpy(&weights[at++ * width], node.weights.data(), width * sizeof(double));
                  listed[i].insert(listed[i].end(), node.listed.begin(), node.listed.end());
                }
              });
              file.append("nodes", std::span(rows).first(starts.back() * node_columns));
              file.append("weights", std::span(weights).first(starts.back() * width));
              for (const std::vector<double>& own : listed) file.append_reals("listed", own);
            });
}

// `classes` is 0 where a node's value is a number. Without `sizes`, all are one tree.
std::vector<Tree> read_nodes(const std::filesystem::path& path, std::size_t columns,
                             std::size_t classes, std::vector<std::uint64_t> sizes) {
  store::ArrayReader arrays(path, "");
  const auto whole = [&](const std::string& name) {
    const auto shape = arrays.open(name);
    store::expect(shape.has_value());
    const store::ArrayShape own = shape.value_or(store::ArrayShape{});
    return widened(arrays.fetch(name, 0, own.rows)().cells, own.rows * own.columns);
  };
  const std::vector<double> rows = whole("nodes"), weights = whole("weights"),
                            listed = whole("listed");
  const std::size_t width = std::max<std::size_t>(classes, 1), count = rows.size() / node_columns;
  if (sizes.empty()) sizes = {count};
  store::expect(weights.size() == count * width);
  std::span<const double> rest = listed;
  std::vector<Tree> trees;
  std::size_t at = 0;
  for (const std::uint64_t size : sizes) {
    store::expect(size > 0 && size <= count - at);
    std::size_t children = 1;  // level by level, each node but the root is the child of one
    Tree& nodes = trees.emplace_back();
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
      nodes.push_back(node_of(row, std::span(weights).subspan(at * width, width), rest.data()));
      rest = rest.subspan(nodes.back().listed.size());
    }
  }
  store::expect(std::ranges::all_of(weights, [](double weight) { return std::isfinite(weight); }));
  return trees;
}

// The record `sum`, which says how an ensemble's trees add up.
struct SumRecord {
  void fields(Archive& a) {
    a.word("loss", loss, loss_names)("bases", bases)("grain", grain);
    a.optional("quantile", quantile).optional("history", history);
  }
  Loss loss = Loss::none;
  std::vector<double> bases;
  double grain = 0, quantile = 0;
  std::optional<History> history = {};
};

// A row of `codes` is a column's number and one of its categories.
void write_for_rules(store::Writer& file, const TrainedTrees& model) {
  if (model.short_thresholds.empty()) return;
  file.add_table("short_thresholds", 1, store::Element::float64);
  file.append_reals("short_thresholds", model.short_thresholds);
  if (model.codes.empty()) return;
  file.add_table("codes", 2, store::Element::float64);
  for (const auto& [column, codes] : model.codes) {
    for (const double code : codes) file.append_reals("codes", std::array{1.0 * column, code});
  }
}

void read_for_rules(const store::Reader& file, TrainedTrees& model) {
  if (!file.has("short_thresholds")) return;
  model.short_thresholds = file.reals("short_thresholds");
  store::expect(!model.trees.empty() && model.short_thresholds.size() == model.nodes().size());
  const std::vector<double> rows = file.has("codes") ? file.reals("codes") : std::vector<double>();
  for (std::size_t at = 0; at + 1 < rows.size(); at += 2) {
    store::expect(rows[at] >= 0 && rows[at] < static_cast<double>(model.schema.features.size()) &&
                  !std::isnan(rows[at + 1]));
    model.codes[static_cast<int>(rows[at])].push_back(rows[at + 1]);
  }
}

}  // namespace

void write_trees(store::Writer& file, std::span<const Tree> trees) {
  file.add_table("sizes", 1, store::Element::uint64);
  for (const Tree& nodes : trees) file.append("sizes", std::array<std::uint64_t, 1>{nodes.size()});
  write_nodes(file, trees);
}

void read_trees(const std::filesystem::path& path, const store::Reader& file, TrainedTrees& to) {
  std::ranges::move(
      read_nodes(path, to.schema.features.size(), to.is_forest() ? to.target.classes.size() : 0,
                 file.rows("sizes", 0, file.shape("sizes").rows)),
      std::back_inserter(to.trees));
}

void write_model(store::Writer& file, const TrainedTrees& model) {
  file.record("schema", model.schema);
  file.record("target", model.target);
  file.record("had_missing", model.had_missing);
  write_for_rules(file, model);
  if (model.is_single_tree) {
    file.record("pruning", model.pruning);
    return write_nodes(file, model.trees);
  }
  file.record("sum", SumRecord{model.loss, model.bases, model.grain, model.quantile,
                               whole_if_richer(model.history)});
  file.record("history", rows_of(model.history));
  write_trees(file, model.trees);
}

TrainedTrees read_model(const std::filesystem::path& path) {
  const std::string kind = store::Reader(path).kind();
  const bool is_forest = kind == forest_format.kind, is_boosted = kind == boosted_format.kind;
  const store::Reader file(path, is_forest    ? forest_format
                                 : is_boosted ? boosted_format
                                              : model_format);
  TrainedTrees model;
  file.record("schema").read(model.schema);
  file.record("target").read(model.target);
  file.record("had_missing").read(model.had_missing);
  const std::size_t columns = model.schema.features.size();
  store::expect(model.had_missing.size() == columns);
  if (!is_forest && !is_boosted) {
    model = TrainedTrees::single(
        model.schema, model.target,
        std::move(read_nodes(path, columns, model.target.classes.size(), {})[0]),
        model.had_missing);
    file.record("pruning").read(model.pruning);
    read_for_rules(file, model);
    return model;
  }
  const auto sum = file.record<SumRecord>("sum");
  model.loss = sum.loss;
  model.bases = sum.bases;
  model.grain = sum.grain;
  model.history =
      history_of(file.record<std::vector<std::vector<double>>>("history"), model.target);
  if (sum.history) model.history = *sum.history;
  model.quantile = sum.quantile;
  store::expect(
      std::ssize(model.bases) == model.outputs() && model.grain > 0 &&
      model.is_forest() == is_forest &&
      (is_forest || TreeEnsemble::is_for_regression(model.loss) == model.target.is_regression()) &&
      (model.loss != Loss::logistic || model.outputs() == 2));
  read_trees(path, file, model);
  read_for_rules(file, model);
  return model;
}

}  // namespace tessera::tree
