// Predicts a run's time and disk space from its coarse rounds.
#pragma once

#include <vector>

#include "core/json.hpp"
#include "sivia/schedule.hpp"
#include "sivia/tally.hpp"

namespace tessera::sivia {

// `best` is the last round's tally, and `seconds` its time. Null if there is no trend to follow.
Json estimate(const Settings& settings, const std::vector<Round>& rounds, const Tally& best,
              double seconds);

}  // namespace tessera::sivia
