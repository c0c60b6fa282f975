// For each operation of a program: its natural interval, and an affine bound through it in terms of
// its operands.
#pragma once

#include "kernels/enclosure/instruction.hpp"
#include "kernels/interval/angles.hpp"
#include "kernels/interval/powers.hpp"
#include "kernels/interval/special.hpp"

namespace tessera::kernels {

template <class V>
struct Operand {
  Interval<V> range;
  V centre, remainder;
  V reach;  // bounds the distance from the centre: the slopes' sizes and the remainder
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
TESSERA_RULE Curve<V> curve_of(Op op, Interval<V> x, int exponent, Interval<V> y) {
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
      curve.partial = exponent < 0 ? has_zero(x) : Mask<V>{};
      if (exponent < 0 || exponent >= 2)
        curve.curvature =
            select(curve.partial, entire<V>(), n * (n - one) * power_image(x, exponent - 2).range);
      break;
    }
    case Op::real_power:
      image = real_power_image(x, y);
      curve = {positive, image, y * (y - one) * image.range / square(positive),
               x.lo < V{} || (x.lo == V{} && y.lo <= V{})};
      break;
    case Op::sign: image = {sign(x), entire<V>(), entire<V>()}; break;
    case Op::sqrt:
      image = sqrt_image(x);
      curve = {positive, image, constant<V>(-0.25) / power_image(image.range, 3).range, x.lo < V{}};
      break;
    case Op::exp:
      image = exp_image(x);
      curve.curvature = image.range;
      break;
    case Op::log: curve = {positive, log_image(x), -one / square(positive), x.lo <= V{}}; break;
    case Op::sin:
    case Op::cos:
      image = sine_image(x, op == Op::cos ? 1 : 0);
      curve.curvature = -image.range;
      break;
    case Op::tan:
      image = tan_image(x);
      curve.partial = image.range.lo == -infinity<V>() || image.range.hi == infinity<V>();
      curve.curvature = two * image.range * (one + square(image.range));
      break;
    case Op::asin:
    case Op::acos: {
      const Interval<V> over = intersect(x, Interval<V>{-one.lo, one.lo});
      const Interval<V> rest = one - square(over);
      curve = {over, arc_image(x, op == Op::acos),
               (op == Op::acos ? -over : over) / (rest * sqrt_image(rest).range),
               x.lo < -one.lo || x.hi > one.lo};
      break;
    }
    case Op::atan:
      image = atan_image(x);
      curve.curvature = -two * x / square(one + square(x));
      break;
    case Op::sinh:
      image = sinh_image(x);
      curve.curvature = image.range;
      break;
    case Op::cosh:
      image = cosh_image(x);
      curve.curvature = image.range;
      break;
    case Op::tanh:
      image = tanh_image(x);
      curve.curvature = -two * image.range * (one - square(image.range));
      break;
    case Op::floor:
      image = {empty_if(is_empty(x), Interval<V>{floor_at(x.lo), floor_at(x.hi)}), entire<V>(),
               entire<V>()};
      break;
    case Op::asinh:
    case Op::acosh:
    case Op::atanh: {
      const Area kind = op == Op::asinh ? Area::sinh : op == Op::acosh ? Area::cosh : Area::tanh;
      if (op == Op::acosh) {
        curve.over.lo = vmax(x.lo, one.lo);
        curve.partial = x.lo < one.lo;
      }
      if (op == Op::atanh) curve.partial = x.lo <= -one.lo || x.hi >= one.lo;
      image = area_image(kind, x);
      const Interval<V> base = square(curve.over) + (op == Op::asinh ? one : -one);
      curve.curvature =
          op == Op::atanh ? two * x / square(base) : -curve.over / (base * sqrt_image(base).range);
      if (op == Op::atanh) curve.curvature = select(curve.partial, entire<V>(), curve.curvature);
      break;
    }
    case Op::erf:
      image = erf_image(x);
      curve.curvature = -two * x * slope_of_erf(x);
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
  // An operand that is one point, or has no affine bound, leaves nothing to go on.
  const Mask<V> usable = vabs(alpha) < infinity<V>() && width < infinity<V>() && !is_empty(offset);
  return {f.image.range, select(usable, offset, entire<V>()), alpha, V{}, f.partial};
}

// A function of two operands by its mean value form, about the middles of their ranges.
template <class V>
struct Surface {
  Interval<V> range, at_middle;
  Interval<V> by_x, by_y;  // the derivatives; unbounded where the function may jump
  Mask<V> partial;
};

template <class V>
TESSERA_RULE Relation<V> relate_surface(const Surface<V>& f, const Operand<V>& x,
                                        const Operand<V>& y) {
  const Interval<V> mx = point(midpoint(x.range));
  const Interval<V> my = point(midpoint(y.range));
  const Interval<V> alpha = point(midpoint(f.by_x));
  const Interval<V> beta = point(midpoint(f.by_y));
  const Interval<V> offset = f.at_middle + alpha * (point(x.centre) - mx) +
                             beta * (point(y.centre) - my) + (f.by_x - alpha) * (x.range - mx) +
                             (f.by_y - beta) * (y.range - my);
  const V size = (vabs(alpha.lo) + vabs(beta.lo)) + (vabs(mx.lo) + vabs(my.lo));
  const Mask<V> usable = size < infinity<V>() && !f.partial && !is_empty(offset);
  return {f.range, select(usable, offset, entire<V>()), alpha.lo, beta.lo, f.partial};
}

// The angle of the point (b, a), or a^b.
template <class V>
TESSERA_RULE Surface<V> surface_of(Op op, Interval<V> a, Interval<V> b) {
  Interval<V> at[2];
  for (int turn = 0; turn < 2; ++turn) {
    const Interval<V> x = turn == 0 ? a : point(midpoint(a));
    const Interval<V> y = turn == 0 ? b : point(midpoint(b));
    at[turn] = op == Op::atan2 ? atan2_range(x, y) : real_power_image(x, y).range;
  }
  if (op == Op::real_power) {
    return {at[0], at[1], select(a.lo > V{}, b * at[0] / a, entire<V>()),
            at[0] * log_image(a).range, a.lo < V{} || (a.lo == V{} && b.lo <= V{})};
  }
  const Interval<V> norm = square(a) + square(b);
  const Mask<V> jumps = a.lo < V{} && a.hi >= V{} && b.lo < V{};
  return {at[0], at[1], select(jumps, entire<V>(), b / norm), -a / norm,
          has_zero(a) && has_zero(b)};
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
    case Op::max: {
      const Relation<V> extreme = relate_extreme(x, y, op == Op::max);
      return exponent == 0 ? extreme
                           : Relation<V>{extreme.range, point(x.centre), one, V{}, Mask<V>{}};
    }
    default: break;
  }
  if (op == Op::atan2 || (op == Op::real_power && exponent == 0))
    return relate_surface(surface_of(op, x.range, y.range), x, y);
  return relate_curve(curve_of(op, x.range, exponent, y.range), x, op == Op::abs);
}

}  // namespace tessera::kernels
