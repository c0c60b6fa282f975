// Where a run of set inversion stands, in terms that do not mention ranks.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "core/json.hpp"
#include "sivia/schedule.hpp"
#include "sivia/tally.hpp"

namespace tessera::sivia {

struct State {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
  enum class Phase : std::uint8_t {
    search,   // a round is under way
    pave,     // the last round is being walked again, to store its boxes
    write,    // all is in segments
    witness,  // a round is being walked again, for a witness or for its largest inner boxes
  };

  Phase phase = Phase::search;
  std::vector<Round> rounds;  // finished
  Tally best;                 // of the last of those
  int level = 0;              // of the pass under way
  int depth = 0;
  bool keeps_boxes = false;
  std::optional<int> stored_depth;  // once a whole paving is in segments
  std::uint64_t stored_boxes = 0;
  std::vector<std::uint64_t> largest = {};  // of those inner boxes
  bool quadratic = false;                   // as in Settings, for the whole run
  // The first round that proves the set not empty counts only once it has given a witness. A result
  // so never has the one without the other, wherever the job is stopped.
  std::optional<Tally> unwitnessed = std::nullopt;
  Json witness = {};
  std::uint64_t walked_again = 0;  // leaves, in the finished passes that were no rounds
};

// `settled` is the tally so far of the pass under way.
Json to_json(const State& state, const Tally& settled);
std::pair<State, Tally> state_from(const Json& json);

}  // namespace tessera::sivia
