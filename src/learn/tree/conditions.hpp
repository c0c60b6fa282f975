// The words and numbers of a tree's rules.
#pragma once

#include <set>

#include "ir/tree_ensemble.hpp"

namespace tessera::tree {

// Rules show so many significant digits. Rounding never goes into a number's integer part, and only
// a number that is extremely large or small has an exponent.
inline constexpr int rule_digits = 6;
std::string value_text(double value, int digits = rule_digits);
// The first rounding of `value`, from `rule_digits` digits on, that is at least `lower` and below
// `upper`; or else `value` itself.
double shortest_between(double value, double lower, double upper);

// What the splits on a path ask of one column.
class ColumnCondition {
 public:
  // `categories` are all that the column has, in order, or else are empty. They outlast this.
  ColumnCondition(const datasets::Column& column, std::span<const double> categories)
      : column_(column), categories_(categories) {}

  // `threshold` is shown in place of the node's own.
  void add(const TreeNode& node, double threshold, bool left);
  [[nodiscard]] std::string text(bool had_missing) const;

 private:
  static constexpr double none = std::numeric_limits<double>::infinity();

  // The categories that are allowed, or else those that are not.
  struct Listing {
    bool are_allowed;
    std::vector<double> values;
  };
  [[nodiscard]] Listing shortest_listing() const;
  [[nodiscard]] std::string range_text() const;

  const datasets::Column& column_;
  std::span<const double> categories_;
  double above_ = -none, at_most_ = none;
  std::vector<double> among_;
  std::set<double> unequal_;
  bool is_among_ = false;
  bool allows_missing_ = true;
};

}  // namespace tessera::tree
