#include "learn/evaluate.hpp"

#include <numeric>

#include "learn/predict.hpp"

namespace tessera {

datasets::Batch some_rows(const datasets::Batch& batch, std::span<const std::size_t> rows) {
  datasets::Batch some{batch.first_row, rows.size(), batch.width};
  if (batch.is_sparse()) {
    some.starts = {0};
  } else {
    some.values.reserve(rows.size() * batch.width);
  }
  for (const std::size_t row : rows) {
    batch.visit(row, [&](std::size_t column, double value) {
      some.values.push_back(value);
      if (batch.is_sparse()) some.columns.push_back(static_cast<std::uint32_t>(column));
    });
    if (batch.is_sparse()) some.starts.push_back(some.values.size());
    some.labels.push_back(batch.labels[row]);
    some.places.push_back(batch.places[row]);
    if (!batch.weights.empty()) some.weights.push_back(batch.weights[row]);
  }
  return some;
}

Measured measure_sets(Cluster& cluster, Model& model, std::span<const RowSet> sets, int positive) {
  const datasets::Table& table = sets[0].table;
  const bool is_whole = sets[0].partition.is_all_training();
  Measured found;
  bool with_scores = false;
  for (const RowSet& set : sets) {
    found.sets.push_back(set.is_learnt ? Metrics(model.target()) : Metrics(model, positive));
    with_scores = with_scores || found.sets.back().takes_scores();
  }

  datasets::Truth truth_of(model.target(), table);
  PredictedBatch own, other;
  std::vector<int> own_sets, other_sets;
  const auto predict = [&](const datasets::Batch& batch) {
    std::vector<std::size_t> rows;
    own_sets.clear();
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const auto set =
          std::ranges::find(sets, sets[0].partition(batch.first_row + row), &RowSet::part);
      if (set == sets.end() || batch.is_weightless(row)) continue;
      rows.push_back(row);
      own_sets.push_back(static_cast<int>(set - sets.begin()));
    }
    const auto take = [&](const datasets::Batch& wanted) {
      own.predictions = wanted.rows > 0 ? model.predict(wanted, with_scores) : BatchPredictions{};
      own.labels = wanted.labels;
      own.places = wanted.places;
    };
    rows.size() == batch.rows ? take(batch) : take(some_rows(batch, rows));
  };
  const auto hand_in = [&](int rank) {
    PredictedBatch& batch = rank == cluster.rank() ? own : other;
    std::vector<int>& numbers = rank == cluster.rank() ? own_sets : other_sets;
    for (auto* values : {&batch.predictions.values, &batch.predictions.scores, &batch.labels})
      hand_over(cluster, *values, rank);
    hand_over(cluster, batch.places, rank);
    hand_over(cluster, numbers, rank);
    for (std::size_t i = 0; cluster.is_root() && i < numbers.size(); ++i)
      found.sets[numbers[i]].add(truth_of(batch.labels[i], batch.places[i]), batch.predictions, i);
  };
  const datasets::Table::Values values = model.takes();
  const bool must_be_read =
      (!is_whole || sets[0].is_learnt) && values == datasets::Table::Values::on_gpu;
  take_turns(cluster, table, predict, hand_in,
             must_be_read ? datasets::Table::Values::borrowed : values);
  found.unseen_labels = truth_of.unseen_labels();
  found.notices = truth_of.notices();
  return found;
}

// The rows are sorted, as a sum's rounding depends on the order of its terms.
Measures measure_together(Cluster& cluster, Metrics empty, const PredictedRows& own) {
  const std::vector<double> truths = concatenate_over_ranks(cluster, own.truths);
  const BatchPredictions all{concatenate_over_ranks(cluster, own.predictions.values),
                             concatenate_over_ranks(cluster, own.predictions.scores)};
  std::vector<std::size_t> order(truths.size());
  std::iota(order.begin(), order.end(), 0);
  if (empty.sums_in_order())
    std::ranges::sort(order, {},
                      [&](std::size_t i) { return std::pair(truths[i], all.values[i]); });
  for (const std::size_t i : order) empty.add(truths[i], all, i);
  return empty.measures();
}

}  // namespace tessera
