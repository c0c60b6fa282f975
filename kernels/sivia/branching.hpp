// Chooses whether and how to branch: the side to halve, or the halves to peel off.
#pragma once

#include "kernels/sivia/volume.hpp"

namespace tessera::kernels {

// Finds the share, and the side with the highest split score, or else with the most halvings left.
// Returns where the box is to be split.
template <class V, int N>
TESSERA_RULE Mask<V> choose_split(const BoxBounds<V, N>& box, const RangeStatus<V>& ranges,
                                  Mask<V> undecided, const V (&room)[N],
                                  const Interval<V> (&sides)[N], Decision<V>& decision) {
  using F = FormatOf<V>;
  const V one = splat<V>(1);
  Mask<V> open{};
  box.each_side([&](int i) { open = open || room[i] > one; });
  open = open && decision.depth < deepest_box;
  Mask<V> split = undecided && open && decision.depth < box.plan.pass.depth;
  const bool by_gap = box.plan.goes_by_gap;
  decision.level = decision.depth * levels_per_bit;
  if (!by_gap) split = split && decision.level < box.plan.pass.level;
  const Mask<V> measured = by_gap || box.plan.follows_effects ? undecided : (undecided && !split);
  SplitScores<V, N> scores{};
  if (box.plan.cuts && any(measured)) decision.share = share_in_set(box, ranges, measured, scores);
  V left = one;
  box.each_side(
      [&](int i) { left = mul_up(left, mul_up(sub_up(sides[i].hi, sides[i].lo), splat<V>(0.5))); });
  decision.share.hi = vmin(decision.share.hi, left);

  const V uncertainty = vmax(decision.share.hi - decision.share.lo, splat<V>(0x1p-32));
  // The slopes always count for something, as halving across an affine bound may decide one half.
  const V weight = fmadd(uncertainty, splat<V>(0.5), vmax(uncertainty - scores.largest_own, V{})) /
                   (scores.overlap_total + splat<V>(F::speck));
  Mask<V> has_scores{};
  box.each_side([&](int i) { has_scores = has_scores || scores.own[i] > V{}; });
  V best = splat<V>(-1);
  box.each_side([&](int i) {
    V score = room[i];
    if (box.plan.follows_effects)
      score = fmadd(score, splat<V>(0x1p-100), fmadd(weight, scores.overlap[i], scores.own[i]));
    // A side whose split score is 0 is not worth halving, unless all scores are 0.
    const Mask<V> matters = !has_scores || scores.own[i] > V{};
    const Mask<V> better = open && matters && room[i] > one && (score > best || decision.side < 0);
    decision.side = better ? splat_bits<V>(i) : decision.side;
    best = better ? score : best;
  });
  split = split && decision.side >= 0;
  if (!by_gap) return split;
  // A float's bits are a piecewise linear logarithm.
  const bool weighs = box.plan.shape.weighs;
  // A box without volume still gets its turn, as if it were 2^-20 of a regular one.
  const Bits<V> floor_bits =
      decision.depth + 20 < F::bias ? decision.depth + 20 : splat_bits<V>(F::bias - 1);
  const V least =
      box.plan.shape.is_probability ? splat<V>(F::smallest_normal) : power_of_two<V>(-floor_bits);
  const V size =
      weighs ? uncertainty * vmax(box.bounds[box.plan.shape.weight_row() + 1], least) : uncertainty;
  decision.level = decision.depth * (weighs ? 0 : levels_per_bit) +
                   ((bits_of(one) - bits_of(size)) >> (F::mantissa - 4));
  static_assert(levels_per_bit == 1 << 4);
  return split && decision.level < box.plan.pass.level;
}

template <class V, int N>
TESSERA_RULE void peel(const BoxBounds<V, N>& box, Mask<V> split, const V (&room)[N],
                       const Interval<V> (&sides)[N], Decision<V>& decision) {
  const V one = splat<V>(1);
  // A region is split by some later pass, which takes only as many peels as its depth allows.
  const int deepest = box.plan.pass.keeps_regions ? deepest_box : box.plan.pass.depth;
  box.each_side([&](int i) {
    Interval<V> t = sides[i];
    for (V left = room[i];; left *= splat<V>(0.5)) {
      const Mask<V> keeps_lower = t.hi < V{};
      const Mask<V> peels = split && (keeps_lower || t.lo > V{}) && left > one &&
                            decision.peel_count < max_peels &&
                            decision.depth + decision.peel_count < deepest;
      if (!any(peels)) break;
      const Bits<V> code =
          splat_bits<V>(i) + (keeps_lower ? splat_bits<V>(Peel::upper) : Bits<V>{});
      decision.peels |= peels ? code << (decision.peel_count * Peel::bits) : Bits<V>{};
      decision.peel_count = peels ? decision.peel_count + 1 : decision.peel_count;
      const V shift = keeps_lower ? one : -one;
      t = select(peels, Interval<V>{add_down(t.lo + t.lo, shift), add_up(t.hi + t.hi, shift)}, t);
    }
  });
}

}  // namespace tessera::kernels
