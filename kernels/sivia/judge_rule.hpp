// Decides a box's fate from its bounds: inner, outer or boundary; or else which halves to peel off,
// or along which side to split it.
#pragma once

#include "kernels/sivia/cut.hpp"
#include "kernels/sivia/gates.hpp"

namespace tessera::kernels {

template <class V>
struct Verdict {
  Bits<V> fate;
  Bits<V> side;  // -1 if no side may be halved
  Bits<V> depth;
  Interval<V> share;  // of a boundary box that lies in the set
  Bits<V> held;       // for its children
  // A box that is to be split has one child only if halves are peeled off it.
  Bits<V> peel_count;
  Bits<V> peels;  // see Peel
};

// N is the number of variables or one more, or else max_variables.
template <class V, int N>
class Trial {
 public:
  using T = Real<V>;

  TESSERA_RULE Trial(const Judge<T>& judge, Codes<V> cells, Reals<V> bounds)
      : judge_(judge), cells_(cells), bounds_(bounds), variables_(judge.shape.variables) {}

  TESSERA_RULE Verdict<V> run(Bits<V> held) const {
    const V one = splat<V>(1);
    const Standing standing = read_ranges(held);
    Mask<V> outer = standing.lost.lo >= one || (held & known_outer) != 0;
    Verdict<V> verdict{
        fate_code(Fate::inner), splat_bits<V>(-1), {}, {V{}, one}, standing.held, {}, {}};
    V room[N] = {};  // 2 to the halvings that each side has left
    each_side([&](int i) {
      const V radius = unit_radius<V>(cells_[i]);
      verdict.depth += FormatOf<V>::bias - (bits_of(radius) >> FormatOf<V>::mantissa);
      room[i] = radius * splat<V>(judge_.fineness[i]);
    });
    Mask<V> undecided = !outer && standing.lost.hi > V{};
    if (any(undecided)) {
      Interval<V> sides[N];
      for (Interval<V>& side : sides) side = {-one, one};
      if (judge_.narrows) outer = outer || (undecided && narrow(standing.held, undecided, sides));
      undecided = undecided && !outer;
      const Mask<V> split = weigh(standing, undecided, room, sides, verdict);
      if (judge_.narrows && any(split)) peel(split, room, sides, verdict);
      if (judge_.pass.takes_shares) undecided = undecided && !(verdict.share.lo > V{});
      verdict.fate =
          split ? fate_code(Fate::split) : (undecided ? fate_code(Fate::boundary) : verdict.fate);
    }
    verdict.fate = outer ? fate_code(Fate::outer) : verdict.fate;
    return verdict;
  }

 private:
  struct Standing {
    Interval<V> lost;
    Bits<V> held, idle;
  };

  TESSERA_RULE static Bits<V> fate_code(Fate fate) { return splat_bits<V>(static_cast<int>(fate)); }

  // With few variables, what is kept for each stays in registers.
  template <class Visit>
  TESSERA_RULE void each_side(const Visit& visit) const {
    if constexpr (N < max_variables) {
      TESSERA_UNROLL
      for (int i = 0; i < N; ++i) {
        if (i + 1 < N || i < variables_) visit(i);
      }
    } else {
      for (int i = 0; i < variables_; ++i) visit(i);
    }
  }

  [[nodiscard]] TESSERA_RULE Reals<V> value(int output) const {
    return bounds_.from(output * rows_per_value(variables_));
  }

  [[nodiscard]] TESSERA_RULE Interval<V> lost_by_range(int output, Bits<V> held) const {
    const Mask<V> open = (held & held_bit(output)) == 0;
    if (!any(open)) return point(V{});
    const Reals<V> rows = value(output);
    const Window<T> window = judge_.windows[output];
    const Interval<V> range{rows[Row::lo], rows[Row::hi]};
    const Mask<V> refuted = is_empty(range) || range.hi < splat<V>(window.outer_lo) ||
                            range.lo > splat<V>(window.outer_hi);
    const Mask<V> proved = range.lo >= splat<V>(window.inner_lo) &&
                           range.hi <= splat<V>(window.inner_hi) && rows[Row::partial] == V{};
    return {open && refuted ? splat<V>(1) : V{}, open && (refuted || !proved) ? splat<V>(1) : V{}};
  }

