// Where a run of set inversion stands, in terms that do not mention ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/json.hpp"
#include "sivia/schedule.hpp"
#include "sivia/tally.hpp"

namespace tessera::sivia {

struct State {
  enum class Phase : std::uint8_t {
    search,   // a round is under way
    pave,     // the last round is being walked again, to store its boxes
    write,    // all is in segments
    witness,  // the last round is being walked again, to its largest inner boxes
  };

  Phase phase = Phase::search;
  std::vector<Round> rounds;  // finished
  Tally best;                 // of the last of those
  int level = 0;              // of the pass under way
  int depth = 0;
  bool keeps_boxes = false;
  std::optional<int> stored_depth;  // once a whole paving is in segments
  std::uint64_t stored_boxes = 0;
  std::vector<std::uint64_t> witness = {};  // the largest of those inner boxes
  bool quadratic = false;                   // as in Settings, for the whole run
};

// `settled` is the tally so far of the pass under way.
Json to_json(const State& state, const Tally& settled);
std::pair<State, Tally> state_from(const Json& json);

}  // namespace tessera::sivia
