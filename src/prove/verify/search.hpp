// Branch and bound for a verdict. It has two trees, of which either may give the proof: one splits
// inputs, and the other neurons. They take turns, in a ratio that follows from how many inputs
// vary.
//
// It goes in rounds, each of which bounds or attacks a set of one tree's subproblems, or tightens
// the ranges of one node. Ranks steal a round's rows from one another, but which rows it has
// follows from integer sums alone. So the rounds are the same on any ranks, and the witness is that
// of the row with the least id in the first round that finds one.
#pragma once

#include "mpi/stealing.hpp"
#include "prove/verify/splitter.hpp"
#include "prove/verify/state.hpp"
#include "prove/verify/workers.hpp"

namespace tessera::prove::verify {

// Collective. Returns each rank's words.
std::vector<Words> all_gather(Cluster& cluster, const Words& own);
// Collective. Moves rows of that width between the ranks until they have equally many.
void even_out(Cluster& cluster, Words& rows, std::size_t width);

// All members that are not const are collective, except the constructor and `step`.
class Search {
 public:
  // It ends as `unknown` after the round that passes `max_boxes`.
  Search(Cluster& cluster, const Context& context, Query query,
         std::uint64_t max_boxes = UINT64_MAX);

  void start();
  // The ranks may share the saved subproblems in any way. Throws as store::expect does.
  void resume(SearchState state, const SavedSearch& saved);

  void step();
  // To be summed over the ranks, and given to `advance`.
  [[nodiscard]] Words contribution() const { return {selected_, done_}; }
  void advance(std::span<const std::uint64_t> sums);
  // Lands all messages and brings the state up to date.
  void pause();
  // It pauses, and returns this rank's part.
  SavedSearch save();

  [[nodiscard]] const SearchState& state() const { return state_; }
  [[nodiscard]] const Query& query() const { return query_; }
  // With those of the round under way, as of the last sums.
  [[nodiscard]] std::uint64_t evaluated() const {
    return state_.evaluated() + (state_.is_bounding() ? done_by_all_ : 0);
  }
  // A count that rises with every piece of work that a checkpoint would keep.
  [[nodiscard]] std::uint64_t kept() const {
    return state_.evaluated() + state_.attacked + state_.tightened + done_by_all_;
  }
  // The bounds on all inputs at the witness, and on each network's outputs after its link.
  [[nodiscard]] std::array<std::vector<Enclosed>, 2> witness() const;

 private:
  using Round = SearchState::Round;

  [[nodiscard]] Tree& tree() { return state_.is_for_boxes() ? boxes_ : splits_; }
  [[nodiscard]] Boxes rows() const;
  [[nodiscard]] int split_iterations() const;
  [[nodiscard]] double row_cost() const;
  std::size_t attack();
  std::size_t bound();
  void gather();

  void begin(Round round, Words own);
  [[nodiscard]] Words own_targets() const;
  bool begin_attack(std::uint64_t suspects);
  void begin_next();
  [[nodiscard]] bool is_turn_of_boxes() const;
  void settle_splits();
  void plant_splits();
  void end(Verdict verdict);

  Cluster& cluster_;
  Query query_;
  SearchState state_;
  Workers workers_;
  Root root_;
  Splitter splitter_;
  Tree boxes_{state_.boxes}, splits_{state_.splits};
  WorkStealing stealing_;
  std::uint64_t max_boxes_;
  Words round_;
  // These count since the round began, or since the last pause.
  std::uint64_t selected_ = 0, done_ = 0, children_ = 0, done_by_all_ = 0;
  Outcome closed_;
  Words bounds_;  // as Root::record takes them
};

}  // namespace tessera::prove::verify
