// The weights and constants of a graph. Where no double holds one exactly, as after a batch
// normalisation, it is enclosed.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "ir/domain.hpp"

namespace tessera {

inline bool is_point(Enclosed x, double value) { return x.lo == value && x.hi == value; }

// The interval product, with short cuts for the commonest factors.
inline Enclosed times(Enclosed a, Enclosed b) {
  if (is_point(a, 1) || is_point(b, 0)) return b;
  if (is_point(b, 1) || is_point(a, 0)) return a;
  if (a.lo != a.hi) return a * b;
  return {kernels::mul_down(a.lo, a.lo > 0 ? b.lo : b.hi),
          kernels::mul_up(a.lo, a.lo > 0 ? b.hi : b.lo)};
}

class Constants {
 public:
  Constants() = default;
  explicit Constants(std::vector<double> exact) : lower_(std::move(exact)) {}
  Constants(std::size_t count, Enclosed value)
      : lower_(count, value.lo), upper_(value.lo == value.hi ? 0 : count, value.hi) {}

  [[nodiscard]] std::size_t size() const { return lower_.size(); }
  [[nodiscard]] bool is_exact() const { return upper_.empty(); }
  [[nodiscard]] bool is_finite() const {
    const auto finite = [](double x) { return std::isfinite(x); };
    return std::ranges::all_of(lower_, finite) && std::ranges::all_of(upper_, finite);
  }
  [[nodiscard]] Enclosed operator[](std::size_t place) const {
    return {lower_[place], is_exact() ? lower_[place] : upper_[place]};
  }
  [[nodiscard]] double nearest(std::size_t place) const {
    const Enclosed x = (*this)[place];
    return x.lo == x.hi ? x.lo : midpoint(x);
  }

  void set(std::size_t place, Enclosed value) {
    if (is_exact() && value.lo != value.hi) upper_ = lower_;
    lower_[place] = value.lo;
    if (!is_exact()) upper_[place] = value.hi;
  }
  void push_back(Enclosed value) {
    lower_.emplace_back();
    if (!is_exact()) upper_.emplace_back();
    set(size() - 1, value);
  }

 private:
  std::vector<double> lower_, upper_;  // The second is empty if all are exact.
};

}  // namespace tessera
