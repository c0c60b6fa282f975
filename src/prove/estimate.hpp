// Predicts a run's time and disk space from its first moments.
#pragma once

#include "core/document.hpp"
#include "prove/parameters.hpp"
#include "prove/tally.hpp"

namespace tessera::prove {

struct Estimate {
  void fields(Archive& a) {
    a("seconds", seconds)("boxes_evaluated", boxes_evaluated);
    a("bytes", bytes)("bytes_all", bytes_all);
  }
  double seconds, boxes_evaluated, bytes, bytes_all;
};

// The bytes of a file with so many boxes.
double bytes_for(double boxes, const Settings& settings);
// How many of a paving's `leaves` are kept if it is cut off at `depth`. `so_far` is a coarser one.
double boxes_to_depth(int depth, const Tally& so_far, double leaves);

}  // namespace tessera::prove
