#include "learn/tree/conditions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/text.hpp"

namespace tessera::tree {
namespace {

constexpr double smallest_plain = 1e-9, largest_plain = 1e15;  // without an exponent

double rounded_to_digits(double value, int digits) {
  if (!std::isfinite(value)) return value;
  const double size = std::abs(value);
  if (size >= std::pow(10, digits) && size < largest_plain) return std::rint(value);
  return parse_real(fmt::format("{:.{}e}", value, digits - 1)).value_or(value);
}

// It reads back as the same double.
std::string exact_text(double value) {
  const double size = std::abs(value);
  if (!(size >= smallest_plain && size < largest_plain)) return fmt::format("{}", value + 0.0);
  std::array<char, 32> text{};
  return {text.begin(),
          std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed).ptr};
}

}  // namespace

std::string value_text(double value, int digits) {
  return exact_text(rounded_to_digits(value, digits));
}

double shortest_between(double value, double lower, double upper) {
  for (int digits = rule_digits; digits < std::numeric_limits<double>::max_digits10; ++digits) {
    if (const double rounded = rounded_to_digits(value, digits);
        rounded >= lower && rounded < upper)
      return rounded;
  }
  return value;
}

void ColumnCondition::add(const TreeNode& node, double threshold, bool left) {
  allows_missing_ = allows_missing_ && node.missing_left == left;
  if (column_.kind == datasets::Column::Kind::number) {
    const double shown = column_.calendar == Calendar::none ? threshold : node.threshold;
    (left ? at_most_ : above_) = left ? std::min(at_most_, shown) : std::max(above_, shown);
  } else if (node.listed_left != left) {
    unequal_.insert(node.listed.begin(), node.listed.end());
  } else {
    // What is not listed is ruled out.
    for (const double value : among_) {
      if (!std::ranges::binary_search(node.listed, value)) unequal_.insert(value);
    }
    if (!std::exchange(is_among_, true)) among_ = node.listed;
  }
}

// Of two lists that are equally long, it takes that of the categories that are allowed.
ColumnCondition::Listing ColumnCondition::shortest_listing() const {
  Listing own{is_among_, {}};
  if (is_among_) {
    std::ranges::set_difference(among_, unequal_, std::back_inserter(own.values));
  } else {
    own.values.assign(unequal_.begin(), unequal_.end());
  }
  if (categories_.empty() || categories_.size() + (is_among_ ? 1 : 0) > 2 * own.values.size())
    return own;
  Listing other{!is_among_, {}};
  std::ranges::set_difference(categories_, own.values, std::back_inserter(other.values));
  // An empty list says only whether the cell is missing.
  return other.values.empty() && other.are_allowed != allows_missing_ ? own : other;
}

std::string ColumnCondition::range_text() const {
  const auto spell = [&](double value) {
    return column_.calendar == Calendar::none ? exact_text(value) : column_.spell(value);
  };
  if (above_ == -none) return fmt::format("{} <= {}", column_.name, spell(at_most_));
  if (at_most_ == none) return fmt::format("{} > {}", column_.name, spell(above_));
  return fmt::format("{} < {} <= {}", spell(above_), column_.name, spell(at_most_));
}

std::string ColumnCondition::text(bool had_missing) const {
  const std::string& name = column_.name;
  const Listing listing = shortest_listing();
  std::vector<std::string> values;
  values.reserve(listing.values.size());
  for (const double value : listing.values) values.push_back(column_.spell(value));
  if (above_ == none || (listing.are_allowed && values.empty())) return name + " is missing";
  if (above_ == -none && at_most_ == none && values.empty()) return name + " is not missing";
  const std::string limit =
      values.empty() ? range_text()
      : values.size() == 1
          ? fmt::format("{} {} {}", name, listing.are_allowed ? "=" : "!=", values[0])
          : fmt::format("{} {} {{{}}}", name, listing.are_allowed ? "in" : "not in",
                        join(values, ", "));
  return had_missing && allows_missing_ ? "(" + limit + " or missing)" : limit;
}

}  // namespace tessera::tree
