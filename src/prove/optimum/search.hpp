// Branch and bound for the minimum of one block. It goes in rounds, each of which bounds the open
// boxes with the least lower bounds, or searches locally from some. Ranks steal a round's boxes
// from one another, but the cutoff changes only between rounds, and which boxes a round has follows
// from the boxes alone. So the rounds are the same on any ranks and device.
#pragma once

#include "core/document.hpp"
#include "mpi/stealing.hpp"
#include "prove/optimum/workers.hpp"

namespace tessera::prove::optimum {

// JSON has no infinities, so a saved number goes by its bits.
void bits_field(Archive& a, const std::string& key, double& member);

// What is known of a minimum. Both bounds are infinite if there is no feasible point.
struct Standing {
  void fields(Archive& a);

  Enclosed bounds{-HUGE_VAL, HUGE_VAL};
  Numbers point;  // that attains the upper one
};

// Where a search stands, in terms that do not mention ranks.
struct SearchState {
  void fields(Archive& a);

  Standing standing;
  bool has_ended = false, has_stalled = false, is_local = false;
  double cutoff = HUGE_VAL;
  Outcome so_far;  // Its point is that of the round under way, and it has no children.
  std::uint64_t open = 0, in_round = 0, evaluated = 0, rounds = 0, starts = 0;
  std::uint64_t next_local = 1;  // The next local round is due at so many boxes.
  double gap_at_mark = HUGE_VAL;
  std::uint64_t mark = 0;  // The gap last shrank by a hundredth at so many boxes.
};

// All members that are not const are collective, except the constructor and `step`.
class Search {
 public:
  // `tolerance` gives the gap that is allowed while the minimum has those bounds.
  Search(const Context& context, const Block& block, std::function<double(Enclosed)> tolerance,
         std::uint64_t patience);

  void start();
  // The ranks may share the saved boxes in any way. Throws as store::expect does.
  void resume(SearchState state, const Words& boxes);

  void step();
  // To be summed over the ranks, and given to `advance`.
  [[nodiscard]] Words contribution() const { return {done_}; }
  void advance(std::span<const std::uint64_t> sums);
  // Lands all messages and brings the state up to date. Returns this rank's boxes.
  Words save();

  [[nodiscard]] const SearchState& state() const { return state_; }
  [[nodiscard]] std::size_t width() const { return view(pool_).width; }

 private:
  [[nodiscard]] Boxes view(const Words& words) const { return {words, block_.variables()}; }
  void gather();
  void take_point();
  std::vector<std::pair<double, std::uint64_t>> prune();
  [[nodiscard]] std::pair<double, std::uint64_t> key_of(verify::Box box) const;
  [[nodiscard]] std::uint64_t round_size() const;
  [[nodiscard]] bool is_crowded() const;
  bool has_stalled();
  void begin_local_round();
  void begin_bounding(const std::vector<std::pair<double, std::uint64_t>>& sample);

  Cluster& cluster_;
  const Block& block_;
  std::function<double(Enclosed)> tolerance_;
  std::uint64_t patience_;
  Workers workers_;
  WorkStealing stealing_;
  SearchState state_;
  Words pool_, round_;  // this rank's open boxes
  Outcome outcome_;     // These two count since the last `gather`.
  std::uint64_t done_ = 0;
  bool is_crowded_ = false;
};

}  // namespace tessera::prove::optimum
