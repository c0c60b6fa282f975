// Measures a model on rows that the ranks share.
#pragma once

#include "learn/metrics.hpp"

namespace tessera {

// The rows of a table that are in one part.
struct RowSet {
  [[nodiscard]] bool has(std::uint64_t row) const { return partition(row) == part; }

  const datasets::Table& table;
  datasets::Partition partition = datasets::Partition::all_for_training(table.rows());
  datasets::Part part = datasets::Part::training;
  bool is_learnt = false;  // Training rows get only the metrics that need no scores.
};

// A copy of some rows of a batch.
datasets::Batch some_rows(const datasets::Batch& batch, std::span<const std::size_t> rows);

struct Measured {
  std::vector<Metrics> sets;
  UnseenLabels unseen_labels = {};
  std::vector<std::string> notices = {};  // They are about the labels.
};

// Collective. Takes one pass over a table for several sets of its rows, and predicts only those.
// The root alone has the result.
Measured measure_sets(Cluster& cluster, Model& model, std::span<const RowSet> sets, int positive);

// Some labelled rows with their predictions, in any order.
struct PredictedRows {
  std::vector<double> truths;
  BatchPredictions predictions = {};
};

// Collective. Every rank gets the measures of all ranks' rows, however those are shared.
Measures measure_together(Cluster& cluster, Metrics empty, const PredictedRows& own);

}  // namespace tessera
