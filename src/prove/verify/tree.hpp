// The open subproblems of one tree of branch and bound, by level. Each rank holds some, and a round
// takes from the deepest level by their ids alone, so it has the same ones on any ranks.
#pragma once

#include <array>

#include "core/document.hpp"
#include "mpi/cluster.hpp"
#include "prove/verify/boxes.hpp"

namespace tessera::prove::verify {

// A probe is a copy of a subproblem that is to be attacked, and has this for its depth.
inline constexpr std::uint64_t probe_depth = UINT64_MAX;

// What bounding some subproblems has made of them.
struct Outcome {
  void add_leaf(std::uint64_t hash, std::uint64_t depth) {
    ++leaves;
    hashes[0] += hash;
    hashes[1] += mixed(hash, depth);
  }

  Words children;
  std::uint64_t leaves = 0;               // that are proved to hold no counterexample
  std::array<std::uint64_t, 2> hashes{};  // of those, summed
  std::uint64_t undecided = 0;            // subproblems that no split can help
  std::uint64_t suspects = 0;             // children that are likely to hold a counterexample
  std::uint64_t evaluated = 0;
};

struct TreeState {
  struct Level {
    void fields(Archive& a) { a.tuple(open, last_id); }
    std::uint64_t open = 0;
    std::uint64_t last_id = 0;  // Rounds take, or have taken, its rows with ids up to this.
  };

  void fields(Archive& a);
  [[nodiscard]] std::uint64_t open() const;

  std::vector<Level> levels;
  std::uint64_t width = BoxWord::ends;  // of a row
  std::uint64_t depth = 0;              // the level of the last round
  std::uint64_t evaluated = 0, leaves = 0, undecided = 0;
  std::array<std::uint64_t, 2> hashes{};
  double work = 0;  // about the multiplications that its rounds have taken
};

class Tree {
 public:
  explicit Tree(TreeState& state) : state_(state) {}

  // Drops all open rows, and begins again with this rank's part of so many roots.
  void plant(Words own, std::size_t width, std::uint64_t count);
  // Returns this rank's part of about `size` rows. With `fills`, a level that has far fewer first
  // joins the one above it.
  Words begin_round(std::uint64_t size, bool fills);
  // Returns this rank's part of what a restored round has yet to bound.
  Words take_round();
  void add(const Words& children);
  // Those that the last round has made.
  [[nodiscard]] Boxes children() const { return view(levels_[state_.depth + 1]); }
  [[nodiscard]] Boxes view(const Words& rows) const { return Boxes::of_width(rows, state_.width); }

  // Frees the rows of a search that has ended.
  void release() { levels_ = {}; }

  // Returns this rank's rows, after those that are given.
  [[nodiscard]] Words save(Words rows) const;
  // Collective. Returns the probes among the rows. Throws as store::expect does.
  Words restore(Cluster& cluster, const Words& rows, std::uint64_t probes);

 private:
  TreeState& state_;
  std::vector<Words> levels_;  // without the rows of a round that is under way
};

}  // namespace tessera::prove::verify
