// A trained model's scores on its training table's parts and on test rows, for a job's result.
#pragma once

#include "datasets/partition.hpp"
#include "model/model.hpp"

namespace tessera {

class Scores {
 public:
  Scores(Cluster& cluster, Model& model) : cluster_(cluster), model_(model) {}

  // These are collective, and fill in `values` on the root. The last set measured is the headline.
  void measure(const datasets::Table& table, const datasets::Partition& partition,
               const std::vector<std::pair<datasets::Part, std::string>>& parts);
  void measure(const datasets::Table& tests);
  // `baseline` is as in Metrics, and is not used in regression.
  void set(const std::string& name, double score, std::uint64_t rows, double baseline);

  Json values{{"rows", Json::object()}, {"unseen_labels", Json::object()}};
  std::vector<std::string> notices;

 private:
  Cluster& cluster_;
  Model& model_;
};

}  // namespace tessera
