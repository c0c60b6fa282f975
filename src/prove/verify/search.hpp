// Branch and bound for a verdict. It goes in rounds, each of which bounds a set of boxes or attacks
// one. Ranks steal a round's boxes from one another, but which boxes it has follows from integer
// sums alone. So the rounds are the same on any ranks, and the witness is that of the box with the
// least id in the first round that finds one.
#pragma once

#include "core/document.hpp"
#include "mpi/stealing.hpp"
#include "prove/verify/workers.hpp"

namespace tessera::prove::verify {

enum class Verdict : std::uint8_t { unknown, unsat, sat, timed_out };

inline constexpr std::array verdict_words{"unknown", "unsat", "sat", "timed-out"};

// Collective. Returns each rank's words.
std::vector<Words> all_gather(Cluster& cluster, const Words& own);

// Where a search stands, in terms that do not mention ranks.
struct SearchState {
  struct Level {
    void fields(Archive& a) { a.tuple(open, last_id); }
    std::uint64_t open = 0;
    std::uint64_t last_id = 0;  // Rounds take, or have taken, its boxes with ids up to this.
  };

  void fields(Archive& a);
  [[nodiscard]] std::uint64_t open() const;
  // It covers the witness, or all leaves of the proof so far.
  [[nodiscard]] std::string digest() const;

  std::optional<Verdict> verdict;  // once it has ended
  std::vector<Level> levels;       // by depth
  std::uint64_t depth = 0;         // of the round's boxes
  std::uint64_t probes = 0;        // the boxes that the round has yet to attack
  bool is_attacking = true;
  std::uint64_t rounds = 0, evaluated = 0, attacked = 0, leaves = 0, undecided = 0;
  std::array<std::uint64_t, 2> hashes{};
  std::uint64_t evaluated_at_undecided = 0;  // at the end of the first round with such a box
  // The id of the box that gave the witness, and the bits of the ends that hold each free input.
  Words witness;
};

// All members that are not const are collective, except the constructor and `step`.
class Search {
 public:
  // It ends as `unknown` after the round that passes `max_boxes`.
  Search(Cluster& cluster, const Context& context, Query query,
         std::uint64_t max_boxes = UINT64_MAX);

  void start();
  // The ranks may share the saved boxes in any way. Throws as store::expect does.
  void resume(SearchState state, const Words& boxes);

  void step();
  // To be summed over the ranks, and given to `advance`.
  [[nodiscard]] Words contribution() const { return {selected_, done_}; }
  void advance(std::span<const std::uint64_t> sums);
  // Lands all messages and brings the state up to date. Returns this rank's boxes.
  Words save();

  [[nodiscard]] const SearchState& state() const { return state_; }
  [[nodiscard]] const Query& query() const { return query_; }
  [[nodiscard]] std::size_t width() const { return view(round_).width; }
  // With those of the round under way, as of the last sums.
  [[nodiscard]] std::uint64_t evaluated() const {
    return state_.evaluated + (state_.is_attacking ? 0 : done_by_all_);
  }
  // The bounds on all inputs at the witness, and on each network's outputs after its link.
  [[nodiscard]] std::array<std::vector<Enclosed>, 2> witness() const;

 private:
  [[nodiscard]] Boxes view(const Words& words) const { return {words, query_.graph.inputs()}; }
  void consider(std::vector<Candidate>& candidates);
  void gather();
  void begin_attack(std::uint64_t count);
  void begin_bounding();
  void take_round();
  void end(Verdict verdict);

  Cluster& cluster_;
  Query query_;
  Workers workers_;
  WorkStealing stealing_;
  std::uint64_t max_boxes_;
  SearchState state_;
  std::vector<Words> levels_;  // this rank's open boxes by depth, but for those of the round
  Words round_;
  // These count since the round began, or since the last save.
  std::uint64_t selected_ = 0, done_ = 0, children_ = 0, done_by_all_ = 0;
  Outcome closed_;
};

}  // namespace tessera::prove::verify
