// A Boolean feature: a plain test of one column.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/document.hpp"

namespace tessera {

struct Bit {
  // `is_set` tests a column that had only 0 and 1. A missing cell passes only `is_missing`.
  enum class Test : std::uint8_t { is_set, is_above, equals, is_missing };

  void fields(Archive& a);

  std::uint32_t column;
  Test test;
  double value;
};

inline bool passes(const Bit& bit, double cell) {
  if (bit.test <= Bit::Test::is_above) return cell > bit.value;
  return bit.test == Bit::Test::equals ? cell == bit.value : std::isnan(cell);
}

}  // namespace tessera
