// Rounding to the numbers of IEEE 754's half precision: 11 bits, up to 65,504.
#pragma once

#include "kernels/interval/interval.hpp"

namespace tessera::kernels {

inline constexpr double largest_half = 65504;

// The distance between the half-precision numbers around a moderate `x`.
template <class V>
TESSERA_RULE V half_step(V x) {
  return vmax(from_bits<V>(bits_of(x) & bits_of(infinity<V>())), splat<V>(0x1p-14)) *
         splat<V>(0x1p-10);
}

// Returns the nearest finite half-precision number. Adding `shift` drops the bits below a step.
template <class V>
TESSERA_RULE V nearest_half(V x) {
  const V size = vmin(vabs(x), splat<V>(largest_half));
  const V shift = half_step(size) * splat<V>(is_single<V> ? 0x1p23 : 0x1p52);
  return flip_by((size + shift) - shift, x);
}

template <class V>
TESSERA_RULE V half_up(V x) {
  const V nearest = nearest_half(x);
  return x <= splat<V>(largest_half) ? (nearest < x ? nearest + half_step(x) : nearest)
                                     : infinity<V>();
}

template <class V>
TESSERA_RULE Interval<V> half_outward(Interval<V> x) {
  return empty_if(is_empty(x), Interval<V>{-half_up(-x.lo), half_up(x.hi)});
}

// Rounds `x`, and adds `weight` times its error to `remainder`.
template <class V>
TESSERA_RULE V to_half(V x, V weight, V& remainder) {
  const V nearest = nearest_half(x);
  remainder = add_up(remainder, mul_up(radius_about(point(x), nearest), weight));
  return nearest;
}

}  // namespace tessera::kernels
