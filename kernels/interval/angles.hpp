// tan, and the inverse functions asin, acos, atan and atan2, on intervals.
#pragma once

#include "kernels/interval/elementary.hpp"

namespace tessera::kernels {

struct TangentSeries {  // (sin r - r cos r) / r^3, in r^2
  static constexpr double term(int k) {
    return (k % 2 == 0 ? 1 : -1) * (2 * k + 2) * inverse_factorial(2 * k + 3);
  }
};
struct ArctangentSeries {  // (atan t - t) / t^3, in t^2
  static constexpr double term(int k) { return (k % 2 == 0 ? -1.0 : 1.0) / (2 * k + 3); }
};

// tan r = r + (sin r - r cos r) / cos r, whose second term is within 10 u. An error in r grows by
// the derivative, 1 + tan^2 r.
template <class V>
TESSERA_RULE Interval<V> tan_at(const Quarters<V>& at) {
  const V one = splat<V>(1);
  const V z = at.r * at.r;
  const V tail = at.r * z * sum_series<TangentSeries, 5, 9>(z) /
                 fmadd(z, sum_series<CosineSeries, 5, 8>(z), one);
  const V y = at.r + tail;
  const V r_error = at.k == 0 ? V{} : fmadd(vabs(at.r), units<V>(2), at.lost);
  const V own = fmadd(vabs(tail), units<V>(10), at.r == V{} ? V{} : min_number<V>());
  const Interval<V> tangent =
      point(at.r) + around(tail, fmadd(r_error, fmadd(y, y, splat<V>(1.01)), own));
  return select((at.k & 1) == 0, tangent, point(-one) / tangent);
}

// The whole line if there may be a pole, at an odd multiple of pi/2.
template <class V>
TESSERA_RULE Image<V> tan_image(Interval<V> x) {
  const Mask<V> near = is_reducible(x);
  const Quarters<V> a = quarters_of(near ? x.lo : V{});
  const Quarters<V> b = quarters_of(near ? x.hi : V{});
  const Mask<V> pole = !near || ((1 - a.next()) & 1) <= b.previous() - a.next();
  return rising(is_empty(x), select(pole, entire<V>(), tan_at(a)),
                select(pole, entire<V>(), tan_at(b)));
}

// The angle of a point other than the origin, with x and y at least 0 and not both infinite; or
// with `left`, that of (-x, y). It is a multiple of pi/4 and the arctangent of some |t| < 0.42.
// The series' part after t is within 7 u, and moves by under 0.16 of what t does.
template <class V>
TESSERA_RULE Interval<V> angle_at(Interval<V> y, Interval<V> x, Mask<V> left) {
  const V edge = splat<V>(0.41421356);
  const Mask<V> flat = y.lo <= x.lo * edge;
  const Mask<V> steep = !flat && x.lo <= y.lo * edge;
  const Interval<V> scale = point(x.lo > splat<V>(2) ? splat<V>(0.25) : splat<V>(1));
  const Interval<V> top = select(flat, y, select(steep, -x, (y - x) * scale));
  const Interval<V> bottom = select(flat, x, select(steep, y, y * scale + x * scale));
  const Interval<V> t{div_down(top.lo, top.lo < V{} ? bottom.lo : bottom.hi),
                      div_up(top.hi, top.hi > V{} ? bottom.lo : bottom.hi)};
  const V z = t.lo * t.lo;
  const V tail = t.lo * z * sum_series<ArctangentSeries, 9, 21>(z);
  const V own = fmadd(vabs(tail), units<V>(7), t.lo == V{} ? V{} : min_number<V>());
  const Interval<V> rest = t + around(tail, fmadd(sub_up(t.hi, t.lo), z + z, own));

  V k = flat ? V{} : (steep ? splat<V>(2) : splat<V>(1));
  k = left ? splat<V>(4) - k : k;
  // The high part of pi/4 ends in zeros, so that its multiples are exact.
  const V low = k * either<V>(0x1.5110b4p-23, 0x1.1a62633145c07p-55);
  return point(k * either<V>(0x1.921fbp-1, 0x1.921fb54442d18p-1)) +
         (around(low, low * units<V>(4)) + select(left, -rest, rest));
}

// Returns the angle of the point (x, |y|), negated where `below`.
template <class V>
TESSERA_RULE Interval<V> signed_angle(V y, V x, Mask<V> below) {
  const Interval<V> angle = angle_at(point(vabs(y)), point(vabs(x)), x < V{});
  return select(below, -angle, angle);
}

template <class V>
TESSERA_RULE Image<V> atan_image(Interval<V> x) {
  const V one = splat<V>(1);
  return rising(is_empty(x), signed_angle(x.lo, one, x.lo < V{}),
                signed_angle(x.hi, one, x.hi < V{}));
}

// The angle of the unit circle's point with this sine, or cosine.
template <class V>
TESSERA_RULE Interval<V> arc_at(V x, bool cosine) {
  const V one = splat<V>(1);
  const V size = vmin(vabs(x), one);
  const V rest = fmadd(-size, size, one);
  const Interval<V> square = around(rest, rest * units<V>(1));
  const Interval<V> other{sqrt_down(vabs(square.lo)), vmin(sqrt_up(square.hi), one)};
  const Mask<V> negative = x < V{};
  const Interval<V> angle = angle_at(cosine ? other : point(size), cosine ? point(size) : other,
                                     cosine ? negative : Mask<V>{});
  return cosine ? angle : select(negative, -angle, angle);
}

template <class V>
TESSERA_RULE Image<V> arc_image(Interval<V> x, bool cosine) {
  const V one = splat<V>(1);
  const Interval<V> at_lo = arc_at(x.lo, cosine);
  const Interval<V> at_hi = arc_at(x.hi, cosine);
  return {empty_if(is_empty(x) || x.lo > one || x.hi < -one, hull(at_lo, at_hi)), at_lo, at_hi};
}

// Of the points with x in `x` and |y| from `near` to `far`, on one side of the axis: the angle that
// is furthest from 0, or else nearest to it.
template <class V>
TESSERA_RULE Interval<V> extreme_angle(Interval<V> x, V near, V far, Mask<V> furthest,
                                       Mask<V> below) {
  V across = furthest ? x.lo : x.hi;
  const V up = (furthest ? across < V{} : across > V{}) ? near : far;
  const V one = splat<V>(1);
  across = across == V{} && up == V{} ? (furthest ? one : -one) : across;  // pass over the origin
  return signed_angle(up, across, below);
}

// From -pi, exclusive, to pi; undefined at the origin.
template <class V>
TESSERA_RULE Interval<V> atan2_range(Interval<V> y, Interval<V> x) {
  const Mask<V> above = y.hi > V{} || (y.hi == V{} && (x.lo != V{} || x.hi != V{}));
  const Mask<V> below = y.lo < V{};
  const Interval<V> upper{vmax(y.lo, V{}), y.hi};
  const Interval<V> lower{vmax(-y.hi, V{}), -y.lo};
  const Interval<V> least = select(below, lower, upper);
  const Interval<V> most = select(above, upper, lower);
  return empty_if(is_empty(x) || is_empty(y) || !(above || below),
                  Interval<V>{extreme_angle(x, least.lo, least.hi, below, below).lo,
                              extreme_angle(x, most.lo, most.hi, above, !above).hi});
}

}  // namespace tessera::kernels
