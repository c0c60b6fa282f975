// A tree, or several, while they grow: which nodes are still to be searched, and which splits are
// made. It is the same on every rank.
#pragma once

#include "store/file.hpp"
#include "tree/binning.hpp"
#include "tree/scale.hpp"

namespace tessera::tree {

struct Shoot {
  int parent = -1;
  int left = -1;  // its children are `left` and the next; they may be cut off again
  int depth = 0;
  bool open = true;  // to be searched
  std::vector<Sum> sums;
  kernel::Split split;  // the best, with its gain in the user's units
  std::vector<Sum> left_sums;
  bool is_reopened = false;
  int root = 0;
  std::uint32_t key = 0;  // of the columns that it draws
  int draws = 0;          // of those, that had no split to offer
};

class Sapling {
 public:
  // With sketches, each node learns its sums when it is searched, so the root starts without.
  Sapling(const Settings& settings, const Scale& scale, const std::vector<Sum>& root_sums);
  // Of an ensemble, whose nodes draw `picks` of the `columns`. It starts without trees.
  Sapling(const Settings& settings, const Scale& scale, int columns, int picks);

  // Starts again, with these trees of the ensemble. Their roots are the first nodes.
  void plant(int first_tree, const std::vector<Sum>& root_sums);
  [[nodiscard]] int roots() const { return roots_; }
  [[nodiscard]] int picks() const { return picks_; }
  void append_picks(int number, std::vector<int>& to);
  // No node before this one will change.
  [[nodiscard]] int first_live() const { return first_live_; }

  [[nodiscard]] const std::vector<Shoot>& nodes() const { return nodes_; }
  [[nodiscard]] std::size_t searched_nodes() const;
  // Whether each node is split. With a limit on leaves, the best splits that are known come first.
  [[nodiscard]] std::vector<bool> splits() const;
  // Gives those nodes their children, and returns the ones that are open. None are when it is
  // grown.
  std::vector<int> branch();

  // What a split of that node gains by chance, on average, in the units of a search.
  [[nodiscard]] double chance_gain(int number) const;
  // `counted` are the node's sums, where they came with the search.
  void record(int number, kernel::Split split, const Sum* left_sums, const Sum* counted);
  // For a new batch of rows, which may have more classes than the `classes_before`.
  void reopen(int classes_before);

  void save(store::Writer& shard) const;
  // As for store::undamaged.
  void load(const store::Reader& shard, const Binning& binning, int first_tree = 0);

 private:
  [[nodiscard]] bool may_split(int depth, const Sum* sums) const;
  void place_in_tree(int number, int first_tree);

  const Settings& settings_;
  const Scale& scale_;
  std::vector<Shoot> nodes_;
  int roots_ = 0, first_live_ = 0, picks_ = 0;
  std::vector<int> columns_;  // in order, between draws
};

}  // namespace tessera::tree
