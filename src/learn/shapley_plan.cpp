#include "learn/shapley_plan.hpp"

#include <algorithm>
#include <map>
#include <numbers>

#include "core/error.hpp"

namespace tessera {
namespace {

namespace shap = kernels::shap;

struct GaussPoint {
  double place, weight;
};

// The Gauss-Legendre rule on [0, 1], by Newton's method. The first guess is rounded to a float, so
// that no bit depends on the C library's cosine.
std::vector<GaussPoint> gauss_legendre(int count) {
  std::vector<GaussPoint> rule;
  for (int i = 0; i < count; ++i) {
    double x = static_cast<float>(std::cos(std::numbers::pi * (i + 0.75) / (count + 0.5)));
    double slope = 0;
    for (int step = 0; step < 8; ++step) {
      double value = 1, before = 0;
      for (int n = 1; n <= count; ++n) {
        const double next = ((2 * n - 1) * x * value - (n - 1) * before) / n;
        before = value;
        value = next;
      }
      slope = count * (before - x * value) / ((1 - x) * (1 + x));
      x -= value / slope;
    }
    rule.push_back({(1 - x) / 2, 1 / ((1 - x) * (1 + x) * slope * slope)});
  }
  return rule;
}

// Appends trees to a plan.
class ShapleyPlanner {
 public:
  ShapleyPlanner(const TreeEnsemble& ensemble, ShapleyPlan& plan)
      : ensemble_(ensemble),
        plan_(plan),
        columns_(ensemble.schema.features.size(), shap::none),
        tests_(columns_.size()) {}

  // Returns the tree's expected values.
  std::vector<double> add(const Tree& tree, int first_output) {
    if (std::max({plan_.splits.size(), plan_.values.size(), plan_.categories.size()}) +
            tree.size() * ensemble_.values_each() >
        INT32_MAX / 2)
      throw InputError("the trees have over 2^30 nodes or values, which is too many for SHAP");
    const std::size_t root = plan_.splits.size(), first_value = plan_.values.size();
    means_.assign(ensemble_.values_each(), 0);
    earlier_shares_.clear();
    max_features_ = 0;
    descend(tree, tree[0], {shap::none, 0, 0, 1});
    if (tree[0].is_leaf()) plan_.values.resize(first_value);
    if (tree[0].is_leaf()) return means_;

    // Only differences between leaves matter, and those are more precise without a common offset.
    const std::span values = std::span(plan_.values).subspan(first_value);
    const auto [least, most] = std::ranges::minmax(values);
    for (double& value : values) value -= least;
    max_range_ = std::max(max_range_, most - least);
    sum_of_ranges_ += (most - least) * depth_of(tree);

    const int count = (max_features_ + 1) / 2;
    for (std::size_t i = 0; i < earlier_shares_.size(); ++i)
      plan_.splits[root + i].points = points_for(count, earlier_shares_[i]);
    const int parts = (count + shap::max_points - 1) / shap::max_points;
    for (int k = 0; k < ensemble_.values_each(); ++k) {
      for (int part = 0; part < parts; ++part) {
        const int first = count * part / parts, end = count * (part + 1) / parts;
        plan_.passes.push_back({static_cast<int>(root), first_output + k, k, first, end - first});
      }
    }
    return means_;
  }

  // A term is below four times its tree's range, and must stay below 2^51. The terms of one level
  // are together no larger, as its reaches add up to at most 1, so no sum comes near 2^63.
  [[nodiscard]] double unit() const {
    return std::ldexp(1, std::max(std::ilogb(max_range_) - 48, std::ilogb(sum_of_ranges_) - 58));
  }

 private:
  // The way to a node.
  struct Path {
    int parent, level, features;
    double share;
  };
  // A path's last split on a feature, and the product of the shares of all its splits on that.
  struct Test {
    int level = shap::none;
    std::int8_t side = 0;
    double share = 1;
  };

  [[nodiscard]] double cover_of(const TreeNode& node) const {
    return ensemble_.cover == TreeEnsemble::Cover::rows ? static_cast<double>(node.rows)
                                                        : std::max(node.weight(), 0.0);
  }

  [[nodiscard]] double leaf_value(const TreeNode& leaf, int k) const {
    if (!ensemble_.is_single_tree) return ensemble_.value_of(leaf, k);
    if (ensemble_.target.is_regression()) return leaf.value;
    return leaf.weight() > 0 ? leaf.weights[k] / leaf.weight() : ensemble_.value_of(leaf, k);
  }

