// Where a search for a verdict stands, in terms that do not mention ranks, and how it is stored.
#pragma once

#include "prove/verify/root.hpp"
#include "prove/verify/tree.hpp"
#include "store/file.hpp"

namespace tessera::prove::verify {

enum class Verdict : std::uint8_t { unknown, unsat, sat, timed_out };

inline constexpr std::array verdict_words{"unknown", "unsat", "sat", "timed-out"};

struct SearchState {
  enum class Round : std::uint8_t {
    attack_boxes,
    bound_boxes,
    attack_splits,
    bound_splits,
    tighten
  };
  // The tree that splits neurons takes one case after another.
  enum class Stage : std::uint8_t { due, begun, retired };

  void fields(Archive& a);
  [[nodiscard]] bool is_for_boxes() const { return round <= Round::bound_boxes; }
  [[nodiscard]] bool is_bounding() const {
    return round == Round::bound_boxes || round == Round::bound_splits;
  }
  [[nodiscard]] std::uint64_t evaluated() const { return boxes.evaluated + splits.evaluated; }
  // The tree that has given the proof, or else the one that has had the most work.
  [[nodiscard]] const TreeState& leader() const;
  // It covers the witness, or all leaves so far.
  [[nodiscard]] std::string digest() const;

  std::optional<Verdict> verdict;  // once it has ended
  TreeState boxes, splits;
  RootState root;
  Stage stage = Stage::due;
  Round round = Round::attack_boxes;
  // These three are for the round under way.
  std::uint64_t done = 0, suspects = 0;
  std::uint64_t probes = 0;  // that it has yet to attack
  std::uint64_t rounds = 0, attacked = 0, tightened = 0;
  std::uint64_t rounds_since_root = 0;
  double work_at_root = 0, work_at_attack = 0;  // of the tree that splits neurons
  std::uint64_t evaluated_at_undecided = 0;     // at the end of the first round that left no hope
  // The id of the row that gave the witness, and the bits of the ends that hold each free input.
  Words witness;
};

// A rank's part of the rest.
struct SavedSearch {
  // The shards' tables go by that name. Each rank reads a share of the rows, and all of the root.
  static SavedSearch read(const std::vector<store::Location>& shards, const std::string& name,
                          const SearchState& state, const Cluster& cluster);
  void write(store::Writer& shard, const std::string& name) const;

  Words boxes, splits, root;
};

// A shard's table of rows, and this rank's share of those in all the shards.
void write_boxes(store::Writer& shard, const std::string& table, const Words& boxes);
Words read_boxes(const std::vector<store::Location>& shards, const std::string& table,
                 std::size_t width, const Cluster& cluster);

}  // namespace tessera::prove::verify
