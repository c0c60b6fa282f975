#include "tree/prune.hpp"

#include <algorithm>
#include <set>

namespace tessera::tree {
namespace {

// Of the heaviest row: in the wrong class, or wrong by the labels' range.
constexpr double full_error = 0x1p30;

// What each node would get wrong as a leaf, in integers; and then the rows' weight.
std::vector<Sum> errors_of(const Tree& tree, Cluster& cluster, const Input& input) {
  const datasets::Table& table = input.table();
  const Scale& scale = input.scale();
  std::vector<Sum> errors(tree.nodes.size() + 1);
  datasets::Truth truth_of(tree.target, table);
  const double range = tree.target.most - tree.target.least;
  table.read_share([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (input.partition()(batch.first_row + row) != datasets::Part::tuning ||
          std::isnan(batch.labels[row]))
        continue;
      const double truth = truth_of(batch.labels[row], batch.places[row]);
      const double own = batch.weights.empty() ? 1 : batch.weights[row];
      if (!(own > 0)) continue;
      const double weight =
          std::min(scale.weight_of(truth, own) / scale.full_weight, 1e4) * full_error;
      errors.back() += std::llround(weight);
      tree.walk(batch, row, [&](int number) {
        const double miss = tree.nodes[number].value - truth;
        const double error = tree.target.is_regression()
                                 ? std::min(miss * miss / (range * range), 1e4)
                             : miss != 0 ? 1
                                         : 0;
        errors[number] += std::llround(error * weight);
      });
    }
  });
  cluster.all_reduce(host_view(errors), Reduction::sum);
  if (errors.back() == 0)
    throw InputError("no row with a label is left for --prune; raise --prune-share");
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

}  // namespace

void prune(Tree& tree, Cluster& cluster, const Input& input) {
  const std::vector<Sum> errors = errors_of(tree, cluster, input);
  const std::vector<Node>& nodes = tree.nodes;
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

  std::vector<int> cuts;
  std::size_t best_cuts = 0;
  Sum least_errors = branches[0].errors;
  for (;;) {
    const double share =
        static_cast<double>(branches[0].errors) / static_cast<double>(errors.back());
    tree.pruning.push_back(
        {branches[0].leaves, tree.target.is_regression()
                                 ? std::sqrt(share) * (tree.target.most - tree.target.least)
                                 : 1 - share});
    if (branches[0].errors <= least_errors) {
      least_errors = branches[0].errors;
      best_cuts = cuts.size();
    }
    if (links.empty()) break;
    const int weakest = cuts.emplace_back(-links.begin()->second);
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
  }
  std::ranges::reverse(tree.pruning);
  std::vector<bool> split(nodes.size(), true);
  for (std::size_t i = 0; i < best_cuts; ++i) split[cuts[i]] = false;
  tree.nodes = cut_back(nodes, split);
}

}  // namespace tessera::tree
