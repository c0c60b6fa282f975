// A box of real numbers. Its ends are often decimals that no double holds, so each is enclosed.
#pragma once

#include <string>
#include <vector>

#include "core/text.hpp"
#include "kernels/interval/interval.hpp"

namespace tessera {

using Enclosed = kernels::Interval<double>;

inline Enclosed enclose_decimal(const std::string& literal) {
  return {parse_rounded(literal, Rounding::down), parse_rounded(literal, Rounding::up)};
}

struct Variable {
  std::string name;
  Enclosed lower, upper;

  [[nodiscard]] Enclosed width() const { return upper - lower; }
  [[nodiscard]] Enclosed radius() const { return width() * kernels::point(0.5); }
  [[nodiscard]] Enclosed middle() const {
    return lower * kernels::point(0.5) + upper * kernels::point(0.5);
  }
};

using Domain = std::vector<Variable>;

inline Enclosed volume_of(const Domain& domain) {
  Enclosed volume = kernels::point(1.0);
  for (const Variable& variable : domain) volume = volume * variable.width();
  return volume;
}

}  // namespace tessera
