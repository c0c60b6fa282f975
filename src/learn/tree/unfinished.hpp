// A checkpoint's unfinished trees. A resumed job may grow other trees together, and on other ranks,
// so each waits here until its turn comes.
#pragma once

#include <functional>
#include <map>

#include "learn/tree/builder.hpp"

namespace tessera::tree {

class UnfinishedTrees {
 public:
  // `empty` is a builder without trees.
  explicit UnfinishedTrees(const TreeBuilder& empty) : empty_(empty) {}

  // Takes those for whose numbers `is_own` holds. The first unfinished tree has the number `first`.
  // It must be called within store::check_intact.
  void load(std::span<const store::Location> shards, int first,
            const std::function<bool(int)>& is_own);
  // Moves any of its trees to a builder that has just begun the trees from `first` on.
  void hand_over(TreeBuilder& builder, int first);
  // Also saves the trees of `growing`, if it is given, which are those from `first` on.
  void save(store::Writer& shard, const TreeBuilder* growing, int first) const;
  [[nodiscard]] std::size_t searched_nodes() const;
  [[nodiscard]] bool is_empty() const { return waiting_.empty(); }

 private:
  [[nodiscard]] TreeBuilder with_roots(std::size_t count) const;

  TreeBuilder empty_;
  std::map<int, TreeBuilder> waiting_;  // Each has one tree.
};

}  // namespace tessera::tree
