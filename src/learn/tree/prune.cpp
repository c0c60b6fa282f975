#include "learn/tree/prune.hpp"

#include <algorithm>
#include <set>

#include "core/require.hpp"

namespace tessera::tree {
namespace {

// The error of the heaviest row, if it is in the wrong class or wrong by the labels' range.
constexpr double full_error = 0x1p30;

// What each node would get wrong as a leaf, in integers; and then the rows' weight.
std::vector<Sum> errors_of(const TrainedTrees& tree, Cluster& cluster, const Input& input) {
  const RowSet rows = input.has_tuning_rows()
                          ? RowSet{input.table(), input.partition(), datasets::Part::tuning}
                          : input.data().rows_of(Set::validation).value();
  const datasets::Table& table = rows.table;
  const Scale& scale = input.scale();
  std::vector<Sum> errors(tree.nodes().size() + 1);
  datasets::Truth truth_of(tree.target, table);
  const double range = tree.target.most - tree.target.least;
  table.read_share([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (!rows.has(batch.first_row + row) || std::isnan(batch.labels[row])) continue;
      const double truth = truth_of(batch.labels[row], batch.places[row]);
      const double own = batch.weights.empty() ? 1 : batch.weights[row];
      if (!(own > 0)) continue;
      const double weight =
          std::min(scale.weight_of(truth, own) / scale.full_weight, 1e4) * full_error;
      errors.back() += std::llround(weight);
      tree.walk(tree.nodes(), batch, row, [&](int number) {
        const double miss = tree.nodes()[number].value - truth;
        const double error = tree.target.is_regression()
                                 ? std::min(miss * miss / (range * range), 1e4)
                             : miss != 0 ? 1
                                         : 0;
        errors[number] += std::llround(error * weight);
      });
    }
  });
  cluster.all_reduce(host_view(errors), Reduction::sum);
  return errors;
}

// The part of the tree that still hangs from a node.
struct Branch {
  int parent = -1;
  double gain = 0;
  std::size_t leaves = 1;
  Sum errors = 0;

  [[nodiscard]] double strength() const { return gain / static_cast<double>(leaves - 1); }
};

// A tree on the way from the whole one to its root.
struct Stage {
  int cut;          // the node that has just become a leaf; none in the whole tree
  double strength;  // of that link
  std::size_t leaves;
  Sum errors;
};

std::vector<Stage> weakest_links(const Tree& nodes, const std::vector<Sum>& errors) {
  std::vector<Branch> branches(nodes.size());
  std::set<std::pair<double, int>> links;
  const auto gather = [&](int number) {
    Branch& left = branches[nodes[number].left];
    Branch& right = branches[nodes[number].left + 1];
    left.parent = right.parent = number;
    branches[number] = {branches[number].parent, nodes[number].gain + left.gain + right.gain,
                        left.leaves + right.leaves, left.errors + right.errors};
    links.emplace(branches[number].strength(), -number);
  };
  for (int number = static_cast<int>(nodes.size()) - 1; number >= 0; --number) {
    branches[number].errors = errors[number];
    if (!nodes[number].is_leaf()) gather(number);
  }

  std::vector<Stage> stages{{-1, 0, branches[0].leaves, branches[0].errors}};
  while (!links.empty()) {
    const double strength = links.begin()->first;
    const int weakest = -links.begin()->second;
    for (std::vector<int> below{weakest}; !below.empty();) {
      const int number = below.back();
      below.pop_back();
      if (branches[number].leaves == 1) continue;
      links.erase({branches[number].strength(), -number});
      below.insert(below.end(), {nodes[number].left, nodes[number].left + 1});
    }
    branches[weakest] = {branches[weakest].parent, 0, 1, errors[weakest]};
    for (int above = branches[weakest].parent; above >= 0; above = branches[above].parent) {
      links.erase({branches[above].strength(), -above});
      gather(above);
    }
    stages.push_back({weakest, strength, branches[0].leaves, branches[0].errors});
  }
  return stages;
}

// Cuts the tree back to the `kept` stage, and notes each one's score.
void keep_stage(TrainedTrees& tree, const std::vector<Stage>& stages, std::size_t kept, Sum all) {
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    const double share = static_cast<double>(stage->errors) / static_cast<double>(all);
    tree.pruning.push_back(
        {stage->leaves, tree.target.is_regression()
                            ? std::sqrt(share) * (tree.target.most - tree.target.least)
                            : 1 - share});
  }
  std::vector<bool> split(tree.nodes().size(), true);
  for (std::size_t i = 1; i <= kept; ++i) split[stages[i].cut] = false;
  tree.nodes() = cut_back(tree.nodes(), split);
}

// Returns the smallest of the trees with the fewest errors.
std::size_t best_of(std::span<const Stage> stages) {
  return stages.rend() -
         std::ranges::min_element(stages.rbegin(), stages.rend(), {}, &Stage::errors) - 1;
}

}  // namespace

void prune(TrainedTrees& tree, Cluster& cluster, const Input& input) {
  const std::vector<Sum> errors = errors_of(tree, cluster, input);
  require(errors.back() != 0, "no row with a label is left for --prune; raise --prune-share");
  const std::vector<Stage> stages = weakest_links(tree.nodes(), errors);
  keep_stage(tree, stages, best_of(stages), errors.back());
}

// A few rows kept out often score a stump as well as a good tree, by chance. So a tree is pruned
// only if that saves more errors than their square root, and never to its root.
double choose_leaf_cost(TrainedTrees& trial, Cluster& cluster, const Input& input) {
  const std::vector<Sum> errors = errors_of(trial, cluster, input);
  const std::vector<Stage> stages = weakest_links(trial.nodes(), errors);
  if (errors.back() == 0 || stages.size() < 3) return 0;
  std::size_t best = best_of(std::span(stages).first(stages.size() - 1));
  const double rows = static_cast<double>(trial.nodes()[0].rows) / 3;
  const double one = trial.target.is_regression() ? static_cast<double>(stages[best].errors) / rows
                                                  : static_cast<double>(errors.back()) / rows;
  const auto saved = static_cast<double>(stages[0].errors - stages[best].errors);
  if (saved <= 0.5 * std::sqrt(static_cast<double>(stages[0].errors) * one)) best = 0;
  keep_stage(trial, stages, best, errors.back());
  return std::sqrt(stages[best].strength * stages[best + 1].strength);
}

void prune_at(TrainedTrees& tree, double leaf_cost) {
  const std::vector<Stage> stages =
      weakest_links(tree.nodes(), std::vector<Sum>(tree.nodes().size()));
  std::vector<bool> split(tree.nodes().size(), true);
  for (std::size_t i = 1; i + 1 < stages.size() && stages[i].strength <= leaf_cost; ++i)
    split[stages[i].cut] = false;
  tree.nodes() = cut_back(tree.nodes(), split);
}

}  // namespace tessera::tree
