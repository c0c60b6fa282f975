#include "learn/tree/label_quantile.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/require.hpp"
#include "datasets/sample.hpp"
#include "ir/tree_ensemble.hpp"

namespace tessera::tree {
namespace {

using WeightedLabel = std::array<double, 2>;

// They are in order.
std::vector<WeightedLabel> sample_of_labels(const TrainingData& data,
                                            const datasets::Target& target) {
  const datasets::Table& table = data.table();
  const datasets::Sample sample(table.rows(), table.rows());
  datasets::Truth truth_of(target, table);
  std::vector<WeightedLabel> labels;
  const auto add = [&](std::span<const datasets::Batch> batches) {
    for (const datasets::Batch& batch : batches) {
      for (std::size_t row = 0; row < batch.rows; ++row) {
        const double weight = batch.weights.empty() ? 1 : batch.weights[row];
        if (sample.has(batch.first_row + row) && weight > 0 && !std::isnan(batch.labels[row]) &&
            data.partition()(batch.first_row + row) == datasets::Part::training)
          labels.push_back({truth_of(batch.labels[row], batch.places[row]) + 0.0, weight});
      }
    }
  };
  table.read_own(add, 0, table.max_own_batches(), datasets::Table::Values::on_gpu);
  std::string bytes;
  for (const std::string& part : data.readers().cluster.all_gather(
           {reinterpret_cast<const char*>(labels.data()), labels.size() * sizeof(WeightedLabel)}))
    bytes += part;
  labels.resize(bytes.size() / sizeof(WeightedLabel));
  std::ranges::copy(bytes, reinterpret_cast<char*>(labels.data()));
  std::ranges::sort(labels);
  return labels;
}

double quantile_among(const std::vector<WeightedLabel>& labels, double quantile) {
  double all = 0, below = 0;
  for (const auto& [label, weight] : labels) all += weight;
  for (const auto& [label, weight] : labels) {
    below += weight;
    if (below >= quantile * all) return label;
  }
  return labels.back()[0];
}

}  // namespace

double label_quantile(const TrainingData& data, const datasets::Target& target, double quantile) {
  constexpr double min_grains = 256;  // between the quartiles
  const std::vector<WeightedLabel> labels = sample_of_labels(data, target);
  if (labels.empty()) return target.least;
  const double spread = quantile_among(labels, 0.75) - quantile_among(labels, 0.25);
  const double grain = TreeEnsemble({}, target, TreeEnsemble::Loss::quantile, 0).grain;
  require(
      spread == 0 || spread >= min_grains * grain,
      fmt::format("the labels run from {:g} to {:g}, beside which their usual differences round "
                  "to nothing; if an extreme one stands for a gap, give it with --missing, or "
                  "else clip it",
                  target.least, target.most));
  return quantile_among(labels, quantile);
}

}  // namespace tessera::tree