  [[nodiscard]] TESSERA_RULE Standing read_ranges(Bits<V> held) const {
    typename Logic<V>::Stack stack;
    Logic<V> logic(judge_.gates, stack);
    for (int output = 0; output < judge_.shape.outputs; ++output) {
      const Interval<V> lost = lost_by_range(output, held);
      if (output < shared_bit) held |= lost.hi > V{} ? Bits<V>{} : splat_bits<V>(held_bit(output));
      logic.add(judge_.windows[output], lost);
    }
    return {logic.lost, held | logic.held, logic.idle};
  }

  // Confines t on each side, by the enclosure's own narrowing and by each plane. Returns where
  // nothing is left.
  TESSERA_RULE Mask<V> narrow(Bits<V> held, Mask<V> wanted, Interval<V> (&sides)[N]) const {
    Mask<V> nothing{};
    if (judge_.shape.narrows) {
      const Reals<V> rows = bounds_.from(judge_.shape.narrow_row());
      const Mask<V> done = rows[NarrowRow::done] > V{};
      nothing = rows[NarrowRow::done] < V{};
      each_side([&](int i) {
        if (!any(done)) return;
        const Interval<V> t{rows[NarrowRow::sides + 2 * i], rows[NarrowRow::sides + 2 * i + 1]};
        sides[i] = select(done, intersect(t, sides[i]), sides[i]);
      });
    }
    for (int output = 0; output < judge_.required; ++output) {
      const Mask<V> open = wanted && (held & held_bit(output)) == 0;
      if (any(open)) narrow_by_plane(value(output), judge_.windows[output], open, sides);
    }
    each_side([&](int i) { nothing = nothing || is_empty(sides[i]); });
    return nothing;
  }

  // If the plane can reach into the window by at most `depth`, a side with the slope s is confined
  // to depth / |s| from one of its ends.
  TESSERA_RULE void narrow_by_plane(Reals<V> rows, const Window<T>& window, Mask<V> open,
                                    Interval<V> (&sides)[N]) const {
    const V one = splat<V>(1);
    const V largest = splat<V>(FormatOf<V>::largest);
    V reach = rows[Row::slack];
    each_side([&](int i) { reach = add_up(reach, vabs(rows[Row::slopes + i])); });
    for (int end = 0; end < 2; ++end) {
      const T limit = end == 0 ? window.outer_hi : -window.outer_lo;
      if (limit == FormatOf<V>::infinity) continue;
      // A window's end may be one number short of its true level.
      const V sign = end == 0 ? one : -one;
      const V level = next_up(vmin(splat<V>(limit), largest));
      const V depth = add_up(sub_up(level, sign * rows[Row::centre]), reach);
      each_side([&](int i) {
        const V slope = sign * rows[Row::slopes + i];
        const Mask<V> confined = open && depth < vabs(slope) + vabs(slope);
        if (!any(confined)) return;
        const V t = sub_up(div_up(depth, vabs(slope)), one);
        sides[i].hi = confined && slope > V{} ? vmin(t, sides[i].hi) : sides[i].hi;
        sides[i].lo = confined && slope < V{} ? vmax(-t, sides[i].lo) : sides[i].lo;
      });
    }
  }

