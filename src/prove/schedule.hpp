// Which boxes are split next.
//
// The first rounds each split the base paving's regions of the lowest levels, and keep all their
// leaves, so nothing is evaluated twice. No goal has a part in them. Once the base paving is full,
// each round is a sweep: it searches the regions' subtrees anew to a finer level, in batches of
// keys, and keeps only each batch's tally. A sweep has up to 16 times the boxes of the one before,
// until the goal is in sight. The last is aimed at it. As each batch is a random sample, those that
// are done show how fine the next must be, so that sweep ends just past the goal.
//
// Only exact sums and our own arithmetic enter here, so every run makes the same choices.
#pragma once

#include <array>
#include "prove/base.hpp"
#include "prove/goal.hpp"

namespace tessera::prove {

// The rates at which the logarithms of the boxes rise, and of the gap falls, with the level.
struct Trend {
  double growth = 0, shrinking = 0;
};

// The first batches are small, as their levels are guessed, and so are the last, which land it.
inline constexpr std::array<std::uint64_t, 13> batch_ends{1,   4,   16,  48,  80,  112, 144,
                                                          176, 208, 224, 240, 248, 256};

inline Keys keys_of(std::size_t batch) {
  constexpr std::uint64_t unit = Keys::all / batch_ends.back();
  return {batch == 0 ? 0 : batch_ends.at(batch - 1) * unit, batch_ends.at(batch) * unit};
}

// All that the choices depend on.
struct Schedule {
  struct Batch {
    void fields(Archive& a) { a("level", level)("regions", regions)("tally", tally); }

    int level = 0;
    std::uint64_t regions = 0;
    Tally tally;  // of the leaves below its regions
  };

  struct Sweep {
    void fields(Archive& a) {
      a("batch", batch)("level", level)("aimed", is_aimed)("misses", misses)("step_level",
                                                                             step_level);
      a("gaps", gaps)("sizes", sizes)("levels", levels)("share", share);
    }

    std::size_t batch = 0;  // the one under way, with
    int level = 0;          // its new level
    bool is_aimed = false;
    int misses = 0;      // the aimed sweeps just before this one
    int step_level = 0;  // the batches' level while it is not aimed
    // Sums over the batches that it has refined: before and after, and of their shares of the keys
    // with and without the factor of the levels that they rose by.
    std::array<double, 2> gaps{}, sizes{};
    double levels = 0, share = 0;
  };

  void fields(Archive& a);
  [[nodiscard]] Tally total() const;
  // Forgets all sweeps.
  void return_to_base();

  std::vector<Round> rounds;
  Tally base;
  std::size_t base_rounds = 0;  // These three are set once the base paving is full.
  Tally closed;                 // the base paving without its regions
  std::vector<Batch> batches;
  Sweep sweep;
};

struct Forecast {
  double boxes;   // that are still to be evaluated
  double leaves;  // of the last paving
};

class Scheduler {
 public:
  Scheduler(const Settings& settings, const Domain& domain, Schedule& schedule)
      : settings_(settings), domain_(domain), schedule_(schedule) {}

  [[nodiscard]] bool is_base_full() const;
  // The level of the next round of the base paving, whose regions have no level below `lowest`.
  [[nodiscard]] int level_after(int lowest) const;
  // A pass at this level needs to allow no greater depth.
  [[nodiscard]] int depth_for(int level) const;

  void begin_sweep();
  // Takes the tally of the batch under way.
  void end_batch(const Tally& tally);
  // Chooses the next batch that needs work, and its level. Returns false if the sweep has no more.
  bool choose_batch();
  // No batch of this sweep will go beyond it.
  [[nodiscard]] int level_limit() const;
  [[nodiscard]] int mean_level() const;

  // The boxes that the batch under way is expected to take.
  [[nodiscard]] double batch_boxes() const;
  // The batch under way counts in full. It is nothing while the gap shows no trend.
  [[nodiscard]] std::optional<Forecast> forecast() const;

 private:
  struct Aim {
    int level;
    double boxes;
  };

  [[nodiscard]] Trend trend_of_rounds() const;
  [[nodiscard]] Trend trend() const;
  [[nodiscard]] double gap_of(const Tally& tally) const;
  [[nodiscard]] double size_of(std::size_t batch, std::uint64_t leaves) const;
  [[nodiscard]] double size_at(std::size_t batch, double level, const Trend& trend) const;
  [[nodiscard]] double boxes_at(std::size_t batch, double level, const Trend& trend) const;
  [[nodiscard]] int level_for(double factor) const;
  [[nodiscard]] int step_level() const;
  [[nodiscard]] std::optional<Aim> aim() const;
  [[nodiscard]] int finest_level() const { return settings_.deepest() * kernels::levels_per_bit; }
  // Where the level goes by the depth alone, only every 16th splits more boxes.
  [[nodiscard]] int quantum() const {
    return settings_.seeks_gap() && (settings_.linear || settings_.own_grid)
               ? 1
               : kernels::levels_per_bit;
  }

  const Settings& settings_;
  const Domain& domain_;
  Schedule& schedule_;
};

}  // namespace tessera::prove
