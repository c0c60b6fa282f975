// One rank's rows as an ensemble sees them: each one's scores so far, and its terms in the trees
// that are growing. These stay on the device, though the rows' bins may lie on disk.
#pragma once

#include "kernels/tree/ensemble_rule.hpp"
#include "learn/tree/builder.hpp"
#include "learn/tree/row_store.hpp"
#include "learn/tree/scale.hpp"
#include "mpi/context.hpp"

namespace tessera::tree {

// Some trees on the device, whose roots are the first nodes.
struct DeviceTrees {
  const kernel::Route* routes = nullptr;
  const double* values = nullptr;
  int first_tree = 0, trees = 0;
  bool goes_on = false;  // whether the rows' nodes already lie in these trees
};

// A model's loss and score over all ranks' training rows, or their validation rows.
struct SetMetrics {
  void fields(Archive& a) { a.tuple(loss, score, rows); }

  double loss = 0, score = 0;  // the score is the accuracy, or the root mean square error
  std::uint64_t rows = 0;
};

kernel::Bags bags_for(const Settings& settings);

class GradientStore {
 public:
  // `scale` is the rows' own, and `numbers` has one for each of them.
  GradientStore(Context& context, const Settings& settings, const Scale& scale,
                const Binning& binning, const TrainedTrees& ensemble, RowStore& rows,
                const RowNumbers& numbers, int max_trees);

  static double bytes_for_a_row(const TrainedTrees& ensemble, int trees) {
    return 12.0 * trees + 8.0 * ensemble.outputs() + 12;
  }

  // Returns a chunk of rows with their gradients and nodes in the trees that are growing.
  kernel::Rows fetch(std::size_t number) { return open(number).rows; }

  [[nodiscard]] View<double> scores() const { return scores_.view(); }
  void save_scores(store::Writer& shard) const;
  // It must be called within store::check_intact.
  void load_scores(std::span<const store::Location> shards) const;

  // The scale of the gradients and Hessians, which changes with each round.
  [[nodiscard]] const Scale& scale() const { return scale_; }
  // It scales and uploads their values, which last until the next call.
  DeviceTrees on_device(CollectedTrees& collected, int first_tree, bool goes_on);

  // Each pass takes every chunk in order, and is then closed by all ranks together.
  void score(std::size_t chunk, const DeviceTrees& trees_to_add);
  std::array<SetMetrics, 2> close_scoring();
  void draw(std::size_t chunk, int first_tree, int trees);
  // Returns each tree's sums.
  std::vector<Sum> close_drawing(int trees);

  // These are for `LeafQuantiles`. The second reads no bins, and gives only the terms and the
  // nodes.
  void key_residuals(std::size_t chunk, const kernel::Route* routes);
  [[nodiscard]] kernel::Rows keyed_rows(std::size_t chunk) const;
  // The kernels' labels are in this unit.
  [[nodiscard]] double label_span() const { return label_span_; }

 private:
  kernel::GradientChunk open(std::size_t chunk);
  void finish_with(std::size_t chunk) const;
  void rescale(std::array<int, 2> extremes, const SetMetrics& training);
  // Stripes lie a cache line apart.
  [[nodiscard]] std::size_t stripe_size(std::size_t trees) const {
    return trees * scale_.sums.width() + 16;
  }

  Context& context_;
  const kernels::Device& device_;
  RowStore& rows_;
  const RowNumbers& row_numbers_;
  Scale scale_;
  double l2_, label_span_, weight_span_, mean_weight_;
  double score_span_;        // It is 1 where scores are logarithms or log-odds.
  double mean_hessian_ = 1;  // Under the Poisson loss it is the mean label, in the kernels' unit.
  int max_trees_, scores_each_;
  kernels::Buffer<kernel::Feature> features_;
  kernels::Buffer<std::uint32_t> device_numbers_;
  kernels::Buffer<double> bases_, scores_, values_;
  kernels::Buffer<kernel::Term> terms_;
  kernels::Buffer<int> nodes_;
  kernels::Buffer<kernel::Tallies> tallies_;
  kernels::Buffer<Sum> totals_;
  kernel::GradientChunk common_{};
  std::vector<std::size_t> first_rows_{0};  // of each chunk

  float gradient_scale_ = 0, hessian_scale_ = 0;
};

}  // namespace tessera::tree
