// A clause's tests of one column, as a user would write them.
#pragma once

#include <fmt/core.h>

#include "core/text.hpp"
#include "datasets/schema.hpp"
#include "ir/bit.hpp"

namespace tessera::tsetlin {

// All that a clause asks of one column, which is often much less than its literals.
class Constraint {
 public:
  explicit Constraint(const datasets::Column& column) : column_(column) {}

  void add(const Bit& bit, bool holds) {
    if (bit.test == Bit::Test::is_missing) {
      (holds ? is_missing_ : is_known_) = true;
    } else if (bit.test == Bit::Test::equals) {
      (holds ? equal_ : unequal_).push_back(column_.spell(bit.value));
    } else if (holds) {
      above_ = std::max(above_, bit.value);
    } else {
      at_most_ = std::min(at_most_, bit.value);
    }
    is_bit_ = is_bit_ || bit.test == Bit::Test::is_set;
  }

  [[nodiscard]] bool is_possible() const {
    const bool needs_value = is_known_ || above_ > -none || !equal_.empty();
    return above_ < at_most_ && equal_.size() < 2 && !(is_missing_ && needs_value);
  }

  // A missing cell fails every test, and so passes its negation.
  [[nodiscard]] std::string text(bool may_be_missing) const {
    const std::string& name = column_.name;
    if (is_missing_) return name + " is missing";
    if (!equal_.empty()) return name + " = " + equal_[0];
    if (above_ > -none && is_bit_) return name + " = 1";
    if (above_ > -none)
      return at_most_ < none ? fmt::format("{} < {} <= {}", column_.spell(above_), name,
                                           column_.spell(at_most_))
                             : fmt::format("{} > {}", name, column_.spell(above_));
    if (at_most_ == none && unequal_.empty()) return name + " is not missing";
    const std::string limit =
        is_bit_                ? name + " = 0"
        : at_most_ < none      ? fmt::format("{} <= {}", name, column_.spell(at_most_))
        : unequal_.size() == 1 ? name + " != " + unequal_[0]
                               : fmt::format("{} not in {{{}}}", name, join(unequal_, ", "));
    return may_be_missing && !is_known_ ? "(" + limit + " or missing)" : limit;
  }

 private:
  static constexpr double none = std::numeric_limits<double>::infinity();

  const datasets::Column& column_;
  double above_ = -none, at_most_ = none;
  std::vector<std::string> equal_, unequal_;
  bool is_bit_ = false, is_missing_ = false, is_known_ = false;
};

}  // namespace tessera::tsetlin
