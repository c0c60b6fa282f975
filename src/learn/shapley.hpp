// Exact SHAP values of a tree, a forest or boosted trees, with the same bits on every device.
#pragma once

#include <functional>

#include "ir/model.hpp"
#include "kernels/device/device.hpp"
#include "kernels/shap/rule.hpp"

namespace tessera {

// Returns the model's trees. Throws InputError if it has none, or if they lack their covers.
const TreeEnsemble& trees_to_explain(const Model& model);

// The number of raw outputs: one for a regression or a logistic model, and else one for each class.
std::size_t shap_outputs(const TreeEnsemble& ensemble);
// A rough time on one core, which decides whether a GPU is worth its start.
double shap_seconds_per_row(const TreeEnsemble& ensemble);

class Shapley {
 public:
  // `absent_cell` is what a sparse row leaves out.
  Shapley(const kernels::Device& device, const TreeEnsemble& ensemble, double absent_cell);

  // For each row and raw output, each feature's SHAP value and then the base value. These add up to
  // that output. The batch must lie on the host. `poll` is called often, and may throw.
  std::vector<double> explain(const datasets::Batch& batch,
                              const std::function<void()>& poll = nullptr);

 private:
  void gather(const datasets::Batch& batch, std::size_t first, std::size_t rows,
              double* cells) const;
  void run(std::size_t tiles);
  void scatter(const std::int64_t* sums, std::size_t rows, double* values) const;

  kernels::Device device_;
  double absent_cell_, seconds_per_row_, unit_ = 0;
  int levels_ = 0;
  std::vector<int> features_, columns_;  // Each maps to the other. An unused feature has no column.
  std::vector<double> bases_;
  kernels::Buffer<kernels::shap::Split> splits_;
  kernels::Buffer<kernels::shap::Point> points_;
  kernels::Buffer<kernels::shap::Pass> passes_;
  kernels::Buffer<double> categories_, values_, frames_, host_cells_, gpu_cells_;
  kernels::Buffer<std::int64_t> host_sums_, gpu_sums_;
};

}  // namespace tessera
