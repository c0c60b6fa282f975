// The table that a team of ranks keeps from one trial to the next, with its folds.
#pragma once

#include "datasets/folds.hpp"
#include "datasets/table.hpp"
#include "learn/metric.hpp"
#include "mpi/context.hpp"

namespace tessera {

struct TrainParameters;

struct Folding : datasets::Folds::Plan {
  std::string column;  // It holds the groups or the times.
};

// Its members are collective on the team, and throw InputError.
class TeamTables {
 public:
  // Reads the table, unless the last trial has read it in the same way.
  std::shared_ptr<datasets::Table> open(Context& team, const TrainParameters& parameters,
                                        const datasets::Schema* known);
  // It is about the table that was opened last. All calls must have the same `folding`.
  datasets::FoldParts fold(Context& team, const TrainParameters& parameters, const Folding& folding,
                           int number);

 private:
  std::vector<std::string> key_;
  std::shared_ptr<datasets::Table> table_;
  std::optional<datasets::Folds> folds_;
};

// What a training job is told if it is one trial among several.
struct TrialRows {
  std::shared_ptr<TeamTables> tables;
  // With this, the fold's rows take the place of those of --holdout.
  std::optional<Folding> folding = {};
  int fold = 0;  // It is -1 for a refit, which needs only the groups or the times.
  std::optional<Metric> metric = {};  // The trial is judged by it.
};

}  // namespace tessera
