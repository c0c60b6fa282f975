// The logistic function or tanh, as stretch × g(stretch z) + level, where g is the logistic
// function less a half. As g is odd, an upper line is a lower line for the mirrored range. A neuron
// has two dual variables: the place of its line's slope among those of the convex hull, and a
// multiplier for the ends that splits have moved.
#pragma once

#include "kernels/dual/columns.hpp"
#include "kernels/interval/elementary.hpp"

namespace tessera::kernels::dual {

// The logarithm of a normal number, to within a few roundings in single precision.
template <class V>
TESSERA_RULE V near_log(V x) {
  using Int = typename FormatOf<V>::Int;
  constexpr int digits = FormatOf<V>::mantissa;
  const Bits<V> power = (bits_of(x) - bits_of(splat<V>(0.7071067811865476))) >> digits;
  const V rest = from_bits<V>(bits_of(x) - power * (Int{1} << digits));
  const V shift = splat<V>(1.5 * (Int{1} << digits));
  const V ratio = (rest - splat<V>(1)) / (rest + splat<V>(1)), square = ratio * ratio;
  V sum{};
  TESSERA_UNROLL
  for (int term = is_single<V> ? 7 : 13; term > 0; term -= 2)
    sum = fmadd(sum, square, splat<V>(2.0 / term));
  return fmadd(from_bits<V>(bits_of(shift) + power) - shift, splat<V>(0.6931471805599453),
               sum * ratio);
}

struct Sigmoid {
  // Rows with a pair have the one for lower lines first.
  enum Row : int {
    lo,
    hi,
    lo_code,
    hi_code,
    at_lo,
    at_hi,
    min_slope,
    max_slope = min_slope + 2,
    gap = max_slope + 2,
    share = gap + 2,
    best_share,
    multiplier,
    best_multiplier,
    coefficient,
    line_slope,
    line_offset,
    contact,
    rows
  };
  // The first unit has the two ends as codes, which divide the root's range evenly. The second has
  // the multiplier, with the share in its last bits.
  static constexpr int units = 2;
  static constexpr Unit last_code = 0xffff, share_bits = 0xfff;

  float stretch, level;

  static TESSERA_RULE float end_at(const Slot& slot, Unit code) {
    const double place = slot.lo + (static_cast<double>(slot.hi) - slot.lo) * code / last_code;
    return code == 0           ? slot.lo
           : code == last_code ? slot.hi
                               : clamped(static_cast<float>(place), slot.lo, slot.hi);
  }

  // A range is split at 0, or as near to it as its middle half comes.
  template <class V>
  TESSERA_RULE void load(const Slot& slot, Rows<V> own, const Unit* record, int split,
                         int lane) const {
    Unit first = record[0] & last_code, last = last_code - (record[0] >> 16U);
    if (split >= 0) {
      const Unit quarter = (last - first + 3) / 4;
      const float zero = slot.lo / (slot.lo - slot.hi) * last_code;
      (split == 1 ? first : last) = static_cast<Unit>(
          clamped(zero, static_cast<float>(first + quarter), static_cast<float>(last - quarter)));
    }
    own.at(lo)[lane] = end_at(slot, first);
    own.at(hi)[lane] = end_at(slot, last);
    own.at(lo_code)[lane] = static_cast<float>(first);
    own.at(hi_code)[lane] = static_cast<float>(last);
    const Unit digits = record[1] & share_bits;
    own.at(share)[lane] = digits == 0 ? 0.5F : static_cast<float>(digits - 1) / (share_bits - 1);
    own.at(multiplier)[lane] = __builtin_bit_cast(float, record[1] & ~share_bits);
  }

  TESSERA_RULE void save(Rows<float> own, bool takes_last, Unit* record) const {
    record[0] = static_cast<Unit>(own[lo_code]) | (last_code - static_cast<Unit>(own[hi_code]))
                                                      << 16U;
    record[1] = (unit_of(own[takes_last ? multiplier : best_multiplier]) & ~share_bits) |
                (1 + static_cast<Unit>(own[takes_last ? share : best_share] * (share_bits - 1)));
  }

