// A model's predictions for a whole table, with the ranks sharing its rows.
#pragma once

#include <array>
#include <functional>

#include "ir/model.hpp"

namespace tessera {

// A batch's predictions, with its labels and places.
struct PredictedBatch {
  BatchPredictions predictions;
  std::vector<double> labels;
  std::vector<std::uint64_t> places;
};

// Collective. Broadcasts a vector of any size from one rank.
template <class T>
void hand_over(Cluster& cluster, std::vector<T>& values, int from) {
  std::array<std::uint64_t, 1> size{values.size()};
  cluster.broadcast(host_view(size), from);
  values.resize(size[0]);
  cluster.broadcast(host_view(values), from);
}

// Collective. Returns all ranks' values, in the order of the ranks.
template <class T>
std::vector<T> concatenate_over_ranks(Cluster& cluster, const std::vector<T>& own) {
  std::vector<T> all;
  for (int rank = 0; rank < cluster.size(); ++rank) {
    std::vector<T> part = rank == cluster.rank() ? own : std::vector<T>();
    hand_over(cluster, part, rank);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

// Collective. Each rank does `work` on its share of the batches. All call `hand_in` for each batch
// in order, with the rank whose latest it is.
void take_turns(Cluster& cluster, const datasets::Table& table,
                const std::function<void(const datasets::Batch&)>& work,
                const std::function<void(int)>& hand_in,
                datasets::Table::Values values = datasets::Table::Values::copied);

// Collective. The root gets every batch, in order.
void predict_table(Cluster& cluster, Model& model, const datasets::Table& table, bool with_scores,
                   const std::function<void(const PredictedBatch&)>& take);

}  // namespace tessera
