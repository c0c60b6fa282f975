// exp, log, sin, cos, sinh, cosh, tanh and logistic on intervals. Each reduces its argument, sums a
// Taylor series with fused multiply-adds, and widens the sum by the error bound derived beside it.
// Errors are in units of u, the relative error of one rounding, and hold in both precisions.
#pragma once

#include "kernels/interval/interval.hpp"

namespace tessera::kernels {

constexpr double inverse_factorial(int n) {
  double factorial = 1;  // exact up to 22!
  for (int i = 2; i <= n; ++i) factorial *= i;
  return 1 / factorial;
}

struct ExpSeries {  // (e^r - 1 - r) / r^2
  static constexpr double term(int k) { return inverse_factorial(k + 2); }
};
struct SineSeries {  // (sin r - r) / r^3, in r^2
  static constexpr double term(int k) {
    return (k % 2 == 0 ? -1 : 1) * inverse_factorial(2 * k + 3);
  }
};
struct CosineSeries {  // (cos r - 1) / r^2, in r^2
  static constexpr double term(int k) {
    return (k % 2 == 0 ? -1 : 1) * inverse_factorial(2 * k + 2);
  }
};
struct SinhSeries {  // (sinh x - x) / x^3, in x^2
  static constexpr double term(int k) { return inverse_factorial(2 * k + 3); }
};
struct LogSeries {  // (2 atanh s - 2 s) / s^3, in s^2
  static constexpr double term(int k) { return 2.0 / (2 * k + 3); }
};

// Horner's rule, with as many terms as each precision needs.
template <class Series, int SingleTerms, int DoubleTerms, int K = 0, class V>
TESSERA_RULE V sum_series(V x) {
  constexpr double term = Series::term(K);
  if constexpr (K + 1 == (is_single<V> ? SingleTerms : DoubleTerms)) {
    return splat<V>(term);
  } else {
    return fmadd(sum_series<Series, SingleTerms, DoubleTerms, K + 1>(x), x, splat<V>(term));
  }
}

// Picks the constant for the precision of `V`.
template <class V>
TESSERA_RULE V either(double in_single, double in_double) {
  return splat<V>(is_single<V> ? in_single : in_double);
}

template <class V>
TESSERA_RULE V units(double count) {
  return splat<V>(count * FormatOf<V>::unit);
}

// This exceeds the error of a product that underflows.
template <class V>
TESSERA_RULE V min_number() {
  return either<V>(0x1p-149, 0x1p-1074);
}

// An integer, both as a floating-point number and as an integer type.
template <class V>
struct Integer {
  V real;
  Bits<V> integer;
};

// Adding 1.5 * 2^mantissa leaves the nearest integer in the low bits.
template <class V>
TESSERA_RULE V integer_shift() {
  return either<V>(0x1.8p23, 0x1.8p52);
}

template <class V>
TESSERA_RULE Integer<V> nearest_integer(V x, V factor) {
  const V shifted = fmadd(x, factor, integer_shift<V>());
  return {shifted - integer_shift<V>(), bits_of(shifted) - bits_of(integer_shift<V>())};
}

template <class V>
TESSERA_RULE V power_of_two(Bits<V> exponent) {
  return from_bits<V>((exponent + FormatOf<V>::bias) << FormatOf<V>::mantissa);
}

// e^x = 2^k (1 + p).
template <class V>
struct ExpParts {
  Integer<V> k;
  V p;
};

// r = x - k ln 2 has |r| < 0.35. Its first step is exact and its second costs 1.19 u of p. The
// series' tail costs 0.33 u, its roundings 0.43 u and the last one u: under 3 u |p| in all, plus
// 2^-27 u |k| for the digits of ln 2 left out.
template <class V>
TESSERA_RULE ExpParts<V> exp_parts(V x) {
  const Integer<V> k = nearest_integer(x, splat<V>(0x1.71547652b82fep0));
  V r = fmadd(k.real, -either<V>(0x1.62e43p-1, 0x1.62e42fefa39efp-1), x);
  r = fmadd(k.real, -either<V>(-0x1.05c61p-29, 0x1.abc9e3b39803fp-56), r);
  return {k, fmadd(r * r, sum_series<ExpSeries, 6, 12>(r), r)};
}

template <class V>
TESSERA_RULE Interval<V> enclose_fraction(const ExpParts<V>& parts) {
  const V size = fmadd(vabs(parts.k.real), splat<V>(0x1p-24), vabs(parts.p));
  return around(parts.p, mul_up(size, units<V>(3.25)));
}

// Past this, an exponential's bounds are 0 or infinity anyway.
template <class V>
TESSERA_RULE V exp_limit() {
  return either<V>(110, 760);
}

// 2^k (1 + p)
template <class V>
TESSERA_RULE Interval<V> assemble(Bits<V> k, Interval<V> p) {
  const V one = splat<V>(1);
  const Bits<V> half = k >> 1;  // 2^k itself may not fit
  const V first = power_of_two<V>(half);
  const V second = power_of_two<V>(k - half);
  return {mul_down(add_down(one, p.lo) * first, second), mul_up(add_up(one, p.hi) * first, second)};
}

// e^x / 2^halvings
template <class V>
TESSERA_RULE Interval<V> exp_at(V x, int halvings = 0) {
  const ExpParts<V> parts = exp_parts(vmax(vmin(x, exp_limit<V>()), -exp_limit<V>()));
  return assemble(parts.k.integer - halvings, enclose_fraction(parts));
}

// From 1 on, the difference loses under half a bit. Below, the series' part after x is at most
// 0.15 of the result and within 6 u.
template <class V>
TESSERA_RULE Interval<V> sinh_at(V x) {
  const V size = vabs(x);
  const V small = vmin(size, splat<V>(1));
  const V z = small * small;
  const V tail = small * z * sum_series<SinhSeries, 5, 9>(z);
  const V error = fmadd(tail, units<V>(7), x == V{} ? V{} : min_number<V>());
  const Interval<V> y = select(size < splat<V>(1), point(small) + around(tail, error),
                               exp_at(size, 1) - exp_at(-size, 1));
  return select(x < V{}, -y, y);
}

template <class V>
TESSERA_RULE Interval<V> cosh_at(V x) {
  const Interval<V> y = exp_at(x, 1) + exp_at(-x, 1);
  return {vmax(y.lo, splat<V>(1)), y.hi};
}

// Beyond this, tanh is within u / 8 of 1.
template <class V>
TESSERA_RULE V tanh_limit() {
  return either<V>(10, 20);
}

// tanh x = g / (g + 2), which rises with g = e^2x - 1.
template <class V>
TESSERA_RULE Interval<V> tanh_at(V x) {
  const V one = splat<V>(1);
  const V two = splat<V>(2);
  const ExpParts<V> parts = exp_parts(two * vmin(vabs(x), tanh_limit<V>()));
  const Interval<V> p = enclose_fraction(parts);
  const V scale = power_of_two<V>(parts.k.integer);
  const V lo = add_down(scale * p.lo, sub_down(scale, one));
  const V hi = add_up(scale * p.hi, sub_up(scale, one));
  // At the limit the upper bound rounds up to 1, so it holds beyond it too.
  const Interval<V> size{div_down(lo, add_up(lo, two)), vmin(div_up(hi, add_down(hi, two)), one)};
  return select(x < V{}, -size, size);
}

// tanh x within 4 u, for finite x >= 0: g is within 5.2 u, of which at most a quarter reaches
// the quotient, and two more roundings follow.
template <class V>
TESSERA_RULE V tanh_nearly(V x) {
  const V two = splat<V>(2);
  const ExpParts<V> parts = exp_parts(two * finite_min(x, tanh_limit<V>()));
  const V scale = power_of_two<V>(parts.k.integer);
  const V g = fmadd(scale, parts.p, scale - splat<V>(1));
  return g / (g + two);
}

template <class V>
TESSERA_RULE Interval<V> logistic_at(V x) {
  const V one = splat<V>(1);
  const Interval<V> e = exp_at(-x);
  return {div_down(one, add_up(one, e.hi)), div_up(one, add_down(one, e.lo))};
}

// x = 2^k (1 + f) with 1 + f between the roots of 1/2 and 2.
template <class V>
struct LogParts {
  V k, f;

