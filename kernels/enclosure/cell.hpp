// A box is a cell of the domain's regular bisection: one integer code for each variable. The code
// is the middle of the cell's side, in units of 2^-B of the domain's side, so its lowest set bit h
// is half the cell's width, and the two halves have the codes c - h/2 and c + h/2.
// B is 52 on the host and in double precision, and 23 in single precision.
#pragma once

#include <cstdint>

#include "kernels/interval/lanes.hpp"

namespace tessera::kernels {

inline constexpr int max_variables = 32;
inline constexpr int cell_bits = Format<double>::mantissa;
inline constexpr std::uint64_t whole_side = std::uint64_t{1} << (cell_bits - 1);

template <class T>
using Code = typename Format<T>::Int;

// How often a side can be halved.
template <class T>
inline constexpr int max_halvings = Format<T>::mantissa - 1;

template <class C>
TESSERA_RULE C half_width(C code) {
  return code & -code;
}

template <class T>
TESSERA_RULE Code<T> narrow_code(std::uint64_t code) {
  return static_cast<Code<T>>(code >> (cell_bits - Format<T>::mantissa));
}

template <class T>
TESSERA_RULE std::uint64_t widen_code(Code<T> code) {
  return static_cast<std::uint64_t>(code) << (cell_bits - Format<T>::mantissa);
}

// Enclosures work in coordinates that run from -1 to 1 over the domain, where a cell's centre and
// radius are exact.
template <class V>
TESSERA_RULE V unit_centre(Bits<V> code) {
  return from_bits<V>(code | bits_of(splat<V>(2))) - splat<V>(3);
}

template <class V>
TESSERA_RULE V unit_radius(Bits<V> code) {
  return from_bits<V>(half_width(code) | bits_of(splat<V>(2))) - splat<V>(2);
}

}  // namespace tessera::kernels
