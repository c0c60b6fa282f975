// IEEE 754 operations rounded down or up. CUDA and AVX-512 have them as instructions. Elsewhere
// the result is rounded to nearest and moved one step if its exact residual says so, which gives
// the same bits. No rounding mode is ever changed.
#pragma once

#include "kernels/interval/lanes.hpp"

namespace tessera::kernels {

// The next number above `x`, which must be below +infinity.
template <class V>
TESSERA_RULE V next_up(V x) {
  const Bits<V> bits = bits_of(x + V{});  // -0 becomes +0
  return from_bits<V>(bits < 0 ? bits - 1 : bits + 1);
}

template <class V>
TESSERA_RULE V next_down(V x) {
  return -next_up(-x);
}

// Whether a fused residual is negative. One that underflows keeps its sign in the zero, an exact
// one is +0, and one from infinite operands is not a number.
template <class V>
TESSERA_RULE Mask<V> is_negative(V residual) {
  return bits_of(residual) < 0 && residual <= V{};
}

template <class V>
TESSERA_RULE V add_up(V a, V b) {
  // Subtracting the larger operand is exact, and the other test cannot be true in error.
  const V sum = a + b;
  return (sum - a < b || sum - b < a) ? next_up(sum) : sum;
}

template <class V>
TESSERA_RULE V mul_up(V a, V b) {
  const V product = a * b;
  return is_negative(fmadd(-a, b, product)) ? next_up(product) : product;
}

template <class V>
TESSERA_RULE V div_up(V a, V b) {
  const V quotient = a / b;
  return is_negative(fmadd(quotient, vabs(b), -flip_by(a, b))) ? next_up(quotient) : quotient;
}

// The roots take +0 or more.
template <class V>
TESSERA_RULE V sqrt_up(V a) {
  const V root = vsqrt(a);
  return is_negative(fmadd(root, root, -a)) ? next_up(root) : root;
}

template <class V>
TESSERA_RULE V sqrt_down(V a) {
  const V root = vsqrt(a);
  return is_negative(fmadd(-root, root, a)) ? next_down(root) : root;
}

#if defined(__CUDA_ARCH__)
#define TESSERA_NATIVE_ROUNDING(V, PREFIX)                         \
  TESSERA_RULE V add_up(V a, V b) { return PREFIX##add_ru(a, b); } \
  TESSERA_RULE V mul_up(V a, V b) { return PREFIX##mul_ru(a, b); } \
  TESSERA_RULE V div_up(V a, V b) { return PREFIX##div_ru(a, b); } \
  TESSERA_RULE V sqrt_up(V a) { return PREFIX##sqrt_ru(a); }       \
  TESSERA_RULE V sqrt_down(V a) { return PREFIX##sqrt_rd(a); }
TESSERA_NATIVE_ROUNDING(float, __f)
TESSERA_NATIVE_ROUNDING(double, __d)
#undef TESSERA_NATIVE_ROUNDING
#elif defined(__AVX512F__) && !defined(__CUDACC__)
inline constexpr int upward = _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC;
inline constexpr int downward = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
#define TESSERA_NATIVE_ROUNDING(V, SUFFIX)                                            \
  TESSERA_RULE V add_up(V a, V b) { return _mm512_add_round_##SUFFIX(a, b, upward); } \
  TESSERA_RULE V mul_up(V a, V b) { return _mm512_mul_round_##SUFFIX(a, b, upward); } \
  TESSERA_RULE V div_up(V a, V b) { return _mm512_div_round_##SUFFIX(a, b, upward); } \
  TESSERA_RULE V sqrt_up(V a) { return _mm512_sqrt_round_##SUFFIX(a, upward); }       \
  TESSERA_RULE V sqrt_down(V a) { return _mm512_sqrt_round_##SUFFIX(a, downward); }
TESSERA_NATIVE_ROUNDING(__v16sf, ps)
TESSERA_NATIVE_ROUNDING(__v8df, pd)
#undef TESSERA_NATIVE_ROUNDING
#endif

template <class V>
TESSERA_RULE V add_down(V a, V b) {
  return -add_up(-a, -b);
}

template <class V>
TESSERA_RULE V sub_up(V a, V b) {
  return add_up(a, -b);
}

template <class V>
TESSERA_RULE V sub_down(V a, V b) {
  return -add_up(-a, b);
}

template <class V>
TESSERA_RULE V mul_down(V a, V b) {
  return -mul_up(-a, b);
}

template <class V>
TESSERA_RULE V div_down(V a, V b) {
  return -div_up(-a, b);
}

// A double as the nearest `T` on one side of it.
template <class T>
TESSERA_RULE T narrow_up(double x) {
  const T nearest = static_cast<T>(x);
  return nearest < x ? next_up(nearest) : nearest;
}

template <class T>
TESSERA_RULE T narrow_down(double x) {
  return -narrow_up<T>(-x);
}

}  // namespace tessera::kernels
