#include "learn/team_tables.hpp"

#include <fmt/core.h>

#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/parameters.hpp"

namespace tessera {
namespace {

std::vector<std::string> reading_key(const TrainParameters& parameters) {
  const datasets::Reading reading = parameters.table_reading();
  std::vector<std::string> key = parameters.paths();
  key.insert(key.end(),
             {parameters.start_model, reading.weights, reading.has_numeric_label ? "number" : ""});
  for (const auto declare : {&datasets::Reading::declare, &datasets::Reading::declare_columns}) {
    for (const Option& option : options_of(reading, declare)) key.push_back(option.default_text());
  }
  return key;
}

// Collective. Every rank gets all of them.
std::vector<double> all_labels(Cluster& cluster, const datasets::Table& table) {
  std::vector<double> labels(table.rows());
  table.read_own_together(
      1,
      [&](const datasets::Batch& batch, int /*worker*/) {
        std::ranges::copy(batch.labels, labels.data() + batch.first_row);
      },
      datasets::Table::Values::borrowed);
  cluster.all_reduce(host_view(labels), Reduction::sum);
  return labels;
}

}  // namespace

std::shared_ptr<datasets::Table> TeamTables::open(Context& team, const TrainParameters& parameters,
                                                  const datasets::Schema* known) {
  if (std::vector<std::string> key = reading_key(parameters); !table_ || key != key_) {
    table_.reset();
    folds_.reset();
    table_ =
        std::make_shared<datasets::Table>(datasets::readers_of(team, team.host_memory() / 4),
                                          parameters.paths(), parameters.table_reading(), known);
    key_ = std::move(key);
  }
  return table_;
}

datasets::FoldParts TeamTables::fold(Context& team, const TrainParameters& parameters,
                                     const Folding& folding, int number) {
  if (!folds_) {
    std::vector<double> keys;
    if (!folding.column.empty()) {
      datasets::Reading reading = parameters.table_reading();
      reading.label = folding.column;
      std::erase(reading.ignore, folding.column);
      const datasets::Table other(datasets::readers_of(team), parameters.paths(), reading);
      keys = all_labels(team.cluster(), other);
    }
    folds_.emplace(folding, all_labels(team.cluster(), *table_), keys);
  }
  return folds_->parts(number);
}

}  // namespace tessera
