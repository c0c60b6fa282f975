#include "learn/tree/trained.hpp"

#include "core/digest.hpp"
#include "core/parallel.hpp"
#include "learn/metrics.hpp"
#include "store/damage.hpp"

namespace tessera::tree {
namespace {

// What an ensemble's digest covers beside its nodes.
struct Head {
  void fields(Archive& a) { a.tuple(loss, target, bases, grain); }
  int loss;
  datasets::Target target;
  std::vector<double> bases;
  double grain;
};

}  // namespace

TrainedTrees TrainedTrees::single(datasets::Schema schema, datasets::Target target, Tree tree,
                                  std::vector<bool> had_missing) {
  TrainedTrees made(std::move(schema), std::move(target), Loss::none, tree[0].value);
  made.trees.push_back(std::move(tree));
  made.had_missing = std::move(had_missing);
  made.is_single_tree = true;
  return made;
}

std::string TrainedTrees::digest(int threads) const {
  Digest all;
  if (is_single_tree) all.add(model_format.kind);
  all.add((is_single_tree ? Document::of(target)
                          : Document::of(Head{static_cast<int>(loss), target, bases, grain}))
              .dump());
  std::vector<Digest::Parts> parts;
  in_groups(trees, threads,
            [&](std::span<const Tree> group, std::span<const std::size_t> /*starts*/) {
              parts.resize(std::max(parts.size(), group.size()));
              parallel_for(threads, group.size(), [&](std::size_t i) {
                parts[i].clear();
                for (const TreeNode& node : group[i]) {
                  const auto row = row_of(node);
                  parts[i].add(std::span<const double>(row)).add(std::span(node.weights));
                  for (const double value : node.listed)
                    parts[i].add(std::span<const char>(schema.features[node.feature].spell(value)));
                }
              });
              for (std::size_t i = 0; i < group.size(); ++i) all.add(parts[i]);
            });
  return all.hex();
}

void in_groups(
    std::span<const Tree> trees, int threads,
    const std::function<void(std::span<const Tree>, std::span<const std::size_t>)>& take) {
  constexpr std::size_t nodes_for_a_thread = 1 << 15;
  for (std::vector<std::size_t> starts; !trees.empty(); trees = trees.subspan(starts.size() - 1)) {
    starts = {0};
    while (starts.size() <= trees.size() && starts.back() < nodes_for_a_thread * threads)
      starts.push_back(starts.back() + trees[starts.size() - 1].size());
    take(trees.first(starts.size() - 1), starts);
  }
}

Model::LossOf TrainedTrees::own_loss() const {
  if (loss == Loss::poisson)
    return [](double truth, double mean) {
      return 2 * ((truth > 0 ? truth * std::log(truth / mean) : 0) - truth + mean);
    };
  if (quantile == 0) return nullptr;
  return [level = quantile](double truth, double value) {
    return (truth - value) * (truth >= value ? level : level - 1);
  };
}

std::optional<History> whole_if_richer(const History& history) {
  const bool is_richer = std::ranges::any_of(history.epochs, [](const Epoch& round) {
    return round.monitored || round.holdout_loss || round.test_loss;
  });
  return is_richer ? std::optional(history) : std::nullopt;
}

std::vector<std::vector<double>> rows_of(const History& history) {
  std::vector<std::vector<double>> rows;
  for (const Epoch& round : history.epochs) {
    rows.push_back({round.loss.value_or(0), round.scores[Set::training].value_or(0)});
    if (round.validation_loss)
      rows.back().insert(rows.back().end(),
                         {*round.validation_loss, round.scores[Set::validation].value_or(0)});
  }
  return rows;
}

History history_of(const std::vector<std::vector<double>>& rows, const datasets::Target& target) {
  History history{metric_of(target)};
  for (const std::vector<double>& row : rows) {
    store::expect((row.size() == 2 || row.size() == 4) && row.size() == rows[0].size());
    Epoch& round = history.epochs.emplace_back(Epoch{.loss = row[0]});
    round.scores[Set::training] = row[1];
    if (row.size() == 2) continue;
    round.validation_loss = row[2];
    round.scores[Set::validation] = row[3];
  }
  return history;
}

std::array<double, node_columns> row_of(const TreeNode& node) {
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

TreeNode node_of(const double* row, std::span<const double> weights, const double* listed) {
  return {static_cast<int>(row[0]),
          row[0] == -1 ? 0 : static_cast<int>(row[1]),
          row[2],
          {listed, listed + static_cast<std::size_t>(row[3])},
          row[4] != 0,
          row[5] != 0,
          row[6],
          static_cast<std::uint64_t>(row[7]),
          row[8],
          {weights.begin(), weights.end()}};
}

}  // namespace tessera::tree
