#include "learn/tree/staged_rows.hpp"

#include "learn/tree/flat_trees.hpp"
#include "learn/weights.hpp"

namespace tessera::tree {

StagedRows::StagedRows(Context& context, const TrainedTrees& ensemble, const RowSet& rows,
                       std::uint64_t stride, std::optional<std::vector<double>> class_weights)
    : cluster_(context.cluster()),
      device_(context.device()),
      ensemble_(ensemble),
      latest_(ensemble.schema, ensemble.target, ensemble.loss, 0) {
  device_.gpu.reset();
  latest_.bases = ensemble.bases;
  latest_.grain = ensemble.grain;
  datasets::Truth truth_of(ensemble.target, rows.table);
  const auto take = [&](const datasets::Batch& batch, int /*worker*/) {
    std::vector<std::size_t> own;
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if ((batch.first_row + row) % stride != 0 || !rows.has(batch.first_row + row)) continue;
      const double truth = truth_of(batch.labels[row], batch.places[row]);
      if (std::isnan(truth) || batch.is_weightless(row)) continue;
      own.push_back(row);
      rows_.truths.push_back(truth);
      weights_.push_back(class_weights ? weight_of_row(batch, row, truth, *class_weights) : 1);
    }
    if (!own.empty()) batches_.push_back(some_rows(batch, own));
  };
  rows.table.read_own_together(1, take, datasets::Table::Values::borrowed);
  sums_.resize(rows_.truths.size() * ensemble.outputs());
  rows_.predictions.values.resize(rows_.truths.size());
}

// The sums are exact, so it does not matter how the trees are grouped.
void StagedRows::advance(std::size_t trees) {
  const auto fresh = std::span(ensemble_.trees).subspan(added_, trees - added_);
  added_ = trees;
  latest_.trees.assign(fresh.begin(), fresh.end());
  FlatTrees flat(device_, latest_);
  const std::size_t width = ensemble_.outputs();
  std::vector<double>& scores = rows_.predictions.scores;
  scores.resize(sums_.size());
  std::size_t start = 0;
  for (const datasets::Batch& batch : batches_) {
    flat.predict(batch, [&](std::size_t first, std::span<double> added) {
      double* sums = &sums_[(start + first) * width];
      for (std::size_t i = 0; i < added.size(); ++i) added[i] = sums[i] += added[i];
      finish_predictions(latest_, device_.isa, added, &rows_.predictions.values[start + first],
                         true);
      std::ranges::copy(added, &scores[(start + first) * width]);
    });
    start += batch.rows;
  }
}

// A row of a class that training lacked is an error, and has no loss.
std::optional<StagedRows::Standing> StagedRows::standing() const {
  enum Total : std::uint8_t { weight, known_weight, loss, score };
  std::array<ExactSum, 4> totals;
  const bool is_regression = ensemble_.target.is_regression();
  const Model::LossOf own_loss = ensemble_.own_loss();
  for (std::size_t row = 0; row < weights_.size(); ++row) {
    const double truth = rows_.truths[row], value = rows_.predictions.values[row];
    const double squared = (value - truth) * (value - truth), own = weights_[row];
    totals[weight].add(own);
    totals[score].add(is_regression ? own * squared : value == truth ? own : 0);
    if (!is_regression && truth < 0) continue;
    totals[known_weight].add(own);
    if (is_regression) {
      totals[loss].add(own * (own_loss ? own_loss(truth, value) : squared));
    } else {
      const double chance =
          rows_.predictions.scores[row * ensemble_.outputs() + static_cast<std::size_t>(truth)];
      totals[loss].add(-own * std::log(std::max(chance, 1e-43)));
    }
  }
  ExactSum::merge(totals, [&](std::vector<std::int64_t>& digits) {
    cluster_.all_reduce(host_view(digits), Reduction::sum);
  });
  const double mean_loss = totals[loss].value() / totals[known_weight].value();
  if (!std::isfinite(mean_loss)) return std::nullopt;
  const double mean = totals[score].value() / totals[weight].value();
  return Standing{mean_loss, is_regression ? std::sqrt(mean) : mean};
}

Measures StagedRows::measures(int positive) const {
  return measure_together(cluster_, Metrics(ensemble_.target, ScoreKind::probability, positive),
                          rows_);
}

}  // namespace tessera::tree
