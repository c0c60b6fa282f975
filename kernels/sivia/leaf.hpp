// What a settled box adds to the tally.
#pragma once

#include "kernels/interval/elementary.hpp"
#include "kernels/sivia/pass.hpp"

namespace tessera::kernels {

// A share in units of 2^-32, rounded outward. Scaling by a power of two is exact.
template <class T>
TESSERA_RULE std::uint64_t share_units_down(T share) {
  return static_cast<std::int64_t>(share * T(0x1p32));
}

template <class T>
TESSERA_RULE std::uint64_t share_units_up(T share) {
  const auto whole = static_cast<std::int64_t>(share * T(0x1p32));
  return whole + (static_cast<T>(whole) < share * T(0x1p32) ? 1 : 0);
}

// What a leaf of this weight adds to one word of the tally's tail.
template <class T>
TESSERA_RULE std::uint64_t weight_units(int word, int status, Interval<T> weight,
                                        Interval<T> share) {
  const bool of_set = word >= TallyTail::surely;
  if (of_set ? status == static_cast<int>(BoxStatus::outer) : word != TallyTail::inner + status)
    return 0;
  const bool up = word == TallyTail::boundary || word == TallyTail::maybe;
  const double part = !of_set || status == static_cast<int>(BoxStatus::inner) ? 1
                      : up                                                    ? share.hi
                                                                              : share.lo;
  const double units =
      (up ? mul_up<double>(weight.hi, part) : mul_down<double>(weight.lo, part)) * 0x1p62;
  const auto whole = static_cast<std::int64_t>(units);
  return whole + (up && static_cast<double>(whole) < units ? 1 : 0);
}

// Bounds on the probability that a leaf of this weight adds to the set.
template <class T>
TESSERA_RULE Interval<double> mass_in_set(int status, Interval<T> weight, Interval<T> share) {
  if (status == static_cast<int>(BoxStatus::inner)) return {weight.lo, weight.hi};
  if (status != static_cast<int>(BoxStatus::boundary)) return {0, 0};
  return {mul_down<double>(weight.lo, share.lo), mul_up<double>(weight.hi, share.hi)};
}

// What that adds to one word of the tally's tail. The last digit is rounded outward.
TESSERA_RULE std::uint64_t mass_digit(int word, Interval<double> mass) {
  const bool up = word >= TallyTail::maybe_mass;
  const int digit = word - (up ? TallyTail::maybe_mass : TallyTail::surely_mass);
  const std::int64_t bits = bits_of(up ? mass.hi : mass.lo);
  if (bits <= 0) return 0;
  constexpr std::uint64_t lead = std::uint64_t{1} << Format<double>::mantissa;
  const std::uint64_t mantissa = static_cast<std::uint64_t>(bits) % lead + lead;
  const int shift = static_cast<int>(bits >> Format<double>::mantissa) - Format<double>::bias -
                    Format<double>::mantissa + first_mass_bits + 32 * digit;
  const std::uint64_t units = shift >= 32 || shift <= -64 ? 0
                              : shift >= 0                ? mantissa << shift
                                                          : mantissa >> -shift;
  return (units & 0xffffffffU) + (up && digit + 1 == mass_digits && shift < 0 ? 1 : 0);
}

// `cell(i)` is the code of side i.
template <class T, class Cell>
TESSERA_RULE std::uint64_t hash_leaf(const Cell& cell, int variables, int status) {
  std::uint64_t hash = status + 1;
  for (int i = 0; i < variables; ++i) {
    hash = (hash ^ widen_code<T>(cell(i))) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 32U;
  }
  return hash;
}

}  // namespace tessera::kernels
