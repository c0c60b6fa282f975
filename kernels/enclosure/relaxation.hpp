// Straight lines and parabolas that stay close to tanh and ReLU over an interval, rounding
// included.
#pragma once

#include "kernels/interval/elementary.hpp"

namespace tessera::kernels {

// For |d| <= rho, f(c + d) is within `remainder` of value + slope d.
template <class V>
struct Relaxation {
  V value, slope, remainder;
  V growth;  // about remainder / rho
};

template <class V>
TESSERA_RULE Relaxation<V> either_line(Mask<V> first, const Relaxation<V>& a,
                                       const Relaxation<V>& b) {
  return {first ? a.value : b.value, first ? a.slope : b.slope, first ? a.remainder : b.remainder,
          first ? a.growth : b.growth};
}

// With y = tanh |c|, s = 1 - y^2 and T = tanh d, tanh(|c| + d) = y + s T / (1 + y T). For
// |d| <= rho <= 1 that is below the tangent by at most s rho^2 max(y + rho / 3,
// y (1 + 2 rho / 3 + 0.53 rho^2)), and above it by at most s rho^2 max(0, rho / 3 - 0.58 y).
// As y is within 4 u and s within 9 u, all errors together are under (8 + 56 rho) u.
template <class V>
TESSERA_RULE Relaxation<V> relax_tanh_by_tangent(V c, V rho) {
  const V y = tanh_nearly(vabs(c));
  const V slope = fmadd(-y, y, splat<V>(1));
  const V third = rho * splat<V>(0.33334);
  const V steep = fmadd(fmadd(rho, splat<V>(0.53), splat<V>(0.66667)), rho, splat<V>(1));
  const V below = finite_max(y + third, y * steep);
  const V above = finite_max(fmadd(y, splat<V>(-0.58), third), V{});
  const V scale = slope * rho * splat<V>(0.5);
  const V growth = fmadd(scale, above + below, units<V>(56));
  return {flip_by(fmadd(scale * rho, above - below, y), c), slope, fmadd(growth, rho, units<V>(8)),
          growth};
}

template <class V>
TESSERA_RULE V signed_tanh_nearly(V x) {
  return flip_by(tanh_nearly(vabs(x)), x);
}

template <class V>
TESSERA_RULE Interval<V> tanh_at_ends(V c, V rho) {
  return {signed_tanh_nearly(sub_down(c, rho)), signed_tanh_nearly(add_up(c, rho))};
}

// A slope no steeper than tanh anywhere in the interval leaves a rising remainder, which the two
// ends bound. The affine bound then spans just the natural range.
template <class V>
TESSERA_RULE Relaxation<V> relax_tanh_by_ends(Interval<V> ends, V rho, bool sloped) {
  const V outer = finite_max(vabs(ends.lo), vabs(ends.hi));
  const V slope = sloped ? vmax(fmadd(-outer, outer, splat<V>(1)) - units<V>(16), V{}) : V{};
  const V remainder = fmadd(-slope, rho, (ends.hi - ends.lo) * splat<V>(0.5)) + units<V>(12);
  return {(ends.lo + ends.hi) * splat<V>(0.5), slope, remainder, remainder / rho};
}

template <class V>
TESSERA_RULE Relaxation<V> relax_tanh(V c, V rho, bool linear) {
  if (!linear) return relax_tanh_by_ends(tanh_at_ends(c, rho), rho, false);
  const Relaxation<V> near = relax_tanh_by_tangent(c, rho);
  const Mask<V> wide = rho > splat<V>(1);
  if (!any(wide)) return near;
  return either_line(wide, relax_tanh_by_ends(tanh_at_ends(c, rho), rho, true), near);
}

// For |d| <= rho, f(c + d) is within the line's remainder of the line plus curve d^2.
template <class V>
struct Parabola {
  Relaxation<V> line;
  V curve;
};

// With y = tanh c and s = 1 - y^2, Taylor's terms after y + s d are -y s d^2, s (2/3 - s) d^3 and
// y s (s - 1/3) d^4. The fifth derivative is at most 16 s e^(2 |d|), so for |d| <= rho <= 1 the
// rest is under 0.195 s rho^5. By Chebyshev, d^3 is within rho^3 / 4 of 3 rho^2 d / 4, and d^4
// within rho^4 / 8 of rho^2 d^2 - rho^4 / 8. As y is within 4 u, s within 9 u and each later factor
// within 15 u, all errors together are under (8 + 72 rho) u.
template <class V>
TESSERA_RULE Parabola<V> fit_tanh_by_series(V y, V rho) {
  const V s = fmadd(-y, y, splat<V>(1));
  const V square = rho * rho;
  const V third = s * (splat<V>(2.0 / 3) - s) * square;
  const V fourth = y * s * (s - splat<V>(1.0 / 3)) * square;
  const V eighth = rho * splat<V>(0.125);
  const V rest = fmadd(s * splat<V>(0.195) * square, square,
                       fmadd(vabs(fourth), eighth, vabs(third) * splat<V>(0.25)));
  return {{fmadd(-fourth * eighth, rho, y), fmadd(third, splat<V>(0.75), s),
           fmadd(rest + units<V>(72), rho, units<V>(8)), fmadd(rest, splat<V>(3), units<V>(72))},
          fmadd(-y, s, fourth)};
}

// With y = tanh c, the quartic through tanh at d / rho = 0, +-1 / sqrt 2 and +-1 is the sum of k_i
// times Chebyshev's T_i(d / rho), and the last two terms join the remainder. The fifth derivative
// is at most 16 s, for the greatest slope s in the interval, and the nodes' polynomial is at most
// 0.1161, so the quartic errs by under 0.0155 s rho^5. For rho <= 3 each value is within 12 u,
// which moves the quartic by under 24 u, and the sums and quotients add under 40 u.
template <class V>
TESSERA_RULE Parabola<V> fit_tanh_by_nodes(V c, V rho, V y, Interval<V> ends) {
  const V half = splat<V>(0.5);
  const V root = splat<V>(0.70710678118654752);
  const V left = signed_tanh_nearly(fmadd(-rho, root, c));
  const V right = signed_tanh_nearly(fmadd(rho, root, c));
  const V outer_even = (ends.hi + ends.lo) * half, outer_odd = (ends.hi - ends.lo) * half;
  const V inner_even = (right + left) * half, inner_odd = (right - left) * root;
  const V even = (outer_even + y) * half;
  const V k2 = (outer_even - y) * half;
  const V nearest = finite_max(finite_max(ends.lo, -ends.hi), V{});
  const V slope = fmadd(-nearest, nearest, splat<V>(1)) + units<V>(16);
  const V square = rho * rho;
  const V remainder = fmadd(vabs(even - inner_even) + vabs(outer_odd - inner_odd), half,
                            fmadd(slope * splat<V>(0.0156) * rho, square * square, units<V>(64)));
  const V inverse = splat<V>(1) / rho;
  return {{fmadd(even + inner_even, half, -k2),
           finite_max((outer_odd + inner_odd) * half * inverse, V{}), remainder,
           remainder * inverse * splat<V>(3)},
          (k2 + k2) * inverse * inverse};
}

// Takes the closest of the fits that hold at this width.
template <class V>
TESSERA_RULE Parabola<V> fit_tanh(V c, V rho) {
  const V y = signed_tanh_nearly(c);
  Parabola<V> best = fit_tanh_by_series(y, rho);
  const Mask<V> wide = rho > splat<V>(0.5);
  if (!any(wide)) return best;
  const auto take = [&](Mask<V> where, const Parabola<V>& other) {
    best = {either_line(where, other.line, best.line), where ? other.curve : best.curve};
  };
  const Interval<V> ends = tanh_at_ends(c, rho);
  take(rho > splat<V>(1), {relax_tanh_by_ends(ends, rho, true), V{}});
  const Parabola<V> fitted = fit_tanh_by_nodes(c, rho, y, ends);
  take(wide && rho <= splat<V>(3) && fitted.line.remainder < best.line.remainder, fitted);
  return best;
}

// max(x, leak x) for a leak from 0 to 1. A rounded sum has the exact sum's sign, so a neuron is
// never taken for stable in error.
template <class V>
TESSERA_RULE Relaxation<V> relax_relu(V c, V rho, V leak) {
  const V one = splat<V>(1);
  const V a = c - rho;
  const V b = c + rho;
  const Mask<V> unstable = a < V{} && b > V{};
  const V slope =
      unstable ? vmin(fmadd(b / (rho + rho), one - leak, leak), one) : (a >= V{} ? one : leak);
  const V lift = unstable ? vmax((leak - slope) * a, (one - slope) * b) * splat<V>(0.5) : V{};
  return {fmadd(slope, c, lift), slope, unstable ? fmadd(rho, units<V>(8), lift) : V{},
          unstable ? (slope - leak) * (one - slope) : V{}};
}

// The natural extension of the same, as a line without slope.
template <class V>
TESSERA_RULE Relaxation<V> flatten_relu(V c, V rho, V leak) {
  const Interval<V> x = around(c, rho);
  const Interval<V> y{vmax(x.lo, mul_down(x.lo, leak)), vmax(x.hi, mul_up(x.hi, leak))};
  const V middle = midpoint(y);
  return {middle, V{}, radius_about(y, middle), V{}};
}

}  // namespace tessera::kernels
