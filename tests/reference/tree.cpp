#include "tests/reference/tree.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>

namespace tessera::reference {
namespace {

using Real = long double;

// The weight of each label.
struct Side {
  std::vector<int> rows;
  std::map<double, Real> weights;
  Real weight = 0;

  void add(int number, const TreeRow& row) {
    rows.push_back(number);
    weights[row.label] += row.weight;
    weight += row.weight;
  }

  [[nodiscard]] Real impurity(const std::string& criterion) const {
    Real mean = 0;
    for (const auto& [label, own] : weights) mean += label * own / weight;
    Real sum = 0;
    for (const auto& [label, own] : weights) {
      const Real p = own / weight;
      sum += criterion == "gini"      ? p * (1 - p)
             : criterion == "entropy" ? -p * std::log2(p)
                                      : p * (label - mean) * (label - mean);
    }
    return sum;
  }
};

struct Choice {
  int feature = -1;
  Real gain = -1;
  std::vector<int> left = {}, right = {};
};

Real chi_square(const Side& all, const Side& side) {
  Real sum = 0;
  for (const auto& [label, own] : all.weights) {
    const Real expected = own * side.weight / all.weight;
    const Real seen = side.weights.contains(label) ? side.weights.at(label) : 0;
    sum += (seen - expected) * (seen - expected) / expected;
  }
  return sum;
}

bool is_better(Real gain, Real than) { return gain > than + 1e-11 * std::abs(than) + 1e-15; }

std::vector<std::function<bool(double)>> tests_of(const std::set<double>& values,
                                                  bool categorical) {
  std::vector<std::function<bool(double)>> tests;
  for (unsigned subset = 1; categorical && subset < 256; ++subset)
    tests.emplace_back(
        [subset](double x) { return (subset >> (std::isnan(x) ? 7 : std::lround(x)) & 1U) != 0; });
  for (const double value : categorical ? std::set<double>() : values) {
    tests.emplace_back([value](double x) { return x <= value; });
    tests.emplace_back([value](double x) { return x <= value || std::isnan(x); });
  }
  return tests;
}

Choice best_choice(const std::vector<TreeRow>& rows, const std::vector<int>& own,
                   const TreeOptions& options, Real whole) {
  Side all;
  for (const int row : own) all.add(row, rows[row]);
  Choice best;
  for (std::size_t feature = 0; all.weights.size() > 1 && feature < rows[0].cells.size();
       ++feature) {
    std::set<double> values;
    for (const int row : own) {
      if (!std::isnan(rows[row].cells[feature])) values.insert(rows[row].cells[feature]);
    }
    for (const auto& goes_left :
         tests_of(values, feature < options.categorical.size() && options.categorical[feature])) {
      Side left, right;
      for (const int row : own)
        (goes_left(rows[row].cells[feature]) ? left : right).add(row, rows[row]);
      if (std::min(left.rows.size(), right.rows.size()) < options.min_leaf) continue;
      const auto mass = [&](const Side& side) {
        return side.weight * side.impurity(options.criterion);
      };
      const Real gain = options.criterion == "chi-square"
                            ? (chi_square(all, left) + chi_square(all, right)) * rows.size() / whole
                            : (mass(all) - mass(left) - mass(right)) / whole;
      if (is_better(gain, best.gain))
        best = {static_cast<int>(feature), gain, left.rows, right.rows};
    }
  }
  const bool is_useless = options.criterion == "variance" && !is_better(best.gain, 0);
  return is_useless || is_better(options.min_gain, best.gain) ? Choice{} : best;
}

}  // namespace

std::vector<TreeNode> grow_tree(const std::vector<TreeRow>& rows, const TreeOptions& options) {
  Real whole = 0;
  for (const TreeRow& row : rows) whole += row.weight;
  std::vector<TreeNode> nodes;
  std::vector<Choice> choices;
  std::vector<int> depths;
  const auto add_leaf = [&](const std::vector<int>& own, int depth) {
    nodes.push_back({own});
    choices.push_back(depth < options.max_depth ? best_choice(rows, own, options, whole)
                                                : Choice{});
    depths.push_back(depth);
  };
  std::vector<int> everyone(rows.size());
  std::iota(everyone.begin(), everyone.end(), 0);
  add_leaf(everyone, 0);
  for (std::size_t leaves = 1; leaves < options.max_leaves; ++leaves) {
    std::size_t best = 0;
    for (std::size_t i = 0; i < nodes.size(); ++i)
      best = is_better(choices[i].gain, choices[best].gain) ? i : best;
    const Choice choice = choices[best];
    if (choice.feature < 0) break;
    choices[best] = {};
    nodes[best].feature = choice.feature;
    nodes[best].gain = static_cast<double>(choice.gain);
    add_leaf(choice.left, depths[best] + 1);
    add_leaf(choice.right, depths[best] + 1);
  }
  return nodes;
}

}  // namespace tessera::reference
