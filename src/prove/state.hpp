// Where a run of set inversion stands, in terms that do not mention ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/document.hpp"
#include "prove/goal.hpp"
#include "prove/tally.hpp"
#include "prove/witness.hpp"
#include "store/damage.hpp"

namespace tessera::prove {

struct State {
  enum class Phase : std::uint8_t {
    search,   // a round is under way
    pave,     // the last round is being walked again, to store its boxes
    write,    // all is in segments
    witness,  // a round is being walked again, for a witness or for its largest inner boxes
  };

  Phase phase = Phase::search;
  std::vector<Round> rounds;  // finished
  Tally best;                 // the last finished round's
  int level = 0;              // of the pass under way
  int depth = 0;
  bool keeps_boxes = false;
  std::optional<int> stored_depth;  // once a whole paving is in segments
  std::uint64_t stored_boxes = 0;
  std::vector<std::uint64_t> largest = {};  // the largest inner boxes so far
  bool quadratic = false;                   // as in Settings, for the whole run
  // The first round that proves the set not empty counts only once it has given a witness. A result
  // so never has the one without the other, wherever the job is stopped.
  std::optional<Tally> unwitnessed = std::nullopt;
  std::optional<Witness> witness = {};
  std::uint64_t walked_again = 0;  // leaves, in the finished passes that were no rounds
  Tally settled;                   // what the pass had settled at the last checkpoint

  void fields(Archive& a) {
    a.word("phase", phase, std::array{"search", "pave", "write", "witness"})("rounds", rounds);
    a("level", level)("depth", depth)("keeps_boxes", keeps_boxes)("witness", largest);
    a("quadratic", quadratic)("stored_boxes", stored_boxes)("stored_depth", stored_depth);
    a.optional("witness_point", witness).optional("walked_again", walked_again);
    a("best", best)("settled", settled);
    if (a.has("unwitnessed")) unwitnessed.emplace();
    if (unwitnessed) a("unwitnessed", *unwitnessed);
    const auto is_depth = [](int number) { return number >= 0 && number <= kernels::deepest_box; };
    store::expect(level >= 0 && is_depth(depth) && is_depth(stored_depth.value_or(0)));
  }
};

}  // namespace tessera::prove