  // k ln 2 in two parts. The high one is exact.
  [[nodiscard]] TESSERA_RULE V high() const { return k * either<V>(0x1.62ep-1, 0x1.62e42fefa2p-1); }
  [[nodiscard]] TESSERA_RULE V low_plus(V y) const {
    return fmadd(k, either<V>(0x1.0bfbe8p-15, 0x1.9ef35793c7673p-41), y);
  }
};

template <class V>
TESSERA_RULE LogParts<V> log_parts(V x) {
  using F = FormatOf<V>;
  const V finite = vmin(vmax(x, V{}), splat<V>(F::largest));
  const Mask<V> subnormal = finite < splat<V>(F::smallest_normal);
  const Bits<V> bits = bits_of(subnormal ? finite * splat<V>(0x1p64) : finite);
  const Bits<V> exponent = (bits - bits_of(splat<V>(0x1.6a09e6p-1))) >> F::mantissa;
  return {(from_bits<V>(bits_of(integer_shift<V>()) + exponent) - integer_shift<V>()) -
              (subnormal ? splat<V>(64) : V{}),
          from_bits<V>(bits - (exponent << F::mantissa)) - splat<V>(1)};
}

// With s = f / (2 + f),
// log(1 + f) = f - s (f - R), where R = 2 s^2 / 3 + 2 s^4 / 5 + ... The product is at most a fifth
// of the result and within 3.9 u; with the tail and the last rounding that is under 2 u. Adding
// the low part of k ln 2 costs u more, and 2^-13 u |k|.
template <class V>
TESSERA_RULE V log_of_one_plus(V f) {
  const V s = f / (splat<V>(2) + f);
  const V z = s * s;
  return fmadd(-s, fmadd(-z, sum_series<LogSeries, 5, 10>(z), f), f);
}

// For finite x > 0.
template <class V>
TESSERA_RULE V log_nearly(V x) {
  const LogParts<V> parts = log_parts(x);
  return parts.high() + parts.low_plus(log_of_one_plus(parts.f));
}

// At 0 and below this gives [-infinity, -largest].
template <class V>
TESSERA_RULE Interval<V> log_at(V x) {
  const V largest = splat<V>(FormatOf<V>::largest);
  const LogParts<V> parts = log_parts(x);
  const V y = log_of_one_plus(parts.f);
  const V low = parts.low_plus(y);
  const V error = mul_up(fmadd(vabs(parts.k), splat<V>(0x1p-14), vabs(y)), units<V>(3.25));
  const V high = parts.high();
  const Interval<V> result{add_down(high, sub_down(low, error)),
                           x > largest ? infinity<V>() : add_up(high, add_up(low, error))};
  return select(x > V{}, result, Interval<V>{-infinity<V>(), -largest});
}

// x = k pi/2 + r with |r| < 0.8, where r is within 2 u |r| + `lost`.
template <class V>
struct Quarters {
  Bits<V> k;
  V r, lost;

