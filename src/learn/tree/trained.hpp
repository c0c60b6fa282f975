// Trees as training leaves them: the ensemble, and the curves that were measured on the way.
#pragma once

#include <map>

#include "ir/model.hpp"
#include "learn/history.hpp"
#include "store/file.hpp"

namespace tessera::tree {

inline constexpr store::Format model_format{"decision tree", 1}, forest_format{"random forest", 1},
    boosted_format{"boosted trees", 2};

using Loss = TreeEnsemble::Loss;
inline constexpr std::array loss_names{"none",    "squared",  "logistic",
                                       "softmax", "quantile", "poisson"};

// The size of a pruned tree, and its score on the rows that were set aside for pruning.
struct PruningStep {
  void fields(Archive& a) { a.tuple(leaves, score); }
  std::size_t leaves = 0;
  double score = 0;
};

struct TrainedTrees : TreeEnsemble {
  using TreeEnsemble::TreeEnsemble;
  static TrainedTrees single(datasets::Schema schema, datasets::Target target, Tree tree,
                             std::vector<bool> had_missing);

  // The first tree, or the only one.
  Tree& nodes() { return trees[0]; }
  [[nodiscard]] const Tree& nodes() const { return trees[0]; }
  // Version 2 of boosted trees adds the quantile and Poisson losses, and only those need it.
  [[nodiscard]] store::Format format() const {
    if (is_forest()) return is_single_tree ? model_format : forest_format;
    return {boosted_format.kind, loss == Loss::quantile || loss == Loss::poisson ? 2 : 1};
  }
  // The names of the columns have no part in it.
  [[nodiscard]] std::string digest(int threads = 1) const;

  // The pinball loss or the Poisson deviance, if the trees were trained on one of those.
  [[nodiscard]] Model::LossOf own_loss() const;

  double quantile = 0;  // It is 0 unless the loss is that of a known quantile.
  std::vector<PruningStep> pruning;
  History history;  // It has an epoch for each round of boosting.
  // The first tree's rules use these, if training left them. Each node has a number that is short
  // to write, and parts its training rows as its threshold does. A column whose categories are
  // numbers has all of those, in order.
  std::vector<double> short_thresholds;
  std::map<int, std::vector<double>> codes;
};

// Files and checkpoints hold each round as the loss and the score on the training rows, followed by
// those on any validation rows. A history with more than that is kept whole beside them.
std::optional<History> whole_if_richer(const History& history);
std::vector<std::vector<double>> rows_of(const History& history);
History history_of(const std::vector<std::vector<double>>& rows, const datasets::Target& target);

// A node as files and digests have it.
inline constexpr std::size_t node_columns = 9;
std::array<double, node_columns> row_of(const TreeNode& node);
// `listed` must have as many categories as the row says.
TreeNode node_of(const double* row, std::span<const double> weights, const double* listed);

// Hands out the trees in groups that keep so many threads busy in little memory. `starts` has the
// number of each tree's first node within the group, and then the count of all.
void in_groups(
    std::span<const Tree> trees, int threads,
    const std::function<void(std::span<const Tree>, std::span<const std::size_t> starts)>& take);

}  // namespace tessera::tree
