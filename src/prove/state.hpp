// Where a run of set inversion stands, in terms that do not mention ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>
#include "prove/anytime.hpp"
#include "prove/join.hpp"
#include "prove/schedule.hpp"
#include "prove/witness.hpp"

namespace tessera::prove {

struct State {
  // The first three search, and the next three walk the paving again for its boxes.
  enum class Phase : std::uint8_t {
    single,   // one pass from the whole domain: a grid, or a round that Tessera 0.1.0 began
    deepen,   // a round of the base paving
    sweep,    // a later round
    witness,  // for the box that will give a witness
    list,     // for the largest inner boxes
    store,    // for the boxes that the search has not stored as it went
    write,    // All boxes are in segments, and the file is being joined.
  };

  // The pass under way. It starts from the regions with keys up to `end`, or if that is 0 from the
  // whole domain.
  struct Pass {
    void fields(Archive& a);
    [[nodiscard]] Counts volume() const { return end == 0 ? Counts{1} : split.leaves(); }

    std::uint64_t end = 0;
    Tally split, left;  // as in BasePaving::Start
    Tally settled;      // up to the last time that the ranks gathered it
  };

  struct Single {
    void fields(Archive& a) { a("level", level)("depth", depth); }
    int level = 0, depth = 0;
  };

  // A walk may first pass from the whole domain, and then goes through the keys up to `end`.
  struct Walk {
    void fields(Archive& a);

    int depth = 0;  // It is cut off here.
    bool passes_root = false;
    std::uint64_t end = 0;
    bool enters_regions = true;
    bool takes_shares = false;  // as in kernels::Pass
  };

  // What is in the segments.
  struct Stored {
    void fields(Archive& a);

    std::string choice;         // --store, or nothing if the job keeps no box
    int cell_bits = 0;          // It is 0 while nothing is stored.
    bool is_inherited = false;  // They are whole segments of Tessera 0.1.0.
    bool is_capturing = false;
    std::uint64_t end = 0;  // The search has stored the leaves with keys up to here.
    std::uint64_t boxes = 0;
    int depth = 0;
    bool is_whole = false;
    JoinState join = {};
  };

  void fields(Archive& a);
  [[nodiscard]] bool is_searching() const { return phase <= Phase::sweep; }
  [[nodiscard]] bool has_ended() const { return phase >= Phase::list; }

  Phase phase = Phase::deepen;
  std::optional<Goal> goal;  // Tessera 0.1.0 did not record it.
  bool quadratic = false;    // as in Settings, for the whole run
  bool is_migrated = false;  // Its result is then never looser than the bounds so far.
  Schedule schedule;
  std::optional<Single> single;  // if the paving comes of such a pass
  int level = 0;                 // of the base paving, or of its round under way
  std::uint64_t key = 0;         // The round or the walk has come this far.
  Tally batch;                   // the finished slices of the batch under way
  std::optional<Pass> pass;
  Walk walk;
  Anytime anytime;
  double seconds = 0;
  // Over all finished passes: the boxes that the search has evaluated, those with the ones that
  // contraction spared, and the same for walks.
  std::uint64_t evaluated = 0, searched = 0, walked = 0;

  Document verification;  // a verify::SearchState, if the verdict comes from one
  std::optional<Witness> witness;
  std::uint64_t witness_tried_at = 0;  // the paving's leaves at the last attempt
  std::size_t listed = 0;              // as in Settings
  std::vector<std::uint64_t> largest;  // the largest inner boxes of the walk so far
  Stored stored;
};

// Throws InputError if the job cannot go on from that state to this goal.
GoalChange goal_change(const Goal& goal, const State& state, const Domain& domain);

}  // namespace tessera::prove
