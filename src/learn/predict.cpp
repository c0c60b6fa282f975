#include "learn/predict.hpp"

namespace tessera {

void take_turns(Cluster& cluster, const datasets::Table& table,
                const std::function<void(const datasets::Batch&)>& work,
                const std::function<void(int)>& hand_in, datasets::Table::Values values) {
  std::size_t handed_in = 0;
  const auto round = [&] {
    for (int rank = 0; rank < cluster.size() && handed_in < table.batches(); ++rank, ++handed_in)
      hand_in(rank);
  };
  table.read_share(
      [&](const datasets::Batch& batch) {
        work(batch);
        round();
      },
      0, datasets::nowhere, values);
  round();
}

void predict_table(Cluster& cluster, Model& model, const datasets::Table& table, bool with_scores,
                   const std::function<void(const PredictedBatch&)>& take) {
  PredictedBatch own, other;
  take_turns(
      cluster, table,
      [&](const datasets::Batch& batch) {
        own = {model.predict(batch, with_scores), batch.labels, batch.places};
      },
      [&](int rank) {
        PredictedBatch& batch = rank == cluster.rank() ? own : other;
        for (auto* values : {&batch.predictions.values, &batch.predictions.scores, &batch.labels})
          hand_over(cluster, *values, rank);
        hand_over(cluster, batch.places, rank);
        if (cluster.is_root()) take(batch);
      },
      model.takes());
}

}  // namespace tessera
