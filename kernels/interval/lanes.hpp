// Lanes let a rule be written once. `V` is a float or a double (a GPU thread, or plain host code)
// or a GCC vector of them (a CPU kernel). Every operation here gives the same bits for each `V`.
// Comparisons give a mask, and `mask ? a : b` selects lane by lane.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/rule.hpp"
#include "kernels/device/intrinsics.hpp"

namespace tessera::kernels {

template <class T>
struct Format;

template <>
struct Format<float> {
  using Int = std::int32_t;
  static constexpr int mantissa = 23;
  static constexpr int bias = 127;
  static constexpr float unit = 0x1p-24F;   // u: the relative error of one rounding
  static constexpr float speck = 0x1p-63F;  // outweighs all underflow, yet is far from subnormal
  static constexpr float smallest_normal = 0x1p-126F;
  static constexpr float largest = 0x1.fffffep127F;
  static constexpr float infinity = __builtin_huge_valf();
};

template <>
struct Format<double> {
  using Int = std::int64_t;
  static constexpr int mantissa = 52;
  static constexpr int bias = 1023;
  static constexpr double unit = 0x1p-53;
  static constexpr double speck = 0x1p-511;
  static constexpr double smallest_normal = 0x1p-1022;
  static constexpr double largest = 0x1.fffffffffffffp1023;
  static constexpr double infinity = __builtin_huge_val();
};

template <class V, bool = std::is_floating_point_v<V>>
struct Lanes {
  using Real = V;
  using Bits = typename Format<V>::Int;
  static constexpr int count = 1;
};

template <class V>
struct Lanes<V, false> {
  using Real = std::remove_cvref_t<decltype(V{}[0])>;
  using Bits = decltype(V{} < V{});
  static constexpr int count = sizeof(V) / sizeof(Real);
};

template <class V>
using Real = typename Lanes<V>::Real;
template <class V>
using Bits = typename Lanes<V>::Bits;  // signed integers as wide as the lanes
template <class V>
using Mask = decltype(V{} < V{});
template <class V>
using FormatOf = Format<Real<V>>;
template <class V>
inline constexpr bool is_single = sizeof(Real<V>) == sizeof(float);

template <class V>
TESSERA_RULE V splat(double value) {
  return static_cast<Real<V>>(value) - V{};
}

template <class V>
TESSERA_RULE Bits<V> splat_bits(std::int64_t value) {
  return static_cast<typename FormatOf<V>::Int>(value) + Bits<V>{};
}

template <class V>
TESSERA_RULE Bits<V> bits_of(V value) {
  return __builtin_bit_cast(Bits<V>, value);
}

template <class V>
TESSERA_RULE V from_bits(Bits<V> bits) {
  return __builtin_bit_cast(V, bits);
}

// `W` is `T` or a vector of it.
template <class W, class T>
TESSERA_RULE W load(const T* from) {
  if constexpr (std::is_arithmetic_v<W>) {
    return *from;
  } else {
    W value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }
}

template <class W, class T>
TESSERA_RULE void store(T* to, W value) {
  if constexpr (std::is_arithmetic_v<W>) {
    *to = value;
  } else {
    __builtin_memcpy(to, &value, sizeof value);
  }
}

template <class W>
TESSERA_RULE auto in_lane(const W& values, int lane) {
  if constexpr (std::is_arithmetic_v<W>) {
    return values;
  } else {
    return values[lane];
  }
}

// For skipping work that no lane needs. A lane's result must not depend on the answer.
template <class M>
TESSERA_RULE bool any(M mask) {
  if constexpr (std::is_arithmetic_v<M>) {
    return mask;
#if defined(__AVX512F__) && !defined(__CUDACC__)
  } else if constexpr (sizeof(M) == 64) {
    return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
#endif
#if defined(__AVX2__) && !defined(__CUDACC__)
  } else if constexpr (sizeof(M) == 32) {
    return _mm256_testz_si256(__m256i(mask), __m256i(mask)) == 0;
#endif
  } else {
    bool found = false;
    for (unsigned i = 0; i < sizeof(M) / sizeof(mask[0]); ++i) found |= mask[i] != 0;
    return found;
  }
}

// As `any`, but a GPU's whole warp gets one result, so that its threads stay in step.
template <class M>
TESSERA_RULE bool any_nearby(M mask) {
#if defined(__CUDA_ARCH__)
  return __any_sync(__activemask(), mask) != 0;
#else
  return any(mask);
#endif
}

// a * b + c, rounded once.
template <class V>
TESSERA_RULE V fmadd(V a, V b, V c) {
  if constexpr (std::is_same_v<V, float>) {
    return __builtin_fmaf(a, b, c);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_fma(a, b, c);
  } else {
    for (int i = 0; i < Lanes<V>::count; ++i) c[i] = fmadd<Real<V>>(a[i], b[i], c[i]);
    return c;
  }
}

template <class V>
TESSERA_RULE V vsqrt(V a) {
  if constexpr (std::is_same_v<V, float>) {
    return __builtin_sqrtf(a);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_sqrt(a);
  } else {
    for (int i = 0; i < Lanes<V>::count; ++i) a[i] = vsqrt<Real<V>>(a[i]);
    return a;
  }
}

template <class V>
TESSERA_RULE V vabs(V a) {
  if constexpr (std::is_same_v<V, float>) {
    return __builtin_fabsf(a);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_fabs(a);
  } else {
    return from_bits<V>(bits_of(a) & ~bits_of(splat<V>(-0.0)));
  }
}

// `a`, negated where `sign` has its sign bit set.
template <class V>
TESSERA_RULE V flip_by(V a, V sign) {
  return from_bits<V>(bits_of(a) ^ (bits_of(sign) & bits_of(splat<V>(-0.0))));
}

// These give `b` if either is not a number.
template <class V>
TESSERA_RULE V vmin(V a, V b) {
  return a < b ? a : b;
}

template <class V>
TESSERA_RULE V vmax(V a, V b) {
  return a > b ? a : b;
}

#if defined(__AVX2__) && !defined(__CUDACC__)
#define TESSERA_NATIVE_LANES(V, PREFIX, SUFFIX)                                    \
  TESSERA_RULE V fmadd(V a, V b, V c) { return PREFIX##_fmadd_##SUFFIX(a, b, c); } \
  TESSERA_RULE V vsqrt(V a) { return PREFIX##_sqrt_##SUFFIX(a); }                  \
  TESSERA_RULE V vmin(V a, V b) { return PREFIX##_min_##SUFFIX(a, b); }            \
  TESSERA_RULE V vmax(V a, V b) { return PREFIX##_max_##SUFFIX(a, b); }
#if defined(__AVX512F__)
TESSERA_NATIVE_LANES(__v16sf, _mm512, ps)
TESSERA_NATIVE_LANES(__v8df, _mm512, pd)
#else
TESSERA_NATIVE_LANES(__v8sf, _mm256, ps)
TESSERA_NATIVE_LANES(__v4df, _mm256, pd)
#endif
#undef TESSERA_NATIVE_LANES
#endif

// These are one instruction on a GPU, but neither operand may be NaN, and a zero's sign may differ.
template <class V>
TESSERA_RULE V finite_min(V a, V b) {
#if defined(__CUDA_ARCH__)
  return ::min(a, b);
#else
  return vmin(a, b);
#endif
}

template <class V>
TESSERA_RULE V finite_max(V a, V b) {
#if defined(__CUDA_ARCH__)
  return ::max(a, b);
#else
  return vmax(a, b);
#endif
}

#if !defined(__CUDACC__)
// The widest vector of `T` in the instruction set that this file is built for.
template <class T>
struct Widest {
#if defined(__AVX512F__)
  static constexpr int bytes = 64;
#elif defined(__AVX2__)
  static constexpr int bytes = 32;
#else
  static constexpr int bytes = 16;
#endif
  typedef T Type __attribute__((vector_size(bytes)));  // NOLINT(modernize-use-using)
};

// Without an instruction for it, a fused multiply-add is a call for each lane, so vectors gain
// nothing.
#if defined(__x86_64__) && !defined(__AVX2__)
template <class T>
using Vector = T;
#else
template <class T>
using Vector = typename Widest<T>::Type;
#endif
#endif

}  // namespace tessera::kernels