  // Returns where a leaf's values start, or `none` for a split.
  int descend(const Tree& tree, const TreeNode& node, const Path& path) {
    if (node.is_leaf()) {
      for (int k = 0; k < ensemble_.values_each(); ++k)
        means_[k] += path.share * plan_.values.emplace_back(leaf_value(node, k));
      return static_cast<int>(plan_.values.size()) - ensemble_.values_each();
    }
    const bool is_turned = tree[node.left].is_leaf();
    const TreeNode &first = tree[node.left + (is_turned ? 1 : 0)],
                   &second = tree[node.left + (is_turned ? 0 : 1)];
    const double cover = cover_of(first) + cover_of(second);
    const double share = cover > 0 ? cover_of(first) / cover : 0.5;
    if (columns_[node.feature] == shap::none) {
      columns_[node.feature] = static_cast<int>(plan_.features.size());
      plan_.features.push_back(node.feature);
    }
    const Test earlier = tests_[node.feature];
    const auto number = static_cast<int>(plan_.splits.size());
    plan_.splits.push_back({.threshold = node.threshold_in(ensemble_.schema),
                            .share = share,
                            .points = 0,
                            .column = columns_[node.feature],
                            .parent = path.parent,
                            .first_leaf = shap::none,
                            .second_leaf = shap::none,
                            .list = static_cast<int>(plan_.categories.size()),
                            .listed = static_cast<int>(node.listed.size()),
                            .level = path.level,
                            .earlier = earlier.level,
                            .left_side = static_cast<std::int8_t>(is_turned ? -1 : 1),
                            .earlier_side = earlier.side,
                            .listed_left = node.listed_left,
                            .missing_left = node.missing_left});
    plan_.categories.insert(plan_.categories.end(), node.listed.begin(), node.listed.end());
    earlier_shares_.push_back(earlier.share);
    const int features = path.features + (earlier.level == shap::none ? 1 : 0);
    max_features_ = std::max(max_features_, features);
    plan_.levels = std::max(plan_.levels, path.level + 1);

    const auto enter = [&](const TreeNode& child, std::int8_t side, double own) {
      tests_[node.feature] = {path.level, side, earlier.share * own};
      return descend(tree, child, {number, path.level + 1, features, path.share * own});
    };
    const int first_leaf = enter(first, 1, share), second_leaf = enter(second, -1, 1 - share);
    tests_[node.feature] = earlier;
    plan_.splits[number].first_leaf = first_leaf;
    plan_.splits[number].second_leaf = second_leaf;
    return shap::none;
  }

  // The splits that are their path's first on a feature share their points.
  std::int64_t points_for(int count, double z) {
    std::int64_t start = std::ssize(plan_.points);
    if (z == 1) start = first_points_.try_emplace(count, start).first->second;
    if (start < std::ssize(plan_.points)) return start;
    std::vector<GaussPoint>& rule = rules_[count];
    if (rule.empty()) rule = gauss_legendre(count);
    for (const auto& [t, weight] : rule) {
      const double all = t + z * (1 - t);
      plan_.points.push_back({t / all, weight * z / (all * all)});
    }
    return start;
  }

  const TreeEnsemble& ensemble_;
  ShapleyPlan& plan_;
  std::vector<int> columns_;  // for each feature
  std::vector<Test> tests_;   // for each feature
  std::map<int, std::vector<GaussPoint>> rules_;
  std::map<int, std::int64_t> first_points_;
  double max_range_ = 0x1p-900, sum_of_ranges_ = 0x1p-900;
  // These three are about the tree that is being added.
  std::vector<double> means_, earlier_shares_;
  int max_features_ = 0;
};

}  // namespace

ShapleyPlan::ShapleyPlan(const TreeEnsemble& ensemble) {
  const int skipped = first_explained_output(ensemble);
  ShapleyPlanner planner(ensemble, *this);
  bases.resize(ensemble.outputs() - skipped);
  for (std::size_t tree = 0; tree < ensemble.trees.size(); ++tree) {
    int output = ensemble.first_output(tree) - skipped;
    for (const double mean : planner.add(ensemble.trees[tree], output)) bases[output++] += mean;
  }
  for (std::size_t k = 0; k < bases.size() && !ensemble.is_single_tree; ++k)
    bases[k] = ensemble.bases[skipped + k] + bases[k] / ensemble.divisor();
  const double own_unit = planner.unit();
  for (double& value : values) value /= own_unit;
  unit = own_unit / ensemble.divisor();
}

}  // namespace tessera
