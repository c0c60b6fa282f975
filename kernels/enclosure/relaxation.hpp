// Straight lines that stay close to tanh and ReLU over an interval, rounding included.
#pragma once

#include "kernels/interval/elementary.hpp"

namespace tessera::kernels {

// For |d| <= rho, f(c + d) is within `slack` of value + slope d.
template <class V>
struct Relaxation {
  V value, slope, slack;
  V growth;  // about slack / rho
};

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

// A slope no steeper than tanh anywhere in the interval leaves a rising remainder, which the two
// ends bound. The plane then spans just the natural range.
template <class V>
TESSERA_RULE Relaxation<V> relax_tanh_by_ends(V c, V rho, bool sloped) {
  const V a = sub_down(c, rho);
  const V b = add_up(c, rho);
  const V at_a = flip_by(tanh_nearly(vabs(a)), a);
  const V at_b = flip_by(tanh_nearly(vabs(b)), b);
  const V outer = finite_max(vabs(at_a), vabs(at_b));
  const V slope = sloped ? vmax(fmadd(-outer, outer, splat<V>(1)) - units<V>(16), V{}) : V{};
  const V slack = fmadd(-slope, rho, (at_b - at_a) * splat<V>(0.5)) + units<V>(12);
  return {(at_a + at_b) * splat<V>(0.5), slope, slack, slack / rho};
}

template <class V>
TESSERA_RULE Relaxation<V> relax_tanh(V c, V rho, bool linear) {
  if (!linear) return relax_tanh_by_ends(c, rho, false);
  const Relaxation<V> near = relax_tanh_by_tangent(c, rho);
  const Mask<V> wide = rho > splat<V>(1);
  if (!any(wide)) return near;
  const Relaxation<V> far = relax_tanh_by_ends(c, rho, true);
  return {wide ? far.value : near.value, wide ? far.slope : near.slope,
          wide ? far.slack : near.slack, wide ? far.growth : near.growth};
}

// max(x, leak x) for a leak from 0 to 1. A rounded sum has the exact sum's sign, so a neuron is
// never taken for stable in error.
template <class V>
TESSERA_RULE Relaxation<V> relax_relu(V c, V rho, V leak) {
  const V one = splat<V>(1);
  const V a = c - rho;
  const V b = c + rho;
  const Mask<V> bent = a < V{} && b > V{};
  const V slope =
      bent ? vmin(fmadd(b / (rho + rho), one - leak, leak), one) : (a >= V{} ? one : leak);
  const V lift = bent ? vmax((leak - slope) * a, (one - slope) * b) * splat<V>(0.5) : V{};
  return {fmadd(slope, c, lift), slope, bent ? fmadd(rho, units<V>(8), lift) : V{},
          bent ? (slope - leak) * (one - slope) : V{}};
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
