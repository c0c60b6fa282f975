// Jaulin and Walter's SIVIA, plainly: recursion, one box at a time, widest side first.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "kernels/interval/interval.hpp"

namespace tessera::reference {

using Interval = kernels::Interval<double>;
using Box = std::vector<Interval>;

struct Paving {
  std::uint64_t inner = 0, outer = 0, boundary = 0;
};

inline void sivia(const std::function<Interval(const Box&)>& f, Interval wanted, Box box,
                  double eps, Paving& paving) {
  const Interval y = f(box);
  const auto width = [](Interval side) { return side.hi - side.lo; };
  Interval& widest = *std::ranges::max_element(box, {}, width);
  if (y.hi < wanted.lo || y.lo > wanted.hi) {
    ++paving.outer;
  } else if (y.lo >= wanted.lo && y.hi <= wanted.hi) {
    ++paving.inner;
  } else if (width(widest) <= eps) {
    ++paving.boundary;
  } else {
    const Interval whole = widest;
    widest.hi = midpoint(whole);
    sivia(f, wanted, box, eps, paving);
    widest = {midpoint(whole), whole.hi};
    sivia(f, wanted, box, eps, paving);
  }
}

}  // namespace tessera::reference
