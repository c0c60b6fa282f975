// A tree, or several, while they grow: which nodes are still to be searched, and which splits are
// made. It is the same on every rank.
#pragma once

#include "learn/tree/binning.hpp"
#include "learn/tree/scale.hpp"
#include "store/file.hpp"

namespace tessera::tree {

struct BuildNode {
  int parent = -1;
  int left = -1;  // its children are `left` and the next; they may be cut off again
  int depth = 0;
  bool open = true;  // to be searched
  std::vector<Sum> sums;
  kernel::Split split;  // the best, with its gain in the user's units
  std::vector<Sum> left_sums;
  bool is_reopened = false;
  int root = 0;
  std::uint32_t key = 0;            // the random key by which it samples columns
  int draws = 0;                    // samples of columns that had no split to offer
  kernel::ValueBounds bounds = {};  // They follow from the splits above it, and so are not saved.
};

// The build nodes in the user's values, and whether each is split.
struct Grown {
  Tree nodes;
  std::vector<bool> split;
};

class TreeBuilder {
 public:
  // It starts without trees. Each node samples `picks` of the columns, or with 0 has them all.
  TreeBuilder(const Settings& settings, const Scale& scale, const Binning& binning, int picks = 0);

  // Starts again, with these trees of the ensemble. Their roots are the first nodes. With
  // sketches, each node learns its sums when it is searched, so the root's are given as 0.
  void begin_trees(int first_tree, const std::vector<Sum>& root_sums);
  // Makes a root that has no children yet a copy of another builder's tree. It keeps its own key.
  void graft(int root, const TreeBuilder& from, int its_root);
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Scale& scale() const { return scale_; }
  [[nodiscard]] const Binning& binning() const { return binning_; }
  [[nodiscard]] int roots() const { return roots_; }
  [[nodiscard]] int picks() const { return picks_; }
  [[nodiscard]] kernel::Growth growth() const;
  [[nodiscard]] std::uint32_t root_key(int tree) const;
  void append_picks(int number, std::vector<int>& to);
  // No node before this one will change.
  [[nodiscard]] int first_live() const { return first_live_; }

  [[nodiscard]] const std::vector<BuildNode>& nodes() const { return nodes_; }
  [[nodiscard]] Sum rows_of(int number) const { return scale_.rows(nodes_[number].sums.data()); }
  [[nodiscard]] std::size_t searched_nodes() const;
  // Whether each node is split. With a limit on leaves, the best splits that are known come first.
  [[nodiscard]] std::vector<bool> splits() const;
  // Gives those nodes their children, and returns the open nodes: none, once the trees are grown.
  std::vector<int> branch();
  [[nodiscard]] Grown grown() const;

  // The parts of `grown`: a leaf with those sums, a split for it whose gain is in the user's
  // units, and the bounds of side 0 or 1 of a split on that feature.
  [[nodiscard]] TreeNode leaf_with(const Sum* sums, kernel::ValueBounds bounds) const;
  void set_split(TreeNode& node, const kernel::Split& split, int left) const;
  [[nodiscard]] kernel::ValueBounds bounds_of_side(int side, int feature,
                                                   kernel::ValueBounds bounds, const Sum* sums,
                                                   const Sum* left_sums) const;

  // What a split of that node gains by chance, on average, in the units of a search.
  [[nodiscard]] double chance_gain(int number) const;
  // `counted` are the node's sums, where they came with the search.
  void record(int number, kernel::Split split, const Sum* left_sums, const Sum* counted);
  // Opens the leaves for a new batch of rows, which may have more than `classes_before` classes.
  void reopen(int classes_before);

  void save(store::Writer& shard) const;
  // It must be called within store::check_intact.
  void load(const store::Reader& shard);

 private:
  void add_children(int number, const kernel::Growth& growth);
  void place_in_tree(int number, int first_tree);

  const Settings& settings_;
  const Scale& scale_;
  const Binning& binning_;
  std::vector<BuildNode> nodes_;
  int roots_ = 0, first_live_ = 0, picks_ = 0;
  std::vector<int> columns_;  // in order, between draws
};

// An ensemble's newest trees, and what each of their nodes adds to a row's scores.
struct CollectedTrees {
  std::vector<Tree> trees;
  std::vector<double> values;
  const kernel::Route* routes = nullptr;  // on the device, for the same nodes
};

// In boosting, makes the node's mean a step of the ensemble.
void shrink(TreeNode& node, const Settings& settings, const TrainedTrees& ensemble);

// It leaves the routes to the caller.
CollectedTrees collect_trees(const TreeBuilder& builder, const TrainedTrees& ensemble);

}  // namespace tessera::tree
