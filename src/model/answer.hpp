// A model's answers for a whole table, with the ranks sharing its rows.
#pragma once

#include <functional>

#include "model/model.hpp"

namespace tessera {

// A batch's answers, with its labels and places.
struct Answered {
  Answers answers;
  std::vector<double> labels;
  std::vector<std::uint64_t> places;
};

// Collective. The root gets every batch, in order.
void answer_table(Cluster& cluster, Model& model, const datasets::Table& table, bool with_scores,
                  const std::function<void(const Answered&)>& take);

}  // namespace tessera
