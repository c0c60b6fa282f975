#include "prove/matching.hpp"

#include <fmt/core.h>

#include "core/blanks.hpp"
#include "core/unicode.hpp"
#include "datasets/spelling.hpp"

namespace tessera::prove {
namespace {

// Returns the place in `all` of each of the `own` names, or -1. Equal names pair off in their
// order, and only then those that LightGBM would spell alike.
std::vector<int> places_by_name(const std::vector<std::string>& own,
                                const std::vector<std::string>& all) {
  std::vector<int> places(own.size(), -1);
  std::vector<bool> is_taken(all.size());
  for (const bool exactly : {true, false}) {
    const auto key = [&](const std::string& name) {
      return exactly ? normalized(name) : datasets::underscored(normalized(name));
    };
    std::multimap<std::string, int> unmatched;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!is_taken[i]) unmatched.emplace(key(all[i]), i);
    }
    for (std::size_t i = 0; i < own.size(); ++i) {
      const auto [found, end] = unmatched.equal_range(key(own[i]));
      if (places[i] >= 0 || found == end) continue;
      places[i] = found->second;
      is_taken[places[i]] = true;
      unmatched.erase(found);
    }
  }
  return places;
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
    places = places_by_name(names_of(own.features), names_of(all.features));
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
    for (const std::string& category :
         shared.kind == Kind::text ? column.categories : std::vector<std::string>()) {
      if (code_of(shared, category) == static_cast<double>(shared.categories.size()))
        shared.categories.push_back(category);
    }
  }
  return places;
}

Domain recoded(Domain columns, const datasets::Schema& own, std::span<const int> places) {
  for (std::size_t i = 0; i < places.size(); ++i) {
    Variable& variable = columns[places[i]];
    if (variable.is_fixed() && own.features[i].kind != datasets::Column::Kind::number) {
      const std::string category = variable.category.value_or(fmt::format("{}", variable.lower.lo));
      variable.lower = variable.upper = kernels::point(code_of(own.features[i], category));
    }
    for (std::size_t k = 0; k < variable.codes.size(); ++k)
      variable.codes[k] = code_of(own.features[i], variable.categories[k]);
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

}  // namespace tessera::prove
