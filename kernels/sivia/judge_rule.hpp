// Decides a box's fate from its bounds: inner, outer, boundary, or split along which side.
#pragma once

#include "kernels/sivia/cut.hpp"
#include "kernels/sivia/pass.hpp"

namespace tessera::kernels {

template <class V>
struct Verdict {
  Bits<V> fate;
  Bits<V> side;  // -1 if no side may be halved
  Bits<V> depth;
  Interval<V> share;  // of a boundary box that lies in the set
};

template <class V>
TESSERA_RULE Bits<V> fate_code(Fate fate) {
  return splat_bits<V>(static_cast<int>(fate));
}

// Within one window the two ends exclude disjoint parts, so their shares add. Across windows,
// Frechet's bounds hold: at most all the excluded parts are lost, and at least the largest.
template <class V>
TESSERA_RULE Interval<V> share_in_set(const Judge<Real<V>>& judge, Reals<V> bounds,
                                      Mask<V> wanted) {
  const V one = splat<V>(1);
  const int variables = judge.shape.variables;
  Interval<V> lost{};
  for (int output = 0; output < judge.shape.outputs; ++output) {
    const Reals<V> value = bounds.from(output * rows_per_value(variables));
    const Window<Real<V>> window = judge.windows[output];
    const Mask<V> low = wanted && value[Row::lo] < splat<V>(window.inner_lo);
    const Mask<V> high = wanted && value[Row::hi] > splat<V>(window.inner_hi);
    lost.hi = value[Row::partial] != V{} ? one : lost.hi;
    if (!any(low || high)) continue;

    // Most boxes meet one end only, so each lane starts with an end that it meets.
    const Cut<V> cut(value, variables);
    Interval<V> excluded{};
    for (int turn = 0; turn < 2; ++turn) {
      const Mask<V> due = turn == 0 ? (low || high) : (low && high);
      if (!any(due)) break;
      const Mask<V> below = turn == 0 ? low : Mask<V>{};
      const Interval<V> part = cut.share_below(
          below ? splat<V>(window.outer_lo) : splat<V>(window.outer_hi),
          below ? splat<V>(window.inner_lo) : splat<V>(window.inner_hi), below ? one : -one, due);
      excluded = select(
          due, Interval<V>{add_down(excluded.lo, part.lo), add_up(excluded.hi, part.hi)}, excluded);
    }
    lost = {vmax(lost.lo, excluded.lo), add_up(lost.hi, excluded.hi)};
  }
  return {vmax(sub_down(one, lost.hi), V{}), vmax(sub_up(one, lost.lo), V{})};
}

// The side with the most halvings left, or the one that brings the most slack. So that every side
// shrinks in the end, none gets more than 8 halvings ahead of another.
template <class V>
TESSERA_RULE Bits<V> choose_side(const Judge<Real<V>>& judge, Codes<V> cells, Reals<V> bounds,
                                 V most_room, Mask<V> several) {
  // Where two windows meet in a box the slopes matter too, as Frechet's bounds are not sharp.
  const V slope_weight = several ? splat<V>(0.25) : splat<V>(0x1p-10);
  Bits<V> side = splat_bits<V>(-1);
  V best = splat<V>(-1);
  for (int i = 0; i < judge.shape.variables; ++i) {
    const V room = unit_radius<V>(cells[i]) * splat<V>(judge.fineness[i]);
    V score = room;
    if (judge.follows_effects) {
      score = fmadd(room, splat<V>(FormatOf<V>::speck), bounds[judge.shape.effects_row() + i]);
      for (int output = 0; output < judge.shape.outputs; ++output) {
        const V slope = bounds[output * rows_per_value(judge.shape.variables) + Row::slopes + i];
        score = fmadd(vabs(slope), slope_weight, score);
      }
    }
    const Mask<V> better =
        room > splat<V>(1) && room * splat<V>(128) >= most_room && (score > best || side < 0);
    side = better ? splat_bits<V>(i) : side;
    best = better ? score : best;
  }
  return side;
}

template <class V>
TESSERA_RULE Verdict<V> judge_box(const Judge<Real<V>>& judge, Codes<V> cells, Reals<V> bounds) {
  using F = FormatOf<V>;
  const V one = splat<V>(1);
  Mask<V> outer{};
  Bits<V> unproved{};
  for (int output = 0; output < judge.shape.outputs; ++output) {
    const Reals<V> value = bounds.from(output * rows_per_value(judge.shape.variables));
    const Window<Real<V>> window = judge.windows[output];
    const Interval<V> range{value[Row::lo], value[Row::hi]};
    outer = outer || is_empty(range) || range.hi < splat<V>(window.outer_lo) ||
            range.lo > splat<V>(window.outer_hi);
    const Mask<V> proved = range.lo >= splat<V>(window.inner_lo) &&
                           range.hi <= splat<V>(window.inner_hi) && value[Row::partial] == V{};
    unproved = proved ? unproved : unproved + 1;
  }

  Verdict<V> verdict{outer ? fate_code<V>(Fate::outer) : fate_code<V>(Fate::inner),
                     splat_bits<V>(-1),
                     Bits<V>{},
                     {V{}, one}};
  V most_room{};
  for (int i = 0; i < judge.shape.variables; ++i) {
    const V radius = unit_radius<V>(cells[i]);
    verdict.depth += F::bias - (bits_of(radius) >> F::mantissa);
    most_room = finite_max(most_room, radius * splat<V>(judge.fineness[i]));
  }
  const Mask<V> undecided = !outer && unproved != 0;
  if (!any(undecided)) return verdict;

  verdict.side = choose_side<V>(judge, cells, bounds, most_room, unproved > 1);
  verdict.side = verdict.depth < deepest_box ? verdict.side : splat_bits<V>(-1);
  Mask<V> split = undecided && verdict.side >= 0 && verdict.depth < judge.pass.depth;
  const bool by_gap = judge.pass.level != Pass::any_level;
  const Mask<V> measured = by_gap ? undecided : (undecided && !split);
  if (judge.cuts && any(measured)) verdict.share = share_in_set<V>(judge, bounds, measured);
  if (by_gap) {
    // A float's bits are a piecewise linear logarithm.
    const V doubt = vmax(verdict.share.hi - verdict.share.lo, splat<V>(0x1p-32));
    const Bits<V> level =
        verdict.depth * levels_per_bit + ((bits_of(one) - bits_of(doubt)) >> (F::mantissa - 4));
    static_assert(levels_per_bit == 1 << 4);
    split = split && level < judge.pass.level;
  }
  verdict.fate =
      split ? fate_code<V>(Fate::split) : (undecided ? fate_code<V>(Fate::boundary) : verdict.fate);
  return verdict;
}

// A share in units of 2^-32, rounded outward. Scaling by a power of two is exact.
template <class T>
TESSERA_RULE std::uint64_t share_units_down(T share) {
  return static_cast<std::int64_t>(share * T(0x1p32));
}

template <class T>
TESSERA_RULE std::uint64_t share_units_up(T share) {
  const auto whole = static_cast<std::int64_t>(share * T(0x1p32));
  return whole + (static_cast<T>(whole) < share * T(0x1p32) ? 1 : 0);
}

template <class T>
TESSERA_RULE std::uint64_t hash_leaf(Codes<T> cell, int variables, int fate) {
  std::uint64_t hash = fate + 1;
  for (int i = 0; i < variables; ++i) {
    hash = (hash ^ widen_code<T>(cell[i])) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 32U;
  }
  return hash;
}

}  // namespace tessera::kernels
