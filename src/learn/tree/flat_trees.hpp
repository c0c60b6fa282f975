// An ensemble's trees as flat arrays on a CPU or a GPU. Of many columns, they see only those that
// they use.
#pragma once

#include <functional>
#include <tuple>

#include "ir/tree_ensemble.hpp"
#include "kernels/device/device.hpp"
#include "kernels/tree/walk_rule.hpp"

namespace tessera::tree {

class FlatTrees {
 public:
  FlatTrees(const kernels::Device& device, const TreeEnsemble& ensemble);

  // Whether a batch may lie on the GPU.
  static bool reads_gpu_rows(const kernels::Device& device, const TreeEnsemble& ensemble) {
    constexpr std::size_t max_columns = 4096;
    return device.gpu && !ensemble.is_single_tree && ensemble.schema.features.size() <= max_columns;
  }

  // Calls `take(first row, sums)` for pieces of the batch, on several threads. For each row and
  // output, `sums` has that of the leaves that the row reaches.
  using Take = std::function<void(std::size_t, std::span<double>)>;
  void predict(const datasets::Batch& batch, const Take& take);

 private:
  // What one thread needs. On a GPU, its piece is walked while the others' cross the bus.
  struct Worker {
    kernels::Buffer<std::byte> gathered;
    std::vector<double> sums;
  };

  template <class T>
  void predict_as(const datasets::Batch& batch, const Take& take);
  template <class T>
  const T* thresholds_as();
  template <class T>
  View<const T> cells_of(const datasets::Batch& batch, std::size_t first, std::size_t rows,
                         Worker& worker) const;

  kernels::Device device_;
  std::vector<int> places_;
  std::vector<double> host_thresholds_;
  std::tuple<kernels::Buffer<float>, kernels::Buffer<double>> thresholds_;
  kernels::Buffer<unsigned> columns_, lefts_;
  kernels::Buffer<kernels::tree::Root> roots_;
  kernels::Buffer<kernels::tree::NodeDetail> details_;
  kernels::Buffer<double> listed_, values_, room_;
  int values_each_, outputs_, width_ = 0;
  std::vector<Worker> workers_;
};

// Turns rows' sums of leaves into their scores, in place, and writes each row's prediction. Without
// `with_scores`, the scores are left unfinished.
void finish_predictions(const TreeEnsemble& ensemble, kernels::Isa isa, std::span<double> sums,
                        double* values, bool with_scores);

}  // namespace tessera::tree
