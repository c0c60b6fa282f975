// When a search ends, and which other goals it can go on to.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>
#include "core/document.hpp"
#include "prove/parameters.hpp"

namespace tessera::prove {

// The paving at the end of a round.
struct Round {
  void fields(Archive& a) {
    a("level", level)("evaluated", boxes)("open", open)("gap", gap);
    a("relative_gap", relative_gap)("decided", decided);
  }

  int level = 0;
  std::uint64_t boxes = 0;  // of its whole tree
  std::uint64_t open = 0;
  double gap = 1;
  double relative_gap = 1;
  bool decided = false;  // whether there is a witness, or it has only outer boxes
};

enum class Ending : std::uint8_t { gap, eps, depth, stalled, exact };

// How much of a search stays of use when its goal changes.
enum class GoalChange : std::uint8_t {
  none,
  patience,  // All of it does.
  gap,       // The base paving does.
  boxes,     // It would split other boxes, or seek a witness early, so only its bounds do.
};

struct Goal {
  Goal() = default;
  explicit Goal(const Settings& settings);
  void fields(Archive& a);

  [[nodiscard]] bool seeks_gap() const { return gap > 0 || relative_gap > 0; }
  [[nodiscard]] bool is_met(const Round& round) const;
  // Why these rounds are the last, if they are.
  [[nodiscard]] std::optional<Ending> ending(const std::vector<Round>& rounds) const;
  // The gap that will meet it, where the set's share now has these bounds; or 0 if none is known.
  [[nodiscard]] double gap_to_reach(Enclosed share) const;
  // `so_far` has the gaps that the search has reached. Throws InputError if this goal is looser.
  [[nodiscard]] GoalChange change_from(const Goal& earlier, const Round& so_far) const;

  double gap = 0, relative_gap = 0;
  bool seeks_verdict = false, verifies = false, stops_at_eps = false, exact = false, single = false;
  std::uint64_t patience = 0, max_boxes = UINT64_MAX;
  std::vector<int> halvings;
  std::string eps;  // as it was given
};

}  // namespace tessera::prove
