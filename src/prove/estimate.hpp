// Predicts a run's time and disk space from its coarse rounds.
#pragma once

#include <vector>

#include "core/document.hpp"
#include "prove/goal.hpp"
#include "prove/tally.hpp"

namespace tessera::prove {

struct Estimate {
  void fields(Archive& a) {
    a("seconds", seconds)("boxes_evaluated", boxes_evaluated);
    a("bytes", bytes)("bytes_all", bytes_all);
  }
  double seconds, boxes_evaluated, bytes, bytes_all;
};

// `best` is the last round's tally, and `seconds` its time. Returns nothing if there is no trend to
// follow.
std::optional<Estimate> estimate(const Settings& settings, const std::vector<Round>& rounds,
                                 const Tally& best, double seconds);

}  // namespace tessera::prove