  // The two ends of a window exclude disjoint parts, so their shares add.
  [[nodiscard]] TESSERA_RULE Interval<V> lost_by_cut(int output, Mask<V> wanted) const {
    const V one = splat<V>(1);
    const Reals<V> rows = value(output);
    const Window<T> window = judge_.windows[output];
    const Mask<V> low = wanted && rows[Row::lo] < splat<V>(window.inner_lo);
    const Mask<V> high = wanted && rows[Row::hi] > splat<V>(window.inner_hi);
    // Most boxes meet one end only, so each lane starts with an end that it meets.
    const Cut<V, (N < most_cut_sides ? N : most_cut_sides)> cut(rows, variables_);
    Interval<V> lost{};
    for (int turn = 0; turn < 2; ++turn) {
      const Mask<V> due = turn == 0 ? (low || high) : (low && high);
      if (!any(due)) break;
      const Mask<V> below = turn == 0 ? low : Mask<V>{};
      const Interval<V> part = cut.share_below(
          below ? splat<V>(window.outer_lo) : splat<V>(window.outer_hi),
          below ? splat<V>(window.inner_lo) : splat<V>(window.inner_hi), below ? one : -one, due);
      lost = select(due, Interval<V>{add_down(lost.lo, part.lo), add_up(lost.hi, part.hi)}, lost);
    }
    return {lost.lo, rows[Row::partial] != V{} ? one : vmin(lost.hi, one)};
  }

  // A box's doubt is partly each window's own, which comes of its slack, and partly that of not
  // knowing how the windows overlap. The first falls with the effects, and the second with the
  // slopes, as the planes come to lie in different boxes.
  struct Blame {
    V own[N], overlap[N];
    V largest_own, overlap_total;
  };

  TESSERA_RULE void assign_blame(int output, Interval<V> lost, Mask<V> wanted, Blame& blame) const {
    const Reals<V> slopes = value(output).from(Row::slopes);
    const V speck = splat<V>(FormatOf<V>::speck);
    const auto effect = [&](int i) {
      return fmadd(vabs(slopes[i]), splat<V>(0x1p-10), slopes[variables_ + i]);
    };
    V effects = speck;
    V rise = value(output)[Row::slack] + speck;  // a slope that the slack dwarfs decides nothing
    each_side([&](int i) {
      effects += effect(i);
      rise += vabs(slopes[i]);
    });
    wanted = wanted && effects < infinity<V>();
    const V doubt = (lost.hi - lost.lo) + splat<V>(0x1p-40);
    // No plane parts the points where a value is undefined from the others.
    const V crossing =
        value(output)[Row::partial] != V{} ? V{} : vmin(lost.hi, splat<V>(1) - lost.lo);
    const V by_effect = doubt / effects;
    const V by_slope = crossing / rise;
    each_side([&](int i) {
      blame.own[i] += wanted ? by_effect * effect(i) : V{};
      blame.overlap[i] += wanted ? by_slope * vabs(slopes[i]) : V{};
    });
    blame.largest_own = wanted ? vmax(blame.largest_own, doubt) : blame.largest_own;
    blame.overlap_total += wanted ? crossing : V{};
  }

  TESSERA_RULE Interval<V> share_in_set(const Standing& standing, Mask<V> wanted,
                                        Blame& blame) const {
    typename Logic<V>::Stack stack;
    Logic<V> logic(judge_.gates, stack);
    for (int output = 0; output < judge_.shape.outputs; ++output) {
      Interval<V> lost = lost_by_range(output, standing.held);
      const Mask<V> due = wanted && lost.lo < lost.hi && (standing.idle & held_bit(output)) == 0;
      if (any(due)) {
        lost = select(due, lost_by_cut(output, due), lost);
        if (judge_.follows_effects) assign_blame(output, lost, due, blame);
      }
      logic.add(judge_.windows[output], lost);
    }
    const V one = splat<V>(1);
    return {vmax(sub_down(one, logic.lost.hi), V{}), vmax(sub_up(one, logic.lost.lo), V{})};
  }

