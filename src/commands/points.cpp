#include "commands/points.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/column_names.hpp"
#include "core/require.hpp"
#include "core/unicode.hpp"
#include "datasets/table.hpp"
#include "mpi/node.hpp"
#include "prove/matching.hpp"

namespace tessera {
namespace {

// Returns the model's column if there is one, with any categories that only the domain has.
datasets::Column column_for(const Variable& variable, const datasets::Column* known) {
  using datasets::Column;
  Column column{variable.name};
  column.calendar = variable.calendar;
  if (variable.is_categorical())
    column = {variable.name, Column::Kind::text, {}, Column::Match::normalized};
  if (known != nullptr) column = *known;
  const std::set listed(column.categories.begin(), column.categories.end());
  for (const std::string& category :
       variable.category ? std::vector{*variable.category} : variable.categories) {
    if (column.kind == Column::Kind::text && !listed.contains(category))
      column.categories.push_back(category);
  }
  return column;
}

// A category that the paving lacks lies outside its domain.
double coordinate_of(double cell, const Variable& variable, const datasets::Column& column) {
  if (!variable.is_categorical()) return cell;
  const auto& own = variable.categories;
  const bool is_new = column.kind == datasets::Column::Kind::text &&
                      cell >= static_cast<double>(column.categories.size());
  return static_cast<double>((is_new ? own.end() : std::ranges::find(own, column.spell(cell))) -
                             own.begin());
}

bool is_value_of(double cell, const Variable& fixed, const datasets::Column& column) {
  if (column.kind == datasets::Column::Kind::text)
    return cell == prove::code_of(column, fixed.category.value_or(""));
  return fixed.lower.lo <= cell && cell <= fixed.upper.hi;
}

// A column `A` or `_a` may well be the variable `a`, so it is not taken for another by its place.
bool may_be_reordered(const std::vector<std::string>& names,
                      const std::vector<std::string>& header) {
  const auto bare = [](const std::string& name) {
    return case_folded(replaced(replaced(name, "_", ""), " ", ""));
  };
  return !std::ranges::equal(names, header, {}, bare, bare) &&
         std::ranges::find_first_of(names, header, {}, bare, bare) != names.end();
}

}  // namespace

Points::Points(Domain domain, const std::optional<prove::Problem>& problem)
    : free_(domain.size()), variables_(std::move(domain)) {
  if (problem) {
    std::ranges::copy_if(problem->inputs, std::back_inserter(variables_), &Variable::is_fixed);
    schema_ = problem->schema;
  }
  const std::vector<datasets::Column> known = std::exchange(schema_.features, {});
  const auto places = ColumnNames(names_of(known)).pair_with(names_of(variables_), "the paving");
  for (std::size_t i = 0; i < variables_.size(); ++i)
    schema_.features.push_back(
        column_for(variables_[i], places[i] < 0 ? nullptr : &known[places[i]]));
  schema_.ignored.clear();
}

void Points::add_typed(const std::string& text) {
  const auto parts = split(text, ',');
  const auto refuse = [&] {
    return InputError(fmt::format("--point takes a value for each of {}, not {}",
                                  some_of(names_of(free_part(variables_))), quoted_text(text)));
  };
  if (parts.size() != free_) throw refuse();
  for (std::size_t i = 0; i < free_; ++i) {
    const datasets::Column& column = schema_.features[i];
    const double cell = variables_[i].is_categorical()
                            ? prove::codes_as_read(column, {parts[i]}).front()
                            : parse_value(parts[i], column.calendar).value_or(NAN);
    if (std::isnan(cell)) throw refuse();
    values_.push_back(coordinate_of(cell, variables_[i], column));
  }
}

// The columns go by name if the table has every free variable's, and otherwise in order.
std::vector<int> Points::places_in(const std::vector<std::string>& header, const std::string& path,
                                   std::vector<std::string>& notices) const {
  std::vector<std::string> names = names_of(variables_);
  std::vector<int> places = ColumnNames(header).pair_with(names, path);
  names.resize(free_);
  if (std::ranges::count(std::span(places).first(free_), -1) == 0) return places;
  if (!header.empty()) {
    if (header.size() != free_ || std::ranges::max(places) >= 0 || may_be_reordered(names, header))
      throw InputError(fmt::format(
          "{} must have a column named for each of {}, or just so many columns in that order", path,
          some_of(names)));
    notices.push_back(
        fmt::format("{}: no column is named for a variable, so they are taken in order as {}", path,
                    some_of(names)));
  }
  std::iota(places.begin(), places.begin() + static_cast<std::ptrdiff_t>(free_), 0);
  return places;
}

std::vector<std::string> Points::add_table(const std::string& path, datasets::Reading reading) {
  reading.label = "none";
  reading.keeps_empty_rows = reading.keeps_identifiers = true;
  datasets::Schema known = schema_;
  known.features.resize(free_);
  known.named = true;
  const datasets::Layout layout = datasets::first_layout(path, reading, known);
  const std::vector<std::string>& header = layout.names;
  require(!header.empty() || layout.width == free_ || layout.width == 0,
          fmt::format("{} has no header, so it must have just a column for each of {}", path,
                      some_of(names_of(known.features))));
  std::vector<std::string> notices;
  const std::vector<int> places = places_in(header, path, notices);
  std::vector<std::size_t> present;  // the variable of each column that is read
  known.features.clear();
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i] < 0) continue;
    present.push_back(i);
    known.features.push_back(schema_.features[i]);
    if (!header.empty()) known.features.back().name = header[places[i]];
  }
  known.named = !header.empty();
  known.ignored_names = header;  // Other columns need no notice.

  Cluster alone;
  const datasets::Table table({alone, fair_threads(alone)}, path, reading, &known);
  std::ranges::copy(table.notices(), std::back_inserter(notices));
  table.read_share([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      for (std::size_t column = 0; column < present.size(); ++column) {
        const std::size_t i = present[column];
        const double cell = batch.cell(row, column);
        if (i < free_ && std::isnan(cell))
          throw InputError(table.where(batch.places[row]) + ": a coordinate is missing");
        if (i < free_) {
          values_.push_back(coordinate_of(cell, variables_[i], schema_.features[i]));
        } else if (!is_value_of(cell, variables_[i], schema_.features[i])) {
          strays_.push_back(values_.size() / free_ - 1);
          break;
        }
      }
    }
  });
  return notices;
}

}  // namespace tessera
