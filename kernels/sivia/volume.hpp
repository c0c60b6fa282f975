// Bounds the share of an undecided box that lies in the set, and scores its sides for a split.
#pragma once

#include "kernels/sivia/box_bounds.hpp"
#include "kernels/sivia/cut.hpp"

namespace tessera::kernels {

// The two ends of a target interval exclude disjoint parts, so their shares add.
template <class V, int N>
TESSERA_RULE Interval<V> lost_by_cut(const BoxBounds<V, N>& box, int output, Mask<V> wanted) {
  const V one = splat<V>(1);
  const Reals<V> rows = box.value(output);
  const TargetInterval<Real<V>> target = box.plan.targets[output];
  const Mask<V> low = wanted && rows[Row::lo] < splat<V>(target.inner_lo);
  const Mask<V> high = wanted && rows[Row::hi] > splat<V>(target.inner_hi);
  // Most boxes meet one end only, so each lane starts with an end that it meets.
  const Cut<V, (N < max_cut_sides ? N : max_cut_sides)> cut(rows, box.variables);
  Interval<V> lost{};
  for (int turn = 0; turn < 2; ++turn) {
    const Mask<V> due = turn == 0 ? (low || high) : (low && high);
    if (!any(due)) break;
    const Mask<V> below = turn == 0 ? low : Mask<V>{};
    const Interval<V> part = cut.share_below(
        below ? splat<V>(target.outer_lo) : splat<V>(target.outer_hi),
        below ? splat<V>(target.inner_lo) : splat<V>(target.inner_hi), below ? one : -one, due);
    lost = select(due, Interval<V>{add_down(lost.lo, part.lo), add_up(lost.hi, part.hi)}, lost);
  }
  return {lost.lo, rows[Row::partial] != V{} ? one : vmin(lost.hi, one)};
}

// A box's uncertainty is partly each target interval's own, which comes of its remainder, and
// partly that of not knowing how the target intervals overlap. The first falls with the effects,
// and the second with the slopes, as the affine bounds come to lie in different boxes.
template <class V, int N>
struct SplitScores {
  V own[N], overlap[N];
  V largest_own, overlap_total;
};

template <class V, int N>
TESSERA_RULE void add_split_scores(const BoxBounds<V, N>& box, int output, Interval<V> lost,
                                   Mask<V> wanted, SplitScores<V, N>& scores) {
  const Reals<V> slopes = box.value(output).from(Row::slopes);
  const V speck = splat<V>(FormatOf<V>::speck);
  const auto effect = [&](int i) {
    return fmadd(vabs(slopes[i]), splat<V>(0x1p-10), slopes[box.variables + i]);
  };
  V effects = speck;
  // A slope that the remainder dwarfs decides nothing.
  V rise = box.value(output)[Row::remainder] + speck;
  box.each_side([&](int i) {
    effects += effect(i);
    rise += vabs(slopes[i]);
  });
  wanted = wanted && effects < infinity<V>();
  const V uncertainty = (lost.hi - lost.lo) + splat<V>(0x1p-40);
  // No affine bound separates the points where a value is undefined from the others.
  const V crossing =
      box.value(output)[Row::partial] != V{} ? V{} : vmin(lost.hi, splat<V>(1) - lost.lo);
  const V by_effect = uncertainty / effects;
  const V by_slope = crossing / rise;
  box.each_side([&](int i) {
    scores.own[i] += wanted ? by_effect * effect(i) : V{};
    scores.overlap[i] += wanted ? by_slope * vabs(slopes[i]) : V{};
  });
  scores.largest_own = wanted ? vmax(scores.largest_own, uncertainty) : scores.largest_own;
  scores.overlap_total += wanted ? crossing : V{};
}

template <class V, int N>
TESSERA_RULE Interval<V> share_in_set(const BoxBounds<V, N>& box, const RangeStatus<V>& ranges,
                                      Mask<V> wanted, SplitScores<V, N>& scores) {
  typename Logic<V>::Stack stack;
  Logic<V> logic(box.plan.gates, stack);
  for (int output = 0; output < box.plan.shape.outputs; ++output) {
    Interval<V> lost = box.lost_by_range(output, ranges.held);
    const Mask<V> due = wanted && lost.lo < lost.hi && (ranges.idle & held_bit(output)) == 0;
    if (any(due)) {
      lost = select(due, lost_by_cut(box, output, due), lost);
      if (box.plan.follows_effects) add_split_scores(box, output, lost, due, scores);
    }
    logic.add(box.plan.targets[output], lost);
  }
  const V one = splat<V>(1);
  return {vmax(sub_down(one, logic.lost.hi), V{}), vmax(sub_up(one, logic.lost.lo), V{})};
}

}  // namespace tessera::kernels