  // Finds the share, and the side with the most blame, or else with the most halvings left. Returns
  // where the box is to be split.
  TESSERA_RULE Mask<V> weigh(const Standing& standing, Mask<V> undecided, const V (&room)[N],
                             const Interval<V> (&sides)[N], Verdict<V>& verdict) const {
    using F = FormatOf<V>;
    const V one = splat<V>(1);
    Mask<V> open{};
    each_side([&](int i) { open = open || room[i] > one; });
    open = open && verdict.depth < deepest_box;
    Mask<V> split = undecided && open && verdict.depth < judge_.pass.depth;
    const bool by_gap = judge_.pass.level != Pass::any_level;
    const Mask<V> measured = by_gap || judge_.follows_effects ? undecided : (undecided && !split);
    Blame blame{};
    if (judge_.cuts && any(measured)) verdict.share = share_in_set(standing, measured, blame);
    V left = one;
    each_side([&](int i) {
      left = mul_up(left, mul_up(sub_up(sides[i].hi, sides[i].lo), splat<V>(0.5)));
    });
    verdict.share.hi = vmin(verdict.share.hi, left);

    const V doubt = vmax(verdict.share.hi - verdict.share.lo, splat<V>(0x1p-32));
    // The slopes always count for something, as halving across a plane may decide one half.
    const V weight = fmadd(doubt, splat<V>(0.5), vmax(doubt - blame.largest_own, V{})) /
                     (blame.overlap_total + splat<V>(F::speck));
    Mask<V> blamed{};
    each_side([&](int i) { blamed = blamed || blame.own[i] > V{}; });
    V best = splat<V>(-1);
    each_side([&](int i) {
      V score = room[i];
      if (judge_.follows_effects)
        score = fmadd(score, splat<V>(0x1p-100), fmadd(weight, blame.overlap[i], blame.own[i]));
      // A side without blame is not worth halving, unless no side has any.
      const Mask<V> matters = !blamed || blame.own[i] > V{};
      const Mask<V> better = open && matters && room[i] > one && (score > best || verdict.side < 0);
      verdict.side = better ? splat_bits<V>(i) : verdict.side;
      best = better ? score : best;
    });
    split = split && verdict.side >= 0;
    if (!by_gap) return split;
    // A float's bits are a piecewise linear logarithm.
    const bool weighs = judge_.shape.weighs;
    // A box without volume still gets its turn, as if it were 2^-20 of a regular one.
    const Bits<V> least =
        verdict.depth + 20 < F::bias ? verdict.depth + 20 : splat_bits<V>(F::bias - 1);
    const V size =
        weighs ? doubt * vmax(bounds_[judge_.shape.narrow_row() + 1], power_of_two<V>(-least))
               : doubt;
    const Bits<V> level = verdict.depth * (weighs ? 0 : levels_per_bit) +
                          ((bits_of(one) - bits_of(size)) >> (F::mantissa - 4));
    static_assert(levels_per_bit == 1 << 4);
    return split && level < judge_.pass.level;
  }

  TESSERA_RULE void peel(Mask<V> split, const V (&room)[N], const Interval<V> (&sides)[N],
                         Verdict<V>& verdict) const {
    const V one = splat<V>(1);
    each_side([&](int i) {
      Interval<V> t = sides[i];
      for (V left = room[i];; left *= splat<V>(0.5)) {
        const Mask<V> keeps_lower = t.hi < V{};
        const Mask<V> peels = split && (keeps_lower || t.lo > V{}) && left > one &&
                              verdict.peel_count < most_peels &&
                              verdict.depth + verdict.peel_count < judge_.pass.depth;
        if (!any(peels)) break;
        const Bits<V> code =
            splat_bits<V>(i) + (keeps_lower ? splat_bits<V>(Peel::upper) : Bits<V>{});
        verdict.peels |= peels ? code << (verdict.peel_count * Peel::bits) : Bits<V>{};
        verdict.peel_count = peels ? verdict.peel_count + 1 : verdict.peel_count;
        const V shift = keeps_lower ? one : -one;
        t = select(peels, Interval<V>{add_down(t.lo + t.lo, shift), add_up(t.hi + t.hi, shift)}, t);
      }
    });
  }

  const Judge<T>& judge_;
  Codes<V> cells_;
  Reals<V> bounds_;
  int variables_;
};

// Calls `run(size)` with the size of the Trial for so many variables.
template <class Run>
void with_trial_size(int variables, const Run& run) {
  if (variables <= 2) return run(std::integral_constant<int, 2>{});
  if (variables <= 4) return run(std::integral_constant<int, 4>{});
  if (variables <= 6) return run(std::integral_constant<int, 6>{});
  run(std::integral_constant<int, max_variables>{});
}

}  // namespace tessera::kernels
