// For each operation of a program: its natural interval, and a plane through it in terms of its
// operands.
#pragma once

#include "kernels/enclosure/program.hpp"
#include "kernels/interval/elementary.hpp"

namespace tessera::kernels {

template <class V>
struct Operand {
  Interval<V> range;
  V centre, slack;
  V reach;  // bounds the distance from the centre: the slopes' sizes and the slack
  Mask<V> partial;
};

// A result is offset + alpha (x - x.centre) + beta (y - y.centre), and lies in `range`.
template <class V>
struct Relation {
  Interval<V> range, offset;
  V alpha, beta;
  Mask<V> partial;
};

template <class V>
TESSERA_RULE Relation<V> relate_product(const Operand<V>& x, const Operand<V>& y) {
  const V cross = mul_up(x.reach, y.reach);
  return {
      x.range * y.range,
      {sub_down(mul_down(x.centre, y.centre), cross), add_up(mul_up(x.centre, y.centre), cross)},
      y.centre,
      x.centre,
      Mask<V>{}};
}

// With d = x - y and weights that sum to exactly 1, max(x, y) exceeds alpha x + beta y by
// max(beta d, -alpha d), and min(x, y) falls short of it by max(alpha d, -beta d).
template <class V>
TESSERA_RULE Relation<V> relate_extreme(const Operand<V>& x, const Operand<V>& y, bool largest) {
  const V one = splat<V>(1);
  const Interval<V> d = largest ? x.range - y.range : y.range - x.range;
  const V beta = one - (d.lo >= V{} ? one : d.hi <= V{} ? V{} : d.hi / (d.hi - d.lo));
  const V alpha = one - beta;
  const Interval<V> excess{V{}, vmax(vmax(mul_up(beta, d.hi), mul_up(alpha, -d.lo)), V{})};
  const Interval<V> blend = point(alpha) * point(x.centre) + point(beta) * point(y.centre);
  return {largest ? max(x.range, y.range) : min(x.range, y.range),
          blend + (largest ? excess : -excess), alpha, beta, Mask<V>{}};
}

// A function of one operand on the part of it where the function is defined.
template <class V>
struct Curve {
  Interval<V> over;
  Image<V> image;
  Interval<V> curvature;  // the second derivative
  Mask<V> partial;
};

template <class V>
TESSERA_RULE Curve<V> trace(Op op, Interval<V> x, int exponent) {
  const Interval<V> one = constant<V>(1);
  const Interval<V> two = constant<V>(2);
  const Interval<V> positive{vmax(x.lo, V{}), x.hi};
  Curve<V> curve{x, {}, {}, Mask<V>{}};
  Image<V>& image = curve.image;
  switch (op) {
    case Op::abs:
      image = {abs(x), point(vabs(x.lo)), point(vabs(x.hi))};
      break;  // straight but for its kink, which relate_curve adds
    case Op::reciprocal:
      image = {one / x,
               {div_down(one.lo, x.lo), div_up(one.lo, x.lo)},
               {div_down(one.lo, x.hi), div_up(one.lo, x.hi)}};
      curve.partial = has_zero(x);
      curve.curvature = select(curve.partial, entire<V>(), two * power_image(image.range, 3).range);
      break;
    case Op::square:
      image = {square(x), square(point(x.lo)), square(point(x.hi))};
      curve.curvature = two;
      break;
    case Op::power: {
      const Interval<V> n = point(splat<V>(exponent));
      image = power_image(x, exponent);
      if (exponent >= 2) curve.curvature = n * (n - one) * power_image(x, exponent - 2).range;
      break;
    }
    case Op::sqrt:
      image = sqrt_image(x);
      curve = {positive, image, constant<V>(-0.25) / power_image(image.range, 3).range, x.lo < V{}};
      break;
    case Op::exp:
      image = exp_image(x);
      curve.curvature = image.range;
      break;
    case Op::log:
    case Op::log_of_base:
      curve = {positive, log_image(x, op == Op::log_of_base), -one / square(positive),
               exponent > 0 ? x.lo < V{} : x.lo <= V{}};
      break;
    case Op::sin:
    case Op::cos:
      image = sine_image(x, op == Op::cos ? 1 : 0);
      curve.curvature = -image.range;
      break;
    case Op::tanh:
      image = tanh_image(x);
      curve.curvature = -two * image.range * (one - square(image.range));
      break;
    default:
      image = logistic_image(x);
      curve.curvature = image.range * (one - image.range) * (one - two * image.range);
      break;
  }
  return curve;
}

// For any slope alpha, g = f - alpha (x - centre) has f's curvature, so over [a, b] it differs
// from its own chord by -f''(z) (x - a)(b - x) / 2 for some z. Alpha is the slope of f's chord.
template <class V>
TESSERA_RULE Relation<V> relate_curve(const Curve<V>& f, const Operand<V>& x, bool kinked) {
  const V width = sub_up(f.over.hi, f.over.lo);
  const V alpha = (f.image.at_hi.lo - f.image.at_lo.lo) / width;
  const Interval<V> slope = point(alpha);
  const Interval<V> centre = point(x.centre);
  Interval<V> offset = hull(f.image.at_lo - slope * (point(f.over.lo) - centre),
                            f.image.at_hi - slope * (point(f.over.hi) - centre));
  if (kinked) offset = select(has_zero(f.over), hull(offset, slope * centre), offset);
  const Interval<V> sag{V{}, mul_up(mul_up(width, width), splat<V>(0.125))};
  offset = offset - f.curvature * sag;
  // An operand that is one point, or has no plane, leaves nothing to go on.
  const Mask<V> usable = vabs(alpha) < infinity<V>() && width < infinity<V>() && !is_empty(offset);
  return {f.image.range, select(usable, offset, entire<V>()), alpha, V{}, f.partial};
}

template <class V>
TESSERA_RULE Relation<V> relate(Op op, int exponent, const Operand<V>& x, const Operand<V>& y) {
  const V one = splat<V>(1);
  switch (op) {
    case Op::add:
      return {x.range + y.range, point(x.centre) + point(y.centre), one, one, Mask<V>{}};
    case Op::subtract:
      return {x.range - y.range, point(x.centre) - point(y.centre), one, -one, Mask<V>{}};
    case Op::negate: return {-x.range, point(-x.centre), -one, V{}, Mask<V>{}};
    case Op::multiply: return relate_product(x, y);
    case Op::min:
    case Op::max: return relate_extreme(x, y, op == Op::max);
    default: return relate_curve(trace(op, x.range, exponent), x, op == Op::abs);
  }
}

}  // namespace tessera::kernels
