// A model's answers for a whole table, with the ranks sharing its rows.
#pragma once

#include <array>
#include <functional>

#include "model/model.hpp"

namespace tessera {

// A batch's answers, with its labels and places.
struct Answered {
  Answers answers;
  std::vector<double> labels;
  std::vector<std::uint64_t> places;
};

// Collective. From one rank to all.
template <class T>
void hand_over(Cluster& cluster, std::vector<T>& values, int from) {
  std::array<std::uint64_t, 1> size{values.size()};
  cluster.broadcast(host_view(size), from);
  values.resize(size[0]);
  cluster.broadcast(host_view(values), from);
}

// Collective. Each rank does `work` on its share of the batches. All call `hand_in` for each batch
// in order, with the rank whose latest it is.
void take_turns(Cluster& cluster, const datasets::Table& table,
                const std::function<void(const datasets::Batch&)>& work,
                const std::function<void(int)>& hand_in);

// Collective. The root gets every batch, in order.
void answer_table(Cluster& cluster, Model& model, const datasets::Table& table, bool with_scores,
                  const std::function<void(const Answered&)>& take);

}  // namespace tessera
