// Bounds the share of an undecided box that lies in the set, and scores its sides for a split.
#pragma once

#include "kernels/sivia/box_bounds.hpp"
#include "kernels/sivia/cut.hpp"

namespace tessera::kernels {

// Widens the share below a level that the affine bound of MomentRow gives, by what its error can
// move across that level. Along the steepest side, of slope g, an error e moves at most e / 2 g of
// a line. Only lines that meet the slab of the value's own affine bound count. If those are a share
// P of all, then by Cauchy and Schwarz |v| sums over them to at most rms(v) sqrt P, and either sign
// of u to at most rms(u) sqrt(P (1 - P)), for P up to 1/2.
template <class V, int Sides>
TESSERA_RULE Interval<V> widen_by_moments(Interval<V> share, Reals<V> rows, int variables, V surely,
                                          V maybe, V sign, Mask<V> wanted) {
  const V one = splat<V>(1);
  const Reals<V> moments = rows.from(rows_per_value(variables));
  const V offset = vmax(sub_up(rows[Row::centre], moments[MomentRow::centre]),
                        sub_up(moments[MomentRow::centre], rows[Row::centre]));
  const V slab = vmax(rows[Row::remainder], offset);
  const Interval<V> lines =
      Cut<V, Sides - 1>(rows[Row::centre], slab, rows.from(Row::slopes), variables, true)
          .share_below(surely, maybe, sign, wanted);
  const V p = sub_up(lines.hi, lines.lo);
  const V q = vmin(p, splat<V>(0.5));
  const V by_moments =
      fmadd(moments[MomentRow::u], vsqrt(q * (one - q)), moments[MomentRow::v] * vsqrt(p));
  const V by_slab = sub_up(add_up(slab, offset), moments[MomentRow::remainder]) * p;
  V steepest{};
  for (int i = 0; i < variables; ++i) steepest = finite_max(steepest, vabs(rows[Row::slopes + i]));
  // The factor and the speck cover rounding and underflow. A number that is too large to trust, or
  // is none, leaves the share unknown.
  const V error = (by_moments < by_slab ? by_moments : by_slab) + splat<V>(FormatOf<V>::speck);
  const V moved = vmax(error, V{}) / steepest * (splat<V>(0.5) + units<V>(8));
  const Mask<V> known = moved < one && slab < infinity<V>();
  return {known ? vmax(sub_down(share.lo, moved), V{}) : V{},
          known ? vmin(add_up(share.hi, moved), one) : one};
}

// The two ends of a target interval exclude disjoint parts, so their shares add.
template <class V, int N>
TESSERA_RULE Interval<V> lost_by_cut(const BoxBounds<V, N>& box, int output, Mask<V> wanted) {
  const V one = splat<V>(1);
  const Reals<V> rows = box.value(output);
  const TargetInterval<Real<V>> target = box.plan.targets[output];
  const Mask<V> low = wanted && rows[Row::lo] < splat<V>(target.inner_lo);
  const Mask<V> high = wanted && rows[Row::hi] > splat<V>(target.inner_hi);
  // Most boxes meet one end only, so each lane starts with an end that it meets.
  constexpr int sides = N < max_cut_sides ? N : max_cut_sides;
  const bool has_moments = box.plan.shape.has_moments;
  const Reals<V> moments = rows.from(rows_per_value(box.variables));
  const Cut<V, sides> cut(has_moments ? moments[MomentRow::centre] : rows[Row::centre],
                          has_moments ? moments[MomentRow::remainder] : rows[Row::remainder],
                          rows.from(Row::slopes), box.variables);
  Interval<V> lost{};
  for (int turn = 0; turn < 2; ++turn) {
    const Mask<V> due = turn == 0 ? (low || high) : (low && high);
    if (!any(due)) break;
    const Mask<V> below = turn == 0 ? low : Mask<V>{};
    const V surely = below ? splat<V>(target.outer_lo) : splat<V>(target.outer_hi);
    const V maybe = below ? splat<V>(target.inner_lo) : splat<V>(target.inner_hi);
    const V sign = below ? one : -one;
    Interval<V> part = cut.share_below(surely, maybe, sign, due);
    if (has_moments)
      part = widen_by_moments<V, sides>(part, rows, box.variables, surely, maybe, sign, due);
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
