// Grows an ensemble, a few trees at a time. Each round computes every row's gradient and Hessian,
// or its weight in a bootstrap sample, grows the trees level by level, and adds their leaf values
// to the cached predictions.
#pragma once

#include "learn/tree/leaf_quantiles.hpp"
#include "learn/tree/local_forest.hpp"
#include "learn/tree/staged_rows.hpp"

namespace tessera::tree {

class EnsembleTrainer {
 public:
  // The ensemble may have trees already. `load` must then bring the scores of the first
  // `scored_trees`, whose nodes are never read; the others' predictions are added first.
  EnsembleTrainer(Context& context, const Settings& settings, const Input& input,
                  kernel::Backend& backend, RowStore& rows, int at_once, bool is_local,
                  TrainedTrees& ensemble, int scored_trees, Seconds& seconds);

  // These four mean what they do in a Grower.
  [[nodiscard]] bool done() const { return pass_ == Pass::none; }
  [[nodiscard]] bool is_counting() const;
  void count_chunk();
  void settle();

  // The number of trees whose predictions are in the scores, once the pass under way is over.
  [[nodiscard]] int scored_trees() const { return scored_.first_tree + scored_.trees; }
  // Counts only the nodes of unfinished trees. Summed over the ranks, it counts each once.
  [[nodiscard]] std::size_t searched_nodes() const;
  // Each rank saves its rows' scores and the trees that it grows. Those that all grow are the
  // root's.
  void save(store::Writer& shard);
  // It must be called within store::check_intact.
  void load(std::span<const store::Location> shards);

  // The first is of the training rows (in a forest, out of bag), the second of the validation rows.
  [[nodiscard]] const std::array<SetMetrics, 2>& set_metrics() const { return set_metrics_; }
  // With patience, the rounds up to the best on the validation rows are kept; otherwise all are.
  [[nodiscard]] std::size_t rounds_to_keep() const;

 private:
  enum class Pass : std::uint8_t { score, draw, grow, grow_locally, select, none };

  [[nodiscard]] int rounds() const {
    return static_cast<int>(ensemble_.trees.size()) / ensemble_.trees_in_a_round();
  }
  // Puts those trees' routes on the device, where they last until the next call.
  CollectedTrees routed(std::span<const Tree> trees);
  void replay();
  void close_scoring();
  void validate(Epoch& round);
  void begin_trees();
  void end_growing(CollectedTrees grown);
  void end_selecting();
  void take(CollectedTrees grown);

  Context& context_;
  const Settings& settings_;
  const RowStore& rows_;
  kernel::Backend& backend_;
  TrainedTrees& ensemble_;
  Seconds& seconds_;
  int at_once_;
  GradientStore gradients_;
  TreeBuilder builder_;
  UnfinishedTrees unfinished_{builder_};
  LeafQuantiles quantiles_{context_, builder_, gradients_};
  std::unique_ptr<Grower> grower_;
  std::unique_ptr<DeviceGrower> whole_;
  std::unique_ptr<LocalForest> local_;

  Pass pass_ = Pass::score;
  std::size_t next_chunk_ = 0;
  bool has_begun_trees_ = false;
  int growing_ = 0;
  DeviceTrees scored_;
  kernels::Buffer<kernel::Route> routes_;

  std::array<SetMetrics, 2> set_metrics_;
  std::optional<StagedRows> validation_rows_;
};

// Whether the validation rows need more than the device measures. All earlier trees must then be at
// hand.
inline bool validates_on_host(const Settings& settings) {
  const Validation& validation = settings.given.validation;
  return settings.kind == Kind::boost && (validation.metric || !validation.file.empty());
}

}  // namespace tessera::tree
