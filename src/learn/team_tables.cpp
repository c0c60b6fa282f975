#include "learn/team_tables.hpp"

#include <fmt/core.h>

#include "core/blanks.hpp"
#include "core/digest.hpp"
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
  key.insert(key.end(), reading.text.begin(), reading.text.end());
  key.emplace_back(reading.has_label_lists ? "lists" : "");
  for (const auto declare : {&datasets::Reading::declare, &datasets::Reading::declare_columns}) {
    for (const Option& option : options_of(reading, declare)) key.push_back(option.default_text());
  }
  return key;
}

using ValueAt = std::function<double(const datasets::Batch&, std::size_t row)>;

// Collective. Every rank gets the values of all rows.
std::vector<double> over_all_rows(Cluster& cluster, const datasets::Table& table,
                                  const ValueAt& value_at) {
  std::vector<double> values(table.rows());
  const auto take = [&](const datasets::Batch& batch, int /*worker*/) {
    for (std::size_t row = 0; row < batch.rows; ++row)
      values[batch.first_row + row] = value_at(batch, row);
  };
  table.read_own_together(1, take, datasets::Table::Values::borrowed);
  cluster.all_reduce(host_view(values), Reduction::sum);
  return values;
}

// A group goes by a hash of its text. If two collide, they only share a fold.
double group_at(const datasets::Batch& batch, std::size_t row) {
  const std::string text(trimmed(batch.kept[row].text));
  const std::optional<double> number = text.size() < 16 ? parse_real(text) : std::nullopt;
  return static_cast<double>(
      Digest().add(number ? fmt::format("{}", *number) : lower_case(text)).word() >> 11U);
}

ValueAt time_in(const datasets::Table& table) {
  const datasets::KeptColumn& column = table.kept_columns()[0];
  const std::vector<int>& features = table.features_of_columns();
  const int feature =
      column.number < features.size() ? features[column.number] : datasets::Selection::unused;
  require(feature != datasets::Selection::unused &&
              table.schema().features[feature].kind == datasets::Column::Kind::number,
          "--order-by needs a column of dates or numbers that is not the label, and " +
              quoted_text(column.name) + " is none");
  return [&table, feature](const datasets::Batch& batch, std::size_t row) {
    const double time = batch.cell(row, feature);
    if (std::isnan(time) && !std::isnan(batch.labels[row]))
      throw InputError(table.where(batch.places[row]) + ": the row has no value for --order-by");
    return time;
  };
}

// Collective. The trials may leave the column out, so it takes a reading of its own.
std::vector<double> groups_or_times(Context& team, const TrainParameters& parameters,
                                    const Folding& folding) {
  const bool is_by_time = folding.kind == datasets::Folds::Kind::by_time;
  datasets::Reading reading = parameters.table_reading();
  reading.keep = {folding.column};
  if (is_by_time) {
    reading.ignore.clear();
    reading.include.push_back(folding.column);
  }
  const datasets::Table table(datasets::readers_of(team), parameters.paths(), reading);
  require(table.kept_columns().size() == 1,
          "the folds follow one column, not " + quoted_text(folding.column));
  return over_all_rows(team.cluster(), table, is_by_time ? time_in(table) : group_at);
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
    const auto label_at = [](const datasets::Batch& batch, std::size_t row) {
      return batch.is_weightless(row) ? datasets::missing : batch.labels[row];
    };
    folds_.emplace(folding, over_all_rows(team.cluster(), *table_, label_at),
                   folding.column.empty() ? std::vector<double>()
                                          : groups_or_times(team, parameters, folding));
  }
  return folds_->parts(number);
}

}  // namespace tessera
