#include "prove/matching.hpp"

#include <fmt/core.h>

#include "core/blanks.hpp"
#include "core/column_names.hpp"
#include "core/unicode.hpp"
#include "datasets/categories.hpp"

namespace tessera::prove {
namespace {

// Two spellings are one category only if both models take them so, as the stricter rule does.
void merge_categories(const datasets::Column& own, datasets::Column& shared) {
  const std::vector<double> there = codes_as_read(shared, own.categories),
                            back = codes_as_read(own, shared.categories);
  shared.match = std::min(shared.match, own.match);
  for (std::size_t k = 0; k < own.categories.size(); ++k) {
    const auto twin = static_cast<std::size_t>(there[k]);
    if (twin >= back.size() || back[twin] != static_cast<double>(k))
      shared.categories.push_back(own.categories[k]);
  }
}

}  // namespace

std::vector<int> match_columns(const NamedModel& named, datasets::Schema& all,
                               const std::string& other_path) {
  using Kind = datasets::Column::Kind;
  const datasets::Schema& own = named.model->schema();
  const auto refuse = [&](const std::string& how) {
    return InputError(
        fmt::format("{} and {} have different inputs: {}; train both on the same columns",
                    other_path, named.path, how));
  };
  const std::size_t count = all.features.size();
  const std::string both =
      fmt::format("{} ({}) and {} ({})", counted(count, "column"), some_of(names_of(all.features)),
                  own.features.size(), some_of(names_of(own.features)));
  std::vector<int> places = in_order(own.features.size());
  if (own.named && all.named) {
    places = ColumnNames(names_of(all.features)).pair_with(names_of(own.features), named.path);
    if (std::ranges::count(places, -1) == std::ssize(places)) throw refuse(both);
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i] >= 0) continue;
      places[i] = static_cast<int>(all.features.size());
      all.features.push_back(own.features[i]);
    }
  } else if (own.features.size() != count) {
    throw refuse(both);
  }
  for (std::size_t i = 0; i < places.size(); ++i) {
    const datasets::Column& column = own.features[i];
    datasets::Column& shared = all.features[places[i]];
    const auto is_number = [](const std::string& text) { return parse_real(text).has_value(); };
    if ((column.kind == Kind::number) != (shared.kind == Kind::number))
      throw refuse(quoted_text(shared.name) + " holds categories in only one");
    if (column.kind != shared.kind &&
        !std::ranges::all_of((column.kind == Kind::text ? column : shared).categories, is_number))
      throw refuse(quoted_text(shared.name) + " has names for its categories in only one");
    if (!have_one_unit(column.calendar, shared.calendar))
      throw refuse(quoted_text(shared.name) + " holds dates or times in only one");
    if (!column.unit.empty() && !shared.unit.empty() && column.unit != shared.unit)
      throw refuse(fmt::format("{} has the units {} and {}", quoted_text(shared.name),
                               quoted_text(shared.unit), quoted_text(column.unit)));
    if (shared.kind == Kind::text && column.kind == Kind::text) merge_categories(column, shared);
  }
  return places;
}

Domain recoded(Domain columns, const datasets::Schema& own, std::span<const int> places) {
  for (std::size_t i = 0; i < places.size(); ++i) {
    Variable& variable = columns[places[i]];
    if (variable.is_fixed() && own.features[i].kind != datasets::Column::Kind::number) {
      const std::string category = variable.category.value_or(fmt::format("{}", variable.lower.lo));
      variable.lower = variable.upper =
          kernels::point(codes_as_read(own.features[i], {category}).front());
    }
    if (variable.is_categorical())
      variable.codes = codes_as_read(own.features[i], variable.categories);
  }
  return columns;
}

double code_of(const datasets::Column& column, const std::string& category) {
  if (column.kind != datasets::Column::Kind::text) return parse_real(category).value_or(NAN);
  auto found = std::ranges::find(column.categories, category);
  if (found == column.categories.end())
    found = std::ranges::find(column.categories, normalized(category));
  // A file's cells lose the blanks that pandas may have left around a category.
  if (found == column.categories.end())
    found = std::ranges::find_if(column.categories, [&](const std::string& own) {
      return trimmed(own) == trimmed(category);
    });
  return static_cast<double>(found - column.categories.begin());
}

std::vector<double> codes_as_read(const datasets::Column& column,
                                  const std::vector<std::string>& texts) {
  const datasets::KnownCategories known(column, false);
  std::vector<double> codes(texts.size());
  std::ranges::transform(texts, codes.begin(), [&](const std::string& text) {
    const auto code = column.kind == datasets::Column::Kind::text ? known.find(text) : std::nullopt;
    return code ? *code : code_of(column, text);
  });
  return codes;
}

}  // namespace tessera::prove
