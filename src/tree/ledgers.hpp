// One rank's rows as an ensemble sees them: each one's scores so far, and its terms in the trees
// that are growing. These stay on the device, though the rows' bins may lie on disk.
#pragma once

#include "kernels/device/tasks.hpp"
#include "mpi/context.hpp"
#include "tree/cached_scores.hpp"
#include "tree/ensemble.hpp"
#include "tree/row_store.hpp"
#include "tree/scale.hpp"

namespace tessera::tree {

// Some trees on the device, whose roots are the first nodes.
struct Planted {
  const kernel::Route* routes = nullptr;
  const double* values = nullptr;
  int first_tree = 0, trees = 0;
  bool goes_on = false;  // whether the rows' nodes are these trees'
};

// Over all ranks' training rows, or their validation rows.
struct Standing {
  double loss = 0, score = 0;  // the score is the accuracy, or the root mean square error
  std::uint64_t rows = 0;
};

kernel::Bags bags_for(const Settings& settings);

class Ledgers final : public RowSource {
 public:
  // `scale` is the rows' own, and `numbers` has one for each of them.
  Ledgers(Context& context, const Settings& settings, const Scale& scale, const Binning& binning,
          const Ensemble& ensemble, RowStore& rows, const RowNumbers& numbers, int most_trees);

  static double bytes_for_a_row(const Ensemble& ensemble, int trees) {
    return 12.0 * trees + 8.0 * ensemble.outputs() + 12;
  }

  [[nodiscard]] bool is_sparse() const override { return rows_.is_sparse(); }
  [[nodiscard]] std::size_t chunks() const override { return rows_.chunks(); }
  [[nodiscard]] std::uint64_t spilled_bytes() const override { return rows_.spilled_bytes(); }
  [[nodiscard]] std::uint64_t rows_before(std::size_t chunk) const override {
    return rows_.rows_before(chunk);
  }
  kernel::Rows fetch(std::size_t number) override { return open(number).rows; }

  [[nodiscard]] CachedScores scores() const {
    return {device_, row_numbers_, scores_.view(), static_cast<std::size_t>(scores_each_)};
  }

  // Of the terms that are drawn.
  [[nodiscard]] const Scale& scale() const { return scale_; }
  // A tree's values are given in these.
  [[nodiscard]] double label_span() const { return label_span_; }

  // Each pass takes every chunk in order, and is then closed by all ranks together.
  void score(std::size_t chunk, const Planted& planted);
  std::array<Standing, 2> close_scoring();
  void draw(std::size_t chunk, int first_tree, int trees);
  // Returns each tree's sums.
  std::vector<Sum> close_drawing(int trees);

 private:
  kernel::Ledger open(std::size_t chunk);

  Context& context_;
  const kernels::Device& device_;
  RowStore& rows_;
  const RowNumbers& row_numbers_;
  Scale scale_;
  double l2_, label_span_, weight_span_, mean_weight_;
  int most_trees_, scores_each_;
  kernels::Buffer<kernel::Feature> features_;
  kernels::Buffer<std::uint32_t> numbers_;
  kernels::Buffer<double> bases_, scores_;
  kernels::Buffer<kernel::Term> terms_;
  kernels::Buffer<int> nodes_;
  kernels::Buffer<kernel::Tallies> tallies_;
  kernels::Buffer<Sum> totals_;
  kernel::Ledger common_{};
  std::vector<std::size_t> first_rows_{0};  // of each chunk

  // For each set: the loss's low and high words, and then as in a Tally.
  std::array<Sum, 10> sums_{};
  std::array<float, 2> extremes_{};
  float gradient_scale_ = 0, hessian_scale_ = 0;
  std::vector<Sum> root_sums_;
};

}  // namespace tessera::tree
