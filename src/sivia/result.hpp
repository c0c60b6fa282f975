// What set inversion reports, for programs and for people.
#pragma once

#include <optional>
#include <vector>

#include "core/report.hpp"
#include "sivia/schedule.hpp"
#include "sivia/tally.hpp"

namespace tessera::sivia {

struct Bounds {
  // A tally that is empty gives the bounds that hold before any work.
  Bounds(const Tally& tally, const Domain& domain);

  Enclosed volume{};
  // Each rounded up.
  double gap = 0;
  double relative_gap = 0;
};

// The result's JSON. `best` is the tally of the last of `rounds`.
Json result_values(const Domain& domain, const Settings& settings, const std::vector<Round>& rounds,
                   const Tally& best, std::optional<Ending> ending, bool has_witness);

// JSON's `lower` and `upper` for people, rounded outward.
std::string bracket(const Json& ends, int digits);

// Why the goal was missed, for the user; empty if it was reached.
std::string shortfall(const Json& result);

// Adds the lines that say what such JSON holds.
void describe_result(const Json& result, Report& report);
// The same, where the set is that on which two models disagree.
void describe_comparison(const Json& result, Report& report);

}  // namespace tessera::sivia
