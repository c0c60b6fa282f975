// Contracts a box to the part in which the condition may still hold.
#pragma once

#include "kernels/sivia/box_bounds.hpp"

namespace tessera::kernels {

// If the affine bound can reach into the target interval by at most `depth`, a side with the slope
// s is confined to depth / |s| from one of its ends.
template <class V, int N>
TESSERA_RULE void contract_by_affine(const BoxBounds<V, N>& box, Reals<V> rows,
                                     const TargetInterval<Real<V>>& target, Mask<V> open,
                                     Interval<V> (&sides)[N]) {
  const V one = splat<V>(1);
  const V largest = splat<V>(FormatOf<V>::largest);
  V reach = rows[Row::remainder];
  box.each_side([&](int i) { reach = add_up(reach, vabs(rows[Row::slopes + i])); });
  for (int end = 0; end < 2; ++end) {
    const Real<V> limit = end == 0 ? target.outer_hi : -target.outer_lo;
    if (limit == FormatOf<V>::infinity) continue;
    // A target interval's end may be one number short of its true level.
    const V sign = end == 0 ? one : -one;
    const V level = next_up(vmin(splat<V>(limit), largest));
    const V depth = add_up(sub_up(level, sign * rows[Row::centre]), reach);
    box.each_side([&](int i) {
      const V slope = sign * rows[Row::slopes + i];
      const Mask<V> confined = open && depth < vabs(slope) + vabs(slope);
      if (!any(confined)) return;
      const V t = sub_up(div_up(depth, vabs(slope)), one);
      sides[i].hi = confined && slope > V{} ? vmin(t, sides[i].hi) : sides[i].hi;
      sides[i].lo = confined && slope < V{} ? vmax(-t, sides[i].lo) : sides[i].lo;
    });
  }
}

// Confines t on each side, by the enclosure's own contraction and by each affine bound. Returns
// where nothing is left.
template <class V, int N>
TESSERA_RULE Mask<V> contract(const BoxBounds<V, N>& box, Bits<V> held, Mask<V> wanted,
                              Interval<V> (&sides)[N]) {
  Mask<V> nothing{};
  if (box.plan.shape.contracts) {
    const Reals<V> rows = box.bounds.from(box.plan.shape.contraction_row());
    const Mask<V> done = rows[ContractionRow::done] > V{};
    nothing = rows[ContractionRow::done] < V{};
    box.each_side([&](int i) {
      if (!any(done)) return;
      const Interval<V> t{rows[ContractionRow::sides + 2 * i],
                          rows[ContractionRow::sides + 2 * i + 1]};
      sides[i] = select(done, intersect(t, sides[i]), sides[i]);
    });
  }
  for (int output = 0; output < box.plan.required; ++output) {
    const Mask<V> open = wanted && (held & held_bit(output)) == 0;
    if (any(open))
      contract_by_affine(box, box.value(output), box.plan.targets[output], open, sides);
  }
  box.each_side([&](int i) { nothing = nothing || is_empty(sides[i]); });
  return nothing;
}

}  // namespace tessera::kernels