  // The first and the last multiple of pi/2 that may lie on each side of x.
  [[nodiscard]] TESSERA_RULE Bits<V> next() const { return r > lost + lost ? k + 1 : k; }
  [[nodiscard]] TESSERA_RULE Bits<V> previous() const { return r < -(lost + lost) ? k - 1 : k; }
};

template <class V>
TESSERA_RULE Mask<V> is_reducible(Interval<V> x) {
  const V limit = either<V>(0x1p17, 0x1p46);
  return vabs(x.lo) <= limit && vabs(x.hi) <= limit;
}

// The reduction takes three steps, of which the first is exact.
template <class V>
TESSERA_RULE Quarters<V> quarters_of(V x) {
  const Integer<V> k = nearest_integer(x, splat<V>(0x1.45f306dc9c883p-1));
  V r = fmadd(k.real, -either<V>(0x1.921fb6p0, 0x1.921fb54442d18p0), x);
  r = fmadd(k.real, -either<V>(-0x1.777a5cp-25, 0x1.1a62633145c07p-54), r);
  r = fmadd(k.real, -either<V>(-0x1.ee59dap-50, -0x1.f1976b7ed8fbcp-110), r);
  return {k.integer, r, vabs(k.real) * either<V>(0x1p-71, 0x1p-160)};
}

// sin(x + shift pi/2), and the multiples of pi/2 beside that argument.
template <class V>
struct SinePoint {
  Interval<V> value;
  Bits<V> next, previous;
};

// The sine's series adds 1.6 u to r's error, and the cosine's, with that error, comes to 3.6 u.
template <class V>
TESSERA_RULE SinePoint<V> sine_at(V x, int shift) {
  const Quarters<V> at = quarters_of(x);
  const V z = at.r * at.r;
  const V sine = fmadd(at.r * z, sum_series<SineSeries, 4, 8>(z), at.r);
  const V cosine = fmadd(z, sum_series<CosineSeries, 5, 8>(z), splat<V>(1));
  const Bits<V> quadrant = at.k + shift;
  V y = (quadrant & 1) == 0 ? sine : cosine;
  y = (quadrant & 2) == 0 ? y : -y;
  const V error = x == V{} ? V{} : add_up(mul_up(vabs(y), units<V>(4)), at.lost);
  return {around(y, error), at.next() + shift, at.previous() + shift};
}

template <class V>
TESSERA_RULE Image<V> sine_image(Interval<V> x, int shift) {
  const V one = splat<V>(1);
  const Interval<V> whole{-one, one};
  const Mask<V> near = is_reducible(x);
  const SinePoint<V> a = sine_at(near ? x.lo : V{}, shift);
  const SinePoint<V> b = sine_at(near ? x.hi : V{}, shift);
  // Peaks lie at the multiples that are 1 modulo 4, troughs at 3.
  const Bits<V> span = b.previous - a.next;
  Interval<V> range = intersect(hull(a.value, b.value), whole);
  range.hi = ((1 - a.next) & 3) <= span ? one : range.hi;
  range.lo = ((3 - a.next) & 3) <= span ? -one : range.lo;
  return {empty_if(is_empty(x), select(near, range, whole)), select(near, a.value, whole),
          select(near, b.value, whole)};
}

template <class V>
TESSERA_RULE Image<V> exp_image(Interval<V> x) {
  return rising(is_empty(x), exp_at(x.lo), exp_at(x.hi));
}

template <class V>
TESSERA_RULE Image<V> tanh_image(Interval<V> x) {
  return rising(is_empty(x), tanh_at(x.lo), tanh_at(x.hi));
}

template <class V>
TESSERA_RULE Image<V> logistic_image(Interval<V> x) {
  return rising(is_empty(x), logistic_at(x.lo), logistic_at(x.hi));
}

template <class V>
TESSERA_RULE Image<V> sinh_image(Interval<V> x) {
  return rising(is_empty(x), sinh_at(x.lo), sinh_at(x.hi));
}

template <class V>
TESSERA_RULE Image<V> cosh_image(Interval<V> x) {
  const Interval<V> at_lo = cosh_at(x.lo);
  const Interval<V> at_hi = cosh_at(x.hi);
  Interval<V> range = hull(at_lo, at_hi);
  range.lo = has_zero(x) ? splat<V>(1) : range.lo;
  return {empty_if(is_empty(x), range), at_lo, at_hi};
}

template <class V>
TESSERA_RULE Image<V> log_image(Interval<V> x) {
  return rising(is_empty(x) || x.hi <= V{}, log_at(x.lo), log_at(x.hi));
}

}  // namespace tessera::kernels
