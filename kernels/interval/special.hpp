// floor, the inverse hyperbolic functions and erf on intervals.
#pragma once

#include "kernels/interval/elementary.hpp"

namespace tessera::kernels {

// From 2^mantissa on every number is an integer, and below it adding that much rounds to one.
template <class V>
TESSERA_RULE V floor_at(V x) {
  const V shift = either<V>(0x1p23, 0x1p52);
  const V nearest = vabs(x) < shift ? flip_by((vabs(x) + shift) - shift, x) : x;
  return nearest > x ? nearest - splat<V>(1) : nearest;
}

// log(1 + y) for y >= 0.
template <class V>
TESSERA_RULE Interval<V> log_one_plus(Interval<V> y) {
  const V edge = splat<V>(0.41);
  V ends[2];
  for (int end = 0; end < 2; ++end) {
    const V own = end == 0 ? y.lo : y.hi;
    const V near = log_of_one_plus(vmin(own, edge));
    const V error = fmadd(near, units<V>(2.25), own == V{} ? V{} : min_number<V>());
    const Interval<V> far =
        log_at(end == 0 ? add_down(own, splat<V>(1)) : add_up(own, splat<V>(1)));
    const Interval<V> both = select(own < edge, around(near, error), far);
    ends[end] = end == 0 ? vmax(both.lo, V{}) : both.hi;
  }
  return {ends[0], ends[1]};
}

enum class Area : std::uint8_t { sinh, cosh, tanh };

// Each is log(1 + y) for an algebraic y that is formed without cancellation. Far out, asinh and
// acosh are within u / 4 of log 2x. An argument outside the domain counts as its nearest end.
template <class V>
TESSERA_RULE Interval<V> area_at(Area kind, V x) {
  const Interval<V> one = constant<V>(1);
  const V size = kind == Area::cosh ? vmax(x, one.lo) : vabs(x);
  const V limit = kind == Area::tanh ? one.lo : either<V>(0x1p12, 0x1p27);
  const Interval<V> near = point(vmin(size, limit));
  Interval<V> y;
  if (kind == Area::tanh) {
    const Interval<V> rest = one - near;
    y = {div_down(near.lo + near.lo, vabs(rest.hi)), div_up(near.lo + near.lo, vabs(rest.lo))};
  } else if (kind == Area::sinh) {
    y = near + square(near) / (one + sqrt_image(one + square(near)).range);
  } else {
    y = (near - one) + sqrt_image((near - one) * (near + one)).range;
  }
  const Mask<V> is_far = kind == Area::tanh ? Mask<V>{} : size > limit;
  Interval<V> value = log_one_plus(select(is_far, point(size) - one, y));
  value = select(is_far, value + around(splat<V>(0x1.62e42fefa39efp-1), units<V>(1)), value);
  if (kind == Area::tanh) value = value * constant<V>(0.5);
  return kind == Area::cosh ? value : select(x < V{}, -value, value);
}

template <class V>
TESSERA_RULE Image<V> area_image(Area kind, Interval<V> x) {
  const V one = splat<V>(1);
  Interval<V> ends[2];
  for (int end = 0; end < 2; ++end) ends[end] = area_at(kind, end == 0 ? x.lo : x.hi);
  const Mask<V> outside = kind == Area::cosh   ? x.hi < one
                          : kind == Area::tanh ? x.lo >= one || x.hi <= -one
                                               : Mask<V>{};
  return rising(is_empty(x) || outside, ends[0], ends[1]);
}

struct ErfSeries {  // e^(x^2) erf(x) sqrt(pi) / (2 x), in (x / 4)^2, so that no term underflows
  static constexpr double term(int k) {
    double product = 1;
    for (int i = 1; i <= k; ++i) product = product * 32 / (2 * i + 1);
    return product;
  }
};

template <class V>
TESSERA_RULE Interval<V> slope_of_erf(Interval<V> x) {
  return around(splat<V>(0x1.20dd750429b6dp0), units<V>(2)) * exp_image(-square(x)).range;
}

// The series' terms are positive. The kth takes k roundings each from its coefficient, from x^2 and
// from Horner's rule, and up to the limit those that are left out are under u / 100 of the sum.
// Beyond the limit, erf is within u of 1, where the upper bound at the limit already is.
template <class V>
TESSERA_RULE Interval<V> erf_at(V x) {
  const V size = vmin(vabs(x), either<V>(4, 6));
  const V sum = sum_series<ErfSeries, 52, 104>(size * size * splat<V>(0.0625));
  Interval<V> y = point(size) * around(sum, sum * units<V>(320)) * slope_of_erf(point(size));
  y.hi = vmin(y.hi, splat<V>(1));
  return select(x < V{}, -y, y);
}

template <class V>
TESSERA_RULE Image<V> erf_image(Interval<V> x) {
  Interval<V> ends[2];
  for (int end = 0; end < 2; ++end) ends[end] = erf_at(end == 0 ? x.lo : x.hi);
  return rising(is_empty(x), ends[0], ends[1]);
}

}  // namespace tessera::kernels
