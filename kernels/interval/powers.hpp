// Integer and real powers on intervals. A power magnifies its errors, so the steps are carried in
// two numbers each.
#pragma once

#include "kernels/interval/elementary.hpp"

namespace tessera::kernels {

// The number high + low.
template <class V>
struct Pair {
  V high, low;
};

template <class V>
TESSERA_RULE Pair<V> exact_sum(V a, V b) {
  const V sum = a + b;
  const V part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

template <class V>
TESSERA_RULE Pair<V> operator*(Pair<V> a, Pair<V> b) {
  const V high = a.high * b.high;
  return {high, fmadd(a.high, b.low, fmadd(a.low, b.high, fmadd(a.high, b.high, -high)))};
}

// An nth power's low part is under 2 n u of it, so all that is dropped or rounded comes to under
// 16 (n u)^2. The result is the whole line where a low part might underflow.
template <class V>
TESSERA_RULE Interval<V> refined_power(V size, bool inverted, unsigned n) {
  const V one = splat<V>(1);
  const V inverse = one / size;
  Pair<V> base =
      inverted ? Pair<V>{inverse, fmadd(-inverse, size, one) * inverse} : Pair<V>{size, V{}};
  Pair<V> result{one, V{}};
  for (unsigned rest = n; rest != 0; rest >>= 1U) {
    if ((rest & 1U) != 0) result = result * base;
    if (rest > 1) base = base * base;
  }
  const V speck = splat<V>(FormatOf<V>::speck);
  const V error = result.high * units<V>(16.0 * n * n * FormatOf<V>::unit);
  return select(result.high > speck && result.high * speck < one,
                point(result.high) + around(result.low, error), entire<V>());
}

template <class V>
TESSERA_RULE Interval<V> power_at(V x, int exponent) {
  const V one = splat<V>(1);
  const V size = vabs(x);
  const unsigned n = exponent < 0 ? -exponent : exponent;
  Interval<V> base =
      exponent < 0 ? Interval<V>{div_down(one, size), div_up(one, size)} : point(size);
  Interval<V> result = point(one);
  for (unsigned rest = n; rest != 0; rest >>= 1U) {
    if ((rest & 1U) != 0) result = {mul_down(result.lo, base.lo), mul_up(result.hi, base.hi)};
    if (rest > 1) base = {mul_down(base.lo, base.lo), mul_up(base.hi, base.hi)};
  }
  if ((exponent > 4 || exponent < -2) && n <= 1024)
    result = intersect(result, refined_power(size, exponent < 0, n));
  return (n & 1U) != 0 ? select(bits_of(x) < 0, -result, result) : result;
}

template <class V>
TESSERA_RULE Image<V> power_image(Interval<V> x, int exponent) {
  // A zero end takes the sign of the numbers beside it.
  const Interval<V> at_lo = power_at(x.lo == V{} ? V{} : x.lo, exponent);
  const Interval<V> at_hi = power_at(x.hi == V{} ? splat<V>(-0.0) : x.hi, exponent);
  Interval<V> range = hull(at_lo, at_hi);
  const bool even = exponent % 2 == 0;
  if (exponent > 0 && even) range.lo = has_zero(x) ? V{} : range.lo;
  if (exponent < 0) {
    const Interval<V> across{even ? range.lo : -infinity<V>(), infinity<V>()};
    range = empty_if(x.lo == V{} && x.hi == V{}, select(x.lo < V{} && x.hi > V{}, across, range));
  }
  return {empty_if(is_empty(x), range), at_lo, at_hi};
}

// log x lies in high + low. It is infinite for 0 and for infinity.
template <class V>
struct LongLog {
  V high;
  Interval<V> low;
};

// log(1 + f) = 2 s + 2 s^3 / 3 + ... with s = f / (2 + f), whose own error is added back to within
// 32 u^2 s. The series' tail is within 9 u, adding up included, and k ln 2 within 2^-13 u |k|.
template <class V>
TESSERA_RULE LongLog<V> long_log(V x) {
  const V two = splat<V>(2);
  const LogParts<V> parts = log_parts(x);
  const Pair<V> divisor = exact_sum(two, parts.f);
  const V s = parts.f / divisor.high;
  const V missed = fmadd(-s, divisor.low, fmadd(-s, divisor.high, parts.f)) / divisor.high;
  const V z = s * s;
  const V tail = s * z * sum_series<LogSeries, 5, 10>(z);
  const V size = fmadd(vabs(parts.k), splat<V>(0x1p-16), fmadd(vabs(s), units<V>(4), vabs(tail)));
  const Pair<V> first = exact_sum(parts.high(), two * s);
  const Pair<V> all =
      exact_sum(first.high, parts.low_plus(fmadd(fmadd(two, z, two), missed, tail)));
  return {x > V{} ? (x < infinity<V>() ? all.high : x) : -infinity<V>(),
          point(first.low) + around(all.low, size * units<V>(10))};
}

// e^(y log x), and its limit where either factor is infinite. For |d| < 1, e^d - 1 lies between d
// and d + d^2.
template <class V>
TESSERA_RULE Interval<V> real_power_at(const LongLog<V>& log, V y) {
  const Mask<V> one = y == V{} || log.high == V{};
  const V p = one ? V{} : y * log.high;
  const Mask<V> moderate = vabs(p) < exp_limit<V>() && !one;
  Interval<V> d = around(fmadd(y, log.high, -p), min_number<V>()) + point(y) * log.low;
  d = select(moderate, Interval<V>{d.lo, add_up(d.hi, mul_up(d.hi, d.hi))}, constant<V>(0));
  const ExpParts<V> parts = exp_parts(vmax(vmin(p, exp_limit<V>()), -exp_limit<V>()));
  const Interval<V> fraction = enclose_fraction(parts);
  const Interval<V> result = assemble(parts.k.integer, fraction + (constant<V>(1) + fraction) * d);
  const Mask<V> limit = vmax(vabs(y), vabs(log.high)) == infinity<V>();
  return select(limit && p < V{}, constant<V>(0), result);
}

// x^y is defined for x > 0, and for x = 0 with y > 0. It is monotone in each operand.
template <class V>
TESSERA_RULE Image<V> real_power_image(Interval<V> x, Interval<V> y) {
  Interval<V> at[2];
  for (int end = 0; end < 2; ++end) {
    const LongLog<V> log = long_log(end == 0 ? x.lo : x.hi);
    at[end] = real_power_at(log, y.lo);
    if (any(y.lo != y.hi)) at[end] = hull(at[end], real_power_at(log, y.hi));
  }
  const Mask<V> nothing = is_empty(x) || is_empty(y) || x.hi < V{} || (x.hi == V{} && y.hi <= V{});
  return {empty_if(nothing, select(x.hi == V{}, constant<V>(0), hull(at[0], at[1]))), at[0], at[1]};
}

}  // namespace tessera::kernels
