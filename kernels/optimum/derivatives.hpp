// Encloses an operation's slopes over its operands' ranges, wherever it is defined on all of them.
// A jump counts as an infinite slope.
#pragma once

#include "kernels/enclosure/relation.hpp"

namespace tessera::kernels::optimum {

template <class V>
struct Slopes {
  Interval<V> by_x, by_y;
};

// `z` is the result's range.
template <class V>
TESSERA_RULE Slopes<V> slopes_of(Op op, int exponent, Interval<V> x, Interval<V> y, Interval<V> z) {
  const Interval<V> one = constant<V>(1), zero = constant<V>(0);
  switch (op) {
    case Op::add: return {one, one};
    case Op::subtract: return {one, -one};
    case Op::multiply: return {y, x};
    case Op::negate: return {-one, zero};
    case Op::min:
    case Op::max: {
      const Interval<V> lead = op == Op::max ? x - y : y - x;
      const Interval<V> share{lead.lo >= V{} ? one.lo : V{},
                              lead.lo >= V{} || lead.hi > V{} ? one.lo : V{}};
      return {share, one - share};
    }
    case Op::abs:
      return {select(x.lo >= V{}, one, select(x.hi <= V{}, -one, hull(-one, one))), zero};
    case Op::sign:
    case Op::floor: return {{V{}, z.lo == z.hi ? V{} : infinity<V>()}, zero};
    case Op::reciprocal: return {-square(z), zero};
    case Op::square: return {x + x, zero};
    case Op::power: return {constant<V>(exponent) * power_image(x, exponent - 1).range, zero};
    case Op::real_power: return {y * z / x, exponent == 1 ? zero : z * log_image(x).range};
    case Op::atan2: {
      const Interval<V> norm = square(x) + square(y);
      return {select(x.lo < V{} && x.hi >= V{} && y.lo < V{}, entire<V>(), y / norm), -x / norm};
    }
    case Op::sqrt: return {constant<V>(0.5) / z, zero};
    case Op::exp: return {z, zero};
    case Op::log: return {one / x, zero};
    case Op::sin:
    case Op::cos: return {sine_image(x, op == Op::sin ? 1 : 2).range, zero};
    case Op::tan: return {one + square(z), zero};
    case Op::atan: return {one / (one + square(x)), zero};
    case Op::atanh: return {one / (one - square(x)), zero};
    case Op::tanh: return {one - square(z), zero};
    case Op::logistic: return {z * (one - z), zero};
    case Op::erf: return {slope_of_erf(x), zero};
    default: break;
  }
  // The rest have the root of a square plus or minus 1.
  const bool is_inverse = op != Op::sinh && op != Op::cosh;
  const Interval<V> base = square(is_inverse ? x : z);
  const Interval<V> root = sqrt_image(op == Op::asin || op == Op::acos    ? one - base
                                      : op == Op::cosh || op == Op::acosh ? base - one
                                                                          : base + one)
                               .range;
  return {is_inverse       ? (op == Op::acos ? -one : one) / root
          : op == Op::cosh ? sign(x) * root
                           : root,
          zero};
}

}  // namespace tessera::kernels::optimum
