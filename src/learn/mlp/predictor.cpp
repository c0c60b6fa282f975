#include "learn/mlp/predictor.hpp"

#include <fmt/core.h>
#include <omp.h>

#include "core/parallel.hpp"

namespace tessera::mlp {

Predictor::Predictor(const kernels::Device& device, const Graph& graph)
    : graph_(std::make_shared<const DeviceGraph>(device, graph, DeviceGraph::Use::values)) {
  constexpr std::size_t gpu_words = 1 << 25, cpu_rows = 32, max_rows = 1 << 16;
  for (int thread = 0; thread < (device.gpu ? 1 : device.threads); ++thread)
    evaluators_.emplace_back(graph_);
  rows_at_once_ = device.gpu
                      ? std::clamp(gpu_words / evaluators_[0].words_per_point(), cpu_rows, max_rows)
                      : cpu_rows;
}

std::vector<double> Predictor::outputs(const NumericEncoder& encoder,
                                       const datasets::Batch& batch) {
  const std::size_t inputs = graph_->graph.inputs(), width = graph_->graph.outputs();
  const std::size_t parts = (batch.rows + rows_at_once_ - 1) / rows_at_once_;
  const int threads = static_cast<int>(evaluators_.size());
  std::vector<double> all(batch.rows * width);
  parallel_for(threads, parts, [&](std::size_t part) {
    const std::size_t first = part * rows_at_once_,
                      count = std::min(rows_at_once_, batch.rows - first);
    const std::size_t columns = kernels::padded_columns(static_cast<int>(count));
    const auto refusal = [&](std::size_t row, const char* why) {
      return InputError(fmt::format("row {} {}", batch.first_row + first + row + 1, why));
    };
    std::vector<double> points(inputs * columns), encoded, values;
    for (std::size_t row = 0; row < count; ++row) {
      encoded.clear();
      if (!encoder.append(batch, first + row, inputs + 1, encoded))
        throw refusal(row, "has a cell that is missing, infinite, or far beyond those of training");
      for (std::size_t i = 0; i < inputs; ++i) points[i * columns + row] = encoded[i];
    }
    evaluators_[threads == 1 || parts < 2 ? 0 : omp_get_thread_num()].evaluate(
        points, static_cast<int>(count), values);
    for (std::size_t at = 0; at < count * width; ++at) {
      all[first * width + at] = values[at % width * columns + at / width];
      if (std::isnan(all[first * width + at]))
        throw refusal(at / width, "makes the network overflow, or leaves it undefined");
    }
  });
  return all;
}

}  // namespace tessera::mlp
