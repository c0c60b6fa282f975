// Closed intervals of real numbers and their algebraic operations, with the set-based meaning of
// IEEE 1788: a result holds f(x) for every x of the operand at which f is defined. An interval may
// be unbounded, and is empty when lo > hi. + - * / square and sqrt are the tightest possible.
#pragma once

#include "kernels/interval/rounding.hpp"

namespace tessera::kernels {

template <class V>
struct Interval {
  V lo, hi;
};

// A function's range over an interval, with enclosures of its values at the interval's two ends.
template <class V>
struct Image {
  Interval<V> range, at_lo, at_hi;
};

template <class V>
TESSERA_RULE V infinity() {
  return splat<V>(FormatOf<V>::infinity);
}

template <class V>
TESSERA_RULE Interval<V> point(V x) {
  return {x, x};
}

template <class V>
TESSERA_RULE Interval<V> constant(double x) {
  return point(splat<V>(x));
}

template <class V>
TESSERA_RULE Interval<V> entire() {
  return {-infinity<V>(), infinity<V>()};
}

template <class V>
TESSERA_RULE Interval<V> empty() {
  return {infinity<V>(), -infinity<V>()};
}

template <class V>
TESSERA_RULE Interval<V> around(V centre, V radius) {
  return {sub_down(centre, radius), add_up(centre, radius)};
}

template <class T>
TESSERA_RULE Interval<T> narrow(Interval<double> x) {
  return {narrow_down<T>(x.lo), narrow_up<T>(x.hi)};
}

// Broadcasts `x` to every lane.
template <class V>
TESSERA_RULE Interval<V> spread(Interval<Real<V>> x) {
  return {splat<V>(x.lo), splat<V>(x.hi)};
}

template <class V>
TESSERA_RULE Mask<V> is_empty(Interval<V> x) {
  return x.lo > x.hi;
}

template <class V>
TESSERA_RULE Mask<V> has_zero(Interval<V> x) {
  return x.lo <= V{} && x.hi >= V{};
}

template <class V>
TESSERA_RULE Interval<V> select(Mask<V> mask, Interval<V> x, Interval<V> y) {
  return {mask ? x.lo : y.lo, mask ? x.hi : y.hi};
}

template <class V>
TESSERA_RULE Interval<V> empty_if(Mask<V> mask, Interval<V> x) {
  return select(mask, empty<V>(), x);
}

template <class V>
TESSERA_RULE Interval<V> hull(Interval<V> x, Interval<V> y) {
  return {vmin(x.lo, y.lo), vmax(x.hi, y.hi)};
}

template <class V>
TESSERA_RULE Interval<V> intersect(Interval<V> x, Interval<V> y) {
  return {vmax(x.lo, y.lo), vmin(x.hi, y.hi)};
}

template <class V>
TESSERA_RULE V midpoint(Interval<V> x) {
  return fmadd(x.lo, splat<V>(0.5), x.hi * splat<V>(0.5));
}

// A radius about `centre` that covers `x`.
template <class V>
TESSERA_RULE V radius_about(Interval<V> x, V centre) {
  return vmax(sub_up(x.hi, centre), sub_up(centre, x.lo));
}

template <class V>
TESSERA_RULE Interval<V> operator-(Interval<V> x) {
  return {-x.hi, -x.lo};
}

template <class V>
TESSERA_RULE Interval<V> operator+(Interval<V> x, Interval<V> y) {
  return empty_if(is_empty(x) || is_empty(y),
                  Interval<V>{add_down(x.lo, y.lo), add_up(x.hi, y.hi)});
}

template <class V>
TESSERA_RULE Interval<V> operator-(Interval<V> x, Interval<V> y) {
  return x + -y;
}

// The largest product of ends. Zero times infinity is not a number and is passed over: another
// pair of ends then gives as much, unless one operand is zero alone.
template <class V>
TESSERA_RULE V largest_product(Interval<V> x, Interval<V> y) {
  const V largest = vmax(mul_up(x.lo, y.lo), vmax(mul_up(x.hi, y.hi), -infinity<V>()));
  return vmax(mul_up(x.lo, y.hi), vmax(mul_up(x.hi, y.lo), largest));
}

template <class V>
TESSERA_RULE Interval<V> operator*(Interval<V> x, Interval<V> y) {
  const Interval<V> product{-largest_product(-x, y), largest_product(x, y)};
  return empty_if(is_empty(x) || is_empty(y), select(is_empty(product), constant<V>(0), product));
}

template <class V>
TESSERA_RULE Interval<V> operator/(Interval<V> x, Interval<V> y) {
  const V zero{};
  const Mask<V> nothing = is_empty(x) || is_empty(y) || (y.lo == zero && y.hi == zero);
  const Mask<V> both_signs = y.lo < zero && y.hi > zero;
  const Mask<V> negative = y.hi <= zero;
  x = select(negative, -x, x);
  const Interval<V> by = select(negative, -y, y);
  const V nearest = vabs(by.lo);  // a zero here is +0, so that dividing by it keeps the sign
  const Interval<V> quotient{div_down(x.lo, x.lo < zero ? nearest : by.hi),
                             div_up(x.hi, x.hi > zero ? nearest : by.hi)};
  const Interval<V> across = select(x.lo == zero && x.hi == zero, constant<V>(0), entire<V>());
  return empty_if(nothing, select(both_signs, across, quotient));
}

template <class V>
TESSERA_RULE Interval<V> abs(Interval<V> x) {
  return empty_if(is_empty(x), Interval<V>{vmax(vmax(x.lo, -x.hi), V{}), vmax(-x.lo, x.hi)});
}

template <class V>
TESSERA_RULE Interval<V> max(Interval<V> x, Interval<V> y) {
  return empty_if(is_empty(x) || is_empty(y), Interval<V>{vmax(x.lo, y.lo), vmax(x.hi, y.hi)});
}

template <class V>
TESSERA_RULE Interval<V> min(Interval<V> x, Interval<V> y) {
  return -max(-x, -y);
}

template <class V>
TESSERA_RULE Interval<V> square(Interval<V> x) {
  const Interval<V> size = abs(x);
  return empty_if(is_empty(x), Interval<V>{mul_down(size.lo, size.lo), mul_up(size.hi, size.hi)});
}

// The image of an increasing function, from its values at the ends.
template <class V>
TESSERA_RULE Image<V> rising(Mask<V> nothing, Interval<V> at_lo, Interval<V> at_hi) {
  return {empty_if(nothing, Interval<V>{at_lo.lo, at_hi.hi}), at_lo, at_hi};
}

template <class V>
TESSERA_RULE Image<V> sqrt_image(Interval<V> x) {
  const V lo = vmax(x.lo, V{});
  const V hi = vmax(x.hi, V{});
  return rising(is_empty(x) || x.hi < V{}, Interval<V>{sqrt_down(lo), sqrt_up(lo)},
                Interval<V>{sqrt_down(hi), sqrt_up(hi)});
}

template <class V>
TESSERA_RULE Interval<V> sign(Interval<V> x) {
  const V one = splat<V>(1);
  return empty_if(is_empty(x), Interval<V>{x.lo < V{} ? -one : (x.lo > V{} ? one : V{}),
                                           x.hi < V{} ? -one : (x.hi > V{} ? one : V{})});
}

}  // namespace tessera::kernels
