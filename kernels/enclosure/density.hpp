// The probability of a box's side, and how far its distribution there is from uniform.
#pragma once

#include "kernels/interval/special.hpp"

namespace tessera::kernels {

TESSERA_RULE Interval<double> normal_density(Interval<double> z) {
  return around(0x1.9884533d43651p-2, 0x1p-53) * exp_image(square(z) * point(-0.5)).range;
}

// P(Z > z) for z >= 0. From 3 on it is Laplace's continued fraction, whose successive convergents
// lie on both sides of it. Their terms are positive, so each step adds at most two roundings.
TESSERA_RULE Interval<double> normal_tail(double z) {
  if (z < 3) {
    const Interval<double> x = point(z) * around(0x1.6a09e667f3bcdp-1, 0x1p-52);
    return (point(1.0) - erf_image(x).range) * point(0.5);
  }
  constexpr int steps = 48;
  const double own = vmin(z, 40.0);
  double low = own, high = own + (steps + 1) / own;
  for (int k = steps; k > 0; --k) {
    const double next = own + k / high;
    high = own + k / low;
    low = next;
  }
  const Interval<double> tail = normal_density(point(own)) / Interval<double>{low, high} *
                                around(1.0, (2 * steps + 8) * Format<double>::unit);
  return {z > own ? 0 : tail.lo, tail.hi};
}

// The tail falls no faster than the density at the lower end.
TESSERA_RULE Interval<double> normal_tail(Interval<double> z) {
  if (z.lo == infinity<double>()) return {0, 0};
  const Interval<double> first = normal_tail(z.lo);
  return {vmax((first - normal_density(point(z.lo)) * (point(z.hi) - point(z.lo))).lo, 0.0),
          first.hi};
}

// P(a < Z < b), where a is at most b. Each half-line is taken from its own end, so that the result
// is accurate in proportion to its size.
TESSERA_RULE Interval<double> normal_mass(Interval<double> a, Interval<double> b) {
  Interval<double> mass{0, 0};
  for (int half = 0; half < 2; ++half) {
    const Interval<double> near = max(half == 0 ? a : -b, point(0.0));
    const Interval<double> far = max(half == 0 ? b : -a, point(0.0));
    if (far.hi > 0) mass = mass + normal_tail(near) - normal_tail(far);
  }
  return mass;
}

// On a side, let t run from -1 to 1. It is distributed as s + e, where s is uniform and e, which
// depends on s, lies in `shift`. Its density is within a factor of exp(bend) of exp(a t) / 2 for
// some |a| <= tilt, and likewise within exp(bend + tilt^2 / 6) from below.
struct SideMeasure {
  Interval<double> mass{0, 0}, shift{0, 0};
  double tilt = 0, bend = 0;
};

// A distribution's density, where it is smooth.
struct Density {
  enum class Kind : std::uint8_t { flat, normal, log_normal, exponential };

  [[nodiscard]] TESSERA_RULE Interval<double> standard(Interval<double> x) const {
    if (kind == Kind::log_normal)
      x = x.hi > 0 ? log_image(x).range
                   : Interval<double>{-infinity<double>(), -Format<double>::largest};
    return (x - location) / scale;
  }

  // Where a side is so narrow that its ends' tails cancel, its width and density say more.
  [[nodiscard]] TESSERA_RULE Interval<double> mass(Interval<double> from,
                                                   Interval<double> to) const {
    const Interval<double> a = standard(from), b = standard(to), all = hull(a, b);
    const bool falls = kind == Kind::exponential;
    Interval<double> found = falls ? exp_image(-a).range - exp_image(-b).range : normal_mass(a, b);
    if (all.hi - all.lo < 1e-3)
      found = intersect(found, (b - a) * (falls ? exp_image(-all).range : normal_density(all)));
    return intersect(found / total, Interval<double>{0, 1});
  }

  // If the slope of the log density in t lies from a to b, then t is stochastically between the two
  // exponential tilts of s. By Jensen and Hoeffding, a tilt of a moves s by from 0 to a / 2.
  [[nodiscard]] TESSERA_RULE SideMeasure measure(Interval<double> from, Interval<double> to) const {
    const Interval<double> x = hull(from, to), one{1, 1};
    const Interval<double> slope = (from - to) * point(0.5) *
                                   (kind == Kind::exponential ? one / scale
                                    : kind == Kind::normal    ? standard(x) / scale
                                                              : (one + standard(x) / scale) / x);
    const double spread = sub_up(slope.hi, slope.lo);
    return {mass(from, to),
            {vmax(mul_down(vmin(slope.lo, 0.0), 0.5), -2.0),
             vmin(mul_up(vmax(slope.hi, 0.0), 0.5), 2.0)},
            vmin(vabs(midpoint(slope)) + 0x1p-50 * abs(slope).hi, 1e9),
            vmin(kind == Kind::normal ? spread / 4 : spread, 1e9)};
  }

  Kind kind = Kind::flat;
  Interval<double> location{0, 0}, scale{1, 1};
  Interval<double> total{1, 1};  // the mass of the range to which it is truncated
};

}  // namespace tessera::kernels
