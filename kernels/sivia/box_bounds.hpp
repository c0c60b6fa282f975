// The bounds of one box, and what their ranges alone say of the problem's condition.
#pragma once

#include "kernels/sivia/gates.hpp"

namespace tessera::kernels {

template <class V>
struct Decision {
  Bits<V> status;
  Bits<V> side;  // -1 if no side may be halved
  Bits<V> depth, level;
  Interval<V> share;  // the fraction of a boundary box that lies in the set
  Bits<V> held;       // the constraints known to hold, which its children inherit
  // A box that is to be split has one child only if halves are peeled off it.
  Bits<V> peel_count;
  Bits<V> peels;  // see Peel
};

// `lost` encloses the share of the box on which the condition fails.
template <class V>
struct RangeStatus {
  Interval<V> lost;
  Bits<V> held, idle;
};

// The same for one value that lies in this range.
template <class V>
TESSERA_RULE Interval<V> lost_within(Interval<V> range, V partial, TargetInterval<Real<V>> target) {
  const Mask<V> refuted = is_empty(range) || range.hi < splat<V>(target.outer_lo) ||
                          range.lo > splat<V>(target.outer_hi);
  const Mask<V> proved = range.lo >= splat<V>(target.inner_lo) &&
                         range.hi <= splat<V>(target.inner_hi) && partial == V{};
  return {refuted ? splat<V>(1) : V{}, refuted || !proved ? splat<V>(1) : V{}};
}

// N is the number of variables or one more, or else max_variables.
template <class V, int N>
struct BoxBounds {
  using T = Real<V>;

  // With few variables, what is kept for each stays in registers.
  template <class Visit>
  TESSERA_RULE void each_side(const Visit& visit) const {
    if constexpr (N < max_variables) {
      TESSERA_UNROLL
      for (int i = 0; i < N; ++i) {
        if (i + 1 < N || i < variables) visit(i);
      }
    } else {
      for (int i = 0; i < variables; ++i) visit(i);
    }
  }

  [[nodiscard]] TESSERA_RULE Reals<V> value(int output) const {
    return bounds.from(output * rows_per_value(variables));
  }

  [[nodiscard]] TESSERA_RULE Interval<V> lost_by_range(int output, Bits<V> held) const {
    const Mask<V> open = (held & held_bit(output)) == 0;
    if (!any(open)) return point(V{});
    const Reals<V> rows = value(output);
    return select(
        open,
        lost_within<V>({rows[Row::lo], rows[Row::hi]}, rows[Row::partial], plan.targets[output]),
        point(V{}));
  }

  [[nodiscard]] TESSERA_RULE RangeStatus<V> read_ranges(Bits<V> held) const {
    typename Logic<V>::Stack stack;
    Logic<V> logic(plan.gates, stack);
    for (int output = 0; output < plan.shape.outputs; ++output) {
      const Interval<V> lost = lost_by_range(output, held);
      if (output < shared_bit) held |= lost.hi > V{} ? Bits<V>{} : splat_bits<V>(held_bit(output));
      logic.add(plan.targets[output], lost);
    }
    return {logic.lost, held | logic.held, logic.idle};  // NOLINT(*StackAddressEscape)
  }

  const ClassifierPlan<T>& plan;
  Codes<V> cells;
  Reals<V> bounds;
  int variables = plan.shape.variables;
};

}  // namespace tessera::kernels