  // The point below 0 at which g has that slope, and its value there.
  template <class V>
  struct Tangent {
    TESSERA_RULE explicit Tangent(V slope) {
      slope = clamped(slope, splat<V>(1e-20), splat<V>(0.25));
      const V one = splat<V>(1), p = 2 * slope / (one + vsqrt(one - 4 * slope));
      at = near_log(p / (one - p));
      value = p - splat<V>(0.5);
    }
    V at, value;
  };

  // One side's view of a range.
  template <class V>
  struct Piece {
    V lo, hi, at_lo, at_hi;
  };

  template <class V>
  [[nodiscard]] TESSERA_RULE Piece<V> piece_of(Rows<V> own, Mask<V> is_lower) const {
    return {splat<V>(stretch) * (is_lower ? own[lo] : -own[hi]),
            splat<V>(stretch) * (is_lower ? own[hi] : -own[lo]),
            is_lower ? own[at_lo] : -own[at_hi], is_lower ? own[at_hi] : -own[at_lo]};
  }

  template <class V>
  static TESSERA_RULE V of_side(Rows<V> own, int row, Mask<V> is_lower) {
    return is_lower ? own[row] : own[row + 1];
  }

  // The hull's steepest line ends on the curve at the upper end. Each secant from there to the
  // point with the last one's slope is nearer to it.
  template <class V>
  TESSERA_RULE void prepare(const Slot& /*slot*/, Rows<V> own) const {
    const V half = splat<V>(0.5), quarter = splat<V>(0.25);
    V ends[2];
    for (int end = 0; end < 2; ++end) {
      ends[end] = midpoint(logistic_at(splat<V>(stretch) * own[lo + end])) - half;
      own.set(at_lo + end, ends[end]);
    }
    for (int side = 0; side < 2; ++side) {
      const V sign = splat<V>(side == 0 ? 1 : -1), scale = sign * splat<V>(stretch);
      const Piece<V> w{scale * own[lo + side], scale * own[hi - side], sign * ends[side],
                       sign * ends[1 - side]};
      const V first = fmadd(-w.at_lo, w.at_lo, quarter);
      const V chord = w.hi - w.lo > splat<V>(1e-7) ? (w.at_hi - w.at_lo) / (w.hi - w.lo) : first;
      V last = chord;
      for (int turn = 0; turn < 3; ++turn) {
        const Tangent<V> touch(last);
        last = (w.at_hi - touch.value) / (w.hi - touch.at);
      }
      const Mask<V> has_tangents = w.lo < V{} && first < chord;
      last = !has_tangents ? chord : w.hi > V{} ? last : fmadd(-w.at_hi, w.at_hi, quarter);
      own.set(min_slope + side, clamped(has_tangents ? first : chord, V{}, quarter));
      own.set(max_slope + side, clamped(last, V{}, quarter));
      // The curve is furthest above that line where it has the same slope again.
      const Tangent<V> far(last);
      const V height = (-far.value - w.at_hi) + last * (far.at + w.hi);
      own.set(gap + side, -far.at < w.hi ? vmax(height, V{}) : V{});
    }
  }

  template <class V>
  [[nodiscard]] TESSERA_RULE Pulled<V> through(Rows<V> own, V factor, V slope, V offset,
                                               V weight) const {
    return {fmadd(factor, slope, -weight),
            fmadd(factor, offset, vmin(weight * own[lo], weight * own[hi]))};
  }

  template <class V>
  TESSERA_RULE Pulled<V> pull(const Slot& /*slot*/, Rows<V> own, V factor) const {
    const Mask<V> is_lower = factor >= V{};
    const Piece<V> w = piece_of(own, is_lower);
    const V least = of_side(own, min_slope, is_lower), most = of_side(own, max_slope, is_lower);
    const V slope = fmadd(own[share], most - least, least), scale = splat<V>(stretch);
    const Tangent<V> touch(slope);
    const V height =
        most > least ? fmadd(-slope, touch.at, touch.value) : fmadd(-slope, w.lo, w.at_lo);
    const V offset = fmadd(is_lower ? scale : -scale, height, splat<V>(level));
    own.set(coefficient, factor);
    own.set(line_slope, scale * scale * slope);
    own.set(line_offset, offset);
    own.set(contact, touch.at);
    return through(own, factor, scale * scale * slope, offset, own[multiplier]);
  }

