// Monotone constraints. A split on a constrained column must have its two values in order. Their
// midpoint then bounds all the values below the one side from above, and all those below the other
// from below, so the whole tree is monotone. A value beyond its bounds is clamped.
//
// A value here is a node's second sum over its weight: a mean, a Newton step or the second class's
// probability, in the units of the sums. A leaf's prediction rises with it.
#pragma once

#include <cmath>

#include "core/rule.hpp"

namespace tessera::kernels::tree {

// The values that a node and all below it may have.
struct [[gnu::may_alias]] ValueBounds {
  double lower = -HUGE_VAL, upper = HUGE_VAL;

  [[nodiscard]] TESSERA_RULE double clamp(double value) const {
    const double raised = value < lower ? lower : value;
    return raised > upper ? upper : raised;
  }
  // What clamping a mean adds to the squared error of rows with that weight.
  [[nodiscard]] TESSERA_RULE double cost(double mean, double weight) const {
    const double excess = mean - clamp(mean);
    return excess * excess * weight;
  }

  // Those of side 0 or 1 of a split with these values. The two sides' bounds stay `gap` from the
  // midpoint.
  [[nodiscard]] TESSERA_RULE ValueBounds of_side(int side, int direction, double left, double right,
                                                 double gap = 0) const {
    if (direction == 0) return *this;
    const double middle = clamp(clamp(left) / 2 + clamp(right) / 2);
    return (side == 0) == (direction > 0) ? ValueBounds{lower, middle - gap}
                                          : ValueBounds{middle + gap, upper};
  }
};

// What the splits of one node on one column must obey.
struct Monotonicity {
  ValueBounds bounds = {};
  int direction = 0;

  [[nodiscard]] TESSERA_RULE bool binds() const {
    return direction != 0 || bounds.lower > -HUGE_VAL || bounds.upper < HUGE_VAL;
  }
  // The clamped values must differ, in the column's direction, by enough to leave room for the
  // gaps.
  [[nodiscard]] TESSERA_RULE bool allows(double left, double right, double gap) const {
    const double rise = bounds.clamp(right) - bounds.clamp(left);
    const double forward = direction != 0 ? rise * direction : rise < 0 ? -rise : rise;
    return forward > 4 * gap;
  }
};

// A model works out its probabilities again from scaled weights, with other roundings. This gap is
// far wider than those, so they cannot change the order of two leaves.
inline constexpr double probability_gap = 0x1p-44;

}  // namespace tessera::kernels::tree
