// Constraints joined by `and`, `or` and `all but q of`.
#pragma once

#include <functional>
#include <limits>

#include "ir/formula.hpp"

namespace tessera {

// One end of the values allowed. An end that is absent is infinite.
struct Limit {
  Enclosed value;
  bool strict = false;
  Formula::Id node = -1;  // if it has one: ends with the same node are the same number
};

struct Constraint {
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  int subject = 0;  // a node of the formula, or an output of an enclosure
  Limit lower{{-infinity, -infinity}};
  Limit upper{{infinity, infinity}};
};

// One constraint, or else members of which no more than `spare` fail. With neither, it holds.
struct Condition {
  std::optional<Constraint> constraint = std::nullopt;
  std::vector<Condition> members = {};
  int spare = 0;

  static Condition any_of(std::vector<Condition> members);

  [[nodiscard]] bool always_holds() const {
    return !constraint && static_cast<int>(members.size()) <= spare;
  }
  // It holds where this one is false, but not where that comes of an undefined value.
  [[nodiscard]] Condition negated() const;
  // Drops the members that always hold, and joins an `and` within an `and`, or an `or` within an
  // `or`.
  void simplify();
  void visit(const std::function<void(Condition& leaf, Constraint&)>& look);
};

}  // namespace tessera