  template <class V>
  TESSERA_RULE V push(const Slot& slot, Rows<V> own, V z, const Ascent<V>& ascent) const {
    const V place = own[share], weight = own[multiplier], from = own[lo], to = own[hi];
    if (any(ascent.is_best)) {
      own.set(best_share, ascent.is_best ? place : own[best_share]);
      own.set(best_multiplier, ascent.is_best ? weight : own[best_multiplier]);
    }
    const V inverse_radius = splat<V>(2) / vmax(to - from, splat<V>(1e-10));
    const V gradient =
        fmadd(own[contact], splat<V>(-1 / stretch), own[coefficient] >= V{} ? z : -z) *
        inverse_radius;
    own.set(share,
            clamped(place + splat<V>(0.5) * ascent.rate * gradient / ascent.softened(gradient), V{},
                    splat<V>(1)));
    const Mask<V> has_floor = from > splat<V>(slot.lo), has_ceiling = to < splat<V>(slot.hi);
    if (any(has_floor || has_ceiling)) {
      const V scale = splat<V>(slot.inverse_radius);
      const V step = ascent.rate * fmadd(ascent.size, scale, vabs(weight));
      const V below = (from - z) * scale, above = (to - z) * scale;
      const V raised = fmadd(step, below / ascent.softened(below), weight),
              lowered = fmadd(step, above / ascent.softened(above), weight);
      own.set(multiplier, !(has_floor || has_ceiling)    ? weight
                          : has_floor && raised > V{}    ? raised
                          : has_ceiling && lowered < V{} ? lowered
                                                         : V{});
    }
    return fmadd(own[line_slope], z, own[line_offset]);
  }

  // Above 0, g - slope w is concave, and so least at an end. Below 0 it lies above any tangent.
  template <class V>
  TESSERA_RULE Pulled<V> prove(const Slot& /*slot*/, Rows<V> own, V factor, Mask<V> takes_last,
                               V& magnitude) const {
    const Mask<V> is_lower = factor >= V{};
    const Piece<V> w = piece_of(own, is_lower);
    const V least = of_side(own, min_slope, is_lower), scale = splat<V>(stretch);
    const V slope = fmadd(takes_last ? own[share] : own[best_share],
                          of_side(own, max_slope, is_lower) - least, least);
    const V top = vmin(w.hi, V{}), at = clamped(Tangent<V>(slope).at, w.lo, top);
    const Interval<V> p = logistic_at(at);
    const V tilt = fmadd(p.lo, splat<V>(1) - p.lo, -slope);
    const V tangent = fmadd(-slope, at, p.lo - splat<V>(0.5)) +
                      vmin(tilt * (w.lo - at), tilt * (top - at)) - (p.hi - p.lo) * (top - w.lo);
    // The values at the ends were rounded to single precision.
    const V ends =
        vmin(fmadd(-slope, w.lo, w.at_lo), fmadd(-slope, w.hi, w.at_hi)) - splat<V>(0x1p-25);
    const V height = vmin(ends, w.lo < V{} ? tangent : ends) -
                     splat<V>(0x1p-48) * (splat<V>(1) + vabs(w.lo) + vabs(w.hi));
    const V weight = takes_last ? own[multiplier] : own[best_multiplier];
    magnitude = fmadd(vabs(factor), scale * scale * slope, vabs(weight));
    return through(own, factor, scale * scale * slope,
                   fmadd(is_lower ? scale : -scale, height, splat<V>(level)), weight);
  }

  template <class V>
  TESSERA_RULE Gain<V> gain(const Slot& /*slot*/, Rows<V> own, V factor) const {
    const V scale = own[hi_code] - own[lo_code] > splat<V>(3) ? splat<V>(1.5 * stretch) : V{};
    return {scale * of_side(own, gap, factor >= V{}), scale * (own[gap] + own[gap + 1])};
  }
};

}  // namespace tessera::kernels::dual
