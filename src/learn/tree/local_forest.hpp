// A forest's trees do not depend on each other. So where all the binned rows fit on every rank,
// each rank grows whole trees by itself, and only the finished trees travel.
#pragma once

#include "learn/tree/device_grower.hpp"
#include "learn/tree/grower.hpp"
#include "learn/tree/input.hpp"
#include "learn/tree/unfinished.hpp"

namespace tessera::tree {

// Collective. Gives every rank the root's trees.
void share_trees(Cluster& cluster, TrainedTrees& ensemble);

class LocalForest {
 public:
  // Collective. Whether that is the faster way, and there is room for it.
  static bool suits(Context& context, const Settings& settings, const Input& input,
                    const TrainedTrees& shape, int at_once);

  // Collective. It gathers the ranks' `own` rows.
  LocalForest(Context& context, const Settings& settings, const Input& input,
              kernel::Backend& backend, RowStore& own, const TrainedTrees& shape, int at_once,
              UnfinishedTrees& unfinished, Seconds& seconds);

  // Takes this rank's share of the next trees, of which the first has that number.
  void begin(int first_tree);
  [[nodiscard]] bool is_growing() const { return trees_ > 0 && scored_chunks_ < rows_.chunks(); }
  // Once its trees are grown, this predicts the rows that they left out.
  void grow_a_little();
  // Collective, once no rank is growing. Appends the trees of all ranks on the root, and empty ones
  // elsewhere, and adds their predictions to the scores of this rank's own rows.
  void collect(TrainedTrees& ensemble, GradientStore& own_rows);

  [[nodiscard]] std::size_t searched_nodes() const {
    return has_begun_trees_ ? builder_.searched_nodes() : 0;
  }
  void save(store::Writer& shard) const {
    unfinished_.save(shard, has_begun_trees_ ? &builder_ : nullptr, first_tree_);
  }
  // Whether this rank will grow a tree, if the next that any rank begins is the `first`.
  [[nodiscard]] bool will_grow(int tree, int first) const;

 private:
  [[nodiscard]] ItemRange share_from(int first_tree) const;
  RowStore& gathered(RowStore& own, const RowNumbers& own_numbers);
  void take(CollectedTrees grown);
  void share_scores(GradientStore& own);

  Cluster& cluster_;
  Cluster alone_;
  Context context_;
  const Settings& settings_;
  const TrainedTrees& shape_;
  kernel::Backend& backend_;
  UnfinishedTrees& unfinished_;
  Seconds& seconds_;
  int at_once_;
  RowStore rows_;
  RowNumbers numbers_;
  std::vector<std::pair<std::size_t, std::size_t>> own_runs_;  // where its own rows begin and end
  GradientStore gradients_;
  TreeBuilder builder_;
  std::unique_ptr<Grower> grower_;
  std::unique_ptr<DeviceGrower> whole_;

  int first_tree_ = 0, trees_ = 0;
  std::size_t next_chunk_ = 0, scored_chunks_ = 0;
  bool has_begun_trees_ = false;

  std::vector<Tree> grown_;
  DeviceTrees scored_;
};

}  // namespace tessera::tree
