// A graph's outputs at a batch of points, before its link, and their gradients. They are rounded to
// nearest, and a point's have the same bits on every device and in any batch.
#pragma once

#include <span>

#include "bounds/device_graph.hpp"

namespace tessera {

// Arrays on the host have a row for each input or output, with a column for each point, and the
// rows are padded to `kernels::padded_columns`. One thread at a time may use it.
class Evaluator {
 public:
  explicit Evaluator(std::shared_ptr<const DeviceGraph> graph);

  // The doubles of device memory for each point.
  [[nodiscard]] std::size_t words_per_point() const { return words_ + graph_->slots; }

  void evaluate(std::span<const double> inputs, int points, std::vector<double>& outputs,
                bool keeps_derivatives = false);
  // After an evaluation that kept its derivatives, gives the gradient of the sum of the outputs
  // times these weights.
  void gradients(std::span<const double> weights, std::vector<double>& inputs);

 private:
  [[nodiscard]] kernels::Strided<double> rows_at(std::size_t word) const {
    return {memory_.data() + word * columns_, columns_};
  }
  [[nodiscard]] kernels::Strided<double> values(Graph::Id id) const { return rows_at(starts_[id]); }
  [[nodiscard]] kernels::Strided<double> derivatives(Graph::Id id) const {
    return rows_at(starts_[id] + graph_->graph.nodes[id].size);
  }
  [[nodiscard]] kernels::Strided<double> adjoints(Graph::Id id) const {
    return rows_at(words_ + graph_->nodes[id].slot);
  }
  [[nodiscard]] View<double> view_of(kernels::Strided<double> rows, Graph::Id id) const;

  std::shared_ptr<const DeviceGraph> graph_;
  std::vector<std::size_t> starts_;
  std::size_t words_ = 0;
  int columns_ = 0;
  kernels::Buffer<double> memory_;
};

}  // namespace tessera
