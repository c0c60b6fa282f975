// Which round comes next. Every round is a whole pass from the root, so none needs the boxes of the
// one before, and memory and checkpoints stay small. Rounds grow about fourfold until the goal is
// in sight, and the last is aimed at it, which keeps the repeated work a small part of the whole.
// Only exact sums and our own arithmetic enter here, so every run makes the same choices.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/document.hpp"
#include "prove/parameters.hpp"

namespace tessera::prove {

struct Round {
  void fields(Archive& a) {
    a("level", level)("evaluated", evaluated)("open", open)("gap", gap)(
        "relative_gap", relative_gap)("spared", spared)("decided", decided);
  }

  int level = 0;                // the pass's, or 16 times its depth if only eps is sought
  std::uint64_t evaluated = 0;  // the boxes of its tree, with those `spared` an evaluation
  std::uint64_t open = 0;
  double gap = 1;
  double relative_gap = 1;
  std::uint64_t spared = 0;
  bool decided = false;  // whether there is a witness, or it has only outer boxes
};

enum class Ending : std::uint8_t { gap, eps, depth, stalled, exact };

struct Forecast {
  double evaluations;  // of all rounds still to come
  double last_round;
};

class Goal {
 public:
  explicit Goal(const Settings& settings) : settings_(settings) {}

  // Why these rounds are the last, if they are.
  [[nodiscard]] std::optional<Ending> ending(const std::vector<Round>& rounds) const;
  [[nodiscard]] int next_level(const std::vector<Round>& rounds) const;
  [[nodiscard]] kernels::Pass pass_at(int level) const;
  [[nodiscard]] std::optional<Forecast> forecast(const std::vector<Round>& rounds) const;

 private:
  struct Trend;
  [[nodiscard]] Trend trend_of(const std::vector<Round>& rounds) const;
  [[nodiscard]] double excess(const Round& round) const;
  [[nodiscard]] bool has_stalled(const std::vector<Round>& rounds) const;
  [[nodiscard]] int finest_level() const { return settings_.deepest() * kernels::levels_per_bit; }

  const Settings& settings_;
};

}  // namespace tessera::prove
