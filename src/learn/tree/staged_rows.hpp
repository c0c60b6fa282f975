// Rows that boosting does not learn from, with their predictions after some of its rounds.
#pragma once

#include "learn/evaluate.hpp"
#include "learn/tree/trained.hpp"
#include "mpi/context.hpp"

namespace tessera::tree {

// Each rank holds its own rows, and walks the trees on its CPU.
class StagedRows {
 public:
  // It takes every `stride`th row of the table that is in the set. With `class_weights`, the loss
  // and the score count the rows by their weights.
  StagedRows(Context& context, const TrainedTrees& ensemble, const RowSet& rows,
             std::uint64_t stride, std::optional<std::vector<double>> class_weights = {});

  // Adds the ensemble's trees up to that one.
  void advance(std::size_t trees);

  // These two are collective. The first returns nothing if there are no rows.
  struct Standing {
    double loss, score;
  };
  [[nodiscard]] std::optional<Standing> standing() const;
  [[nodiscard]] Measures measures(int positive) const;

 private:
  Cluster& cluster_;
  kernels::Device device_;
  const TrainedTrees& ensemble_;
  TreeEnsemble latest_;  // It has only the trees that are being added.
  std::size_t added_ = 0;
  std::vector<datasets::Batch> batches_;
  std::vector<double> sums_, weights_;
  PredictedRows rows_;
};

}  // namespace tessera::tree
