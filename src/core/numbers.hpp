// Copies of columns of numbers, from their own type into another.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/calendar.hpp"
#include "core/rows.hpp"

namespace tessera {

// The same numbers, without the first `count`.
inline Numbers without_first(Numbers numbers, std::size_t count) {
  numbers.first =
      static_cast<const char*>(numbers.first) + static_cast<std::ptrdiff_t>(count) * numbers.stride;
  return numbers;
}

// The columns of a matrix whose first is given. They are `step` bytes apart.
std::vector<Numbers> columns_of(Numbers first, std::size_t width, std::ptrdiff_t step);

// All the columns as one run of numbers, if they lie row by row without gaps.
std::optional<Numbers> as_one_run(std::span<const Numbers> columns);

// Whether every number of that type is a float too.
inline bool fits_float(const Numbers& numbers) {
  return numbers.size <= (numbers.kind == Numbers::Kind::real ? 4 : 2);
}

// The value of a half-precision number.
inline float half_value(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float size = exponent == 31 ? (fraction == 0 ? HUGE_VALF : std::nanf(""))
                     : exponent == 0
                         ? std::ldexp(static_cast<float>(fraction), -24)
                         : std::ldexp(static_cast<float>(fraction + 1024), exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

// Doubles round integers of this type from 2^53 on, so as categories those go by their digits.
inline bool is_long_integer(const Numbers& numbers) {
  return numbers.size == 8 && numbers.kind != Numbers::Kind::real;
}
inline bool may_be_rounded(double integer) { return std::abs(integer) >= 0x1p53; }
std::string spell_long_integer(const Numbers& numbers, std::size_t row);

Calendar calendar_of(const Rows::Column& column);

// Writes the columns' first `rows` numbers, row by row. `T` is double, float or std::uint8_t, and
// all NaNs become the same one. Throws InputError for a type that it does not know.
template <class T>
void interleave(std::span<const Numbers> columns, std::size_t rows, T* to);

std::vector<double> widened(const Numbers& numbers, std::size_t count);

}  // namespace tessera
