#include "prove/columns.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/blanks.hpp"
#include "core/unicode.hpp"
#include "formats/ranges.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

using datasets::Column;
using kernels::point;

bool is_number(const Column& column) { return column.kind == Column::Kind::number; }

Variable fixed_at(const Column& column, const std::string& typed) {
  if (column.kind == Column::Kind::text) {
    auto found = std::ranges::find(column.categories, typed);
    if (found == column.categories.end())
      found = std::ranges::find(column.categories, normalized(typed));
    if (found == column.categories.end())
      throw InputError(fmt::format("--fix: {} has no category {}; it has {}",
                                   quoted_text(column.name), quoted_text(typed),
                                   some_of(column.categories)));
    const auto code = static_cast<double>(found - column.categories.begin());
    return {column.name, point(code), point(code), {}, *found};
  }
  const double value = parse_value(typed, column.calendar).value_or(NAN);
  if (!std::isfinite(value))
    throw InputError(fmt::format("--fix: {} needs a {}, not {}", quoted_text(column.name),
                                 is_number(column) ? column.type_name() : "number",
                                 quoted_text(typed)));
  return {column.name, point(value), point(value)};
}

// A date or a time, or a range of two, as numbers. Times have colons of their own, so the ends part
// at the colon nearest to the middle that leaves two.
std::optional<std::string> as_numbers(const std::string& typed, Calendar calendar) {
  std::vector<std::size_t> colons;
  for (std::size_t at = 0; (at = typed.find(':', at + 1)) != std::string::npos;)
    colons.push_back(at);
  for (std::size_t step = 0; step < 2 * colons.size(); ++step) {
    const std::size_t place = colons.size() / 2 + (step % 2 == 0 ? step / 2 : ~(step / 2));
    if (place >= colons.size()) continue;
    const auto lower =
        parse_value(trimmed(std::string_view(typed).substr(0, colons[place])), calendar);
    const auto upper =
        parse_value(trimmed(std::string_view(typed).substr(colons[place] + 1)), calendar);
    if (lower && upper) return fmt::format("{}:{}", *lower, *upper);
  }
  const auto value = parse_value(typed, calendar);
  return value ? std::optional(fmt::format("{}", *value)) : std::nullopt;
}

// The text of --domain, in which 2024-01-31 would otherwise be a subtraction.
std::string without_dates(const std::string& text, const datasets::Schema& schema) {
  const auto is_plain = [](const Column& column) { return column.calendar == Calendar::none; };
  if (text.empty() || std::ranges::all_of(schema.features, is_plain)) return text;
  std::vector<std::string> items = split(text, ',');
  for (std::string& item : items) {
    const std::size_t start = item.rfind('=') + 1;
    const std::string name(trimmed(item.substr(0, std::max<std::size_t>(start, 1) - 1)));
    const std::string typed(trimmed(item.substr(start)));
    const auto column = std::ranges::find(schema.features, name, &Column::name);
    const bool is_named = column != schema.features.end();
    if (is_named && is_plain(*column)) continue;
    auto numbers = as_numbers(typed, is_named ? column->calendar : Calendar::date);
    if (!numbers && !is_named && std::ranges::count(typed, ':') > 2)
      numbers = as_numbers(typed, Calendar::time);
    if (!numbers && is_named)
      throw InputError(
          fmt::format("--domain: {} holds {}s, so give a range such as {}={}", quoted_text(name),
                      column->type_name(), name,
                      counts_days(column->calendar) ? "2024-01-01:2024-12-31" : "09:00:17:30"));
    if (numbers) item = item.substr(0, start) + *numbers;
  }
  return join(items, ",");
}

// The = that follows a column's name, which may hold one itself; or else the first.
std::size_t end_of_name(const std::string& item, const std::vector<std::string>& names) {
  for (std::size_t sign = item.find('='); sign != std::string::npos;
       sign = item.find('=', sign + 1)) {
    if (std::ranges::count(names, item.substr(0, sign)) > 0) return sign;
  }
  return item.find('=');
}

// A comma starts a new item only where a column's name follows, as a category may hold one.
std::vector<std::string> items_of(const ColumnChoice& choice,
                                  const std::vector<std::string>& names) {
  std::vector<std::string> items;
  for (const std::string& text : choice.fixed) {
    std::size_t start = 0;
    for (std::size_t comma = text.find(','); comma != std::string::npos;
         comma = text.find(',', comma + 1)) {
      if (std::ranges::count(names, split(text.substr(comma + 1), '=').front()) == 0) continue;
      items.push_back(text.substr(start, comma - start));
      start = comma + 1;
    }
    items.push_back(text.substr(start));
  }
  return items;
}

}  // namespace

void ColumnChoice::declare(Declarer& d, bool takes_range_of) {
  d.context(inputs);
  d("domain", domain, "[NAME=]LO:HI[,...]",
    "The box to search: one range for all variables, one for each in turn, or ranges by name, "
    "where NAME=VALUE fixes a variable. It overrides the ranges from a file, a table or a model.");
  d("fix", fixed, "[NAME=]VALUE",
    "Hold a model's column at this number or category. Without a name, it holds all numeric "
    "columns that --domain does not name. It may be repeated.");
  if (takes_range_of)
    d("range-of", range_table, "DATA",
      "Take the range of each of a model's columns from this table. A network that Tessera trained "
      "has those of its training rows by default.")
        .input();
}

ColumnRanges known_ranges(const Model& model, const ColumnChoice& choice) {
  if (choice.range_table.empty()) return model.ranges();
  if (!choice.stored_ranges.empty()) {
    store::expect(choice.stored_ranges.size() == model.schema().features.size());
    return choice.stored_ranges;
  }
  Cluster alone;
  datasets::Reading reading;
  reading.borrowed_inputs = choice.inputs.borrowed_inputs;
  reading.drops_label = true;
  return ranges_of({alone}, datasets::Table({alone}, choice.range_table, reading, &model.schema()));
}

ColumnRanges ranges_of(const datasets::Readers& readers, const datasets::Table& table) {
  ColumnRanges ranges;
  for (const datasets::ColumnProfile& column :
       profile(readers, table, datasets::Partition::all_for_training(table.rows()),
               datasets::Samples::none)
           .features)
    ranges.push_back(column.range());
  return ranges;
}

Domain choose_columns(const datasets::Schema& schema, const ColumnRanges& ranges,
                      const ColumnChoice& choice) {
  const std::vector<std::string> names = names_of(schema.features);
  const Ranges given(without_dates(choice.domain, schema));
  std::vector<std::optional<std::string>> fixed(names.size());
  for (const std::string& item : items_of(choice, names)) {
    const std::size_t sign = end_of_name(item, names);
    const std::string name(trimmed(item.substr(0, sign)));
    if (sign != std::string::npos && std::ranges::count(names, name) == 0)
      throw InputError(fmt::format("--fix: there is no column {}; they are {}", quoted_text(name),
                                   some_of(names)));
    for (std::size_t i = 0; i < names.size(); ++i) {
      const bool is_rest = !fixed[i] && is_number(schema.features[i]) && !given.names(names[i]);
      if (sign == std::string::npos ? is_rest : names[i] == name)
        fixed[i] = trimmed(item.substr(sign + 1));
    }
  }

  Domain open;
  std::vector<std::string> categories;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Column& column = schema.features[i];
    if (fixed[i] && given.names(names[i]))
      throw InputError(fmt::format("{} is in both --domain and --fix", quoted_text(names[i])));
    if (fixed[i]) continue;
    if (!is_number(column))
      categories.push_back(fmt::format("{}={}", column.name, column.spell(0)));
    open.push_back(ranges.empty() ? unbounded(names[i])
                                  : Variable{names[i], point(ranges[i][0]), point(ranges[i][1])});
  }
  if (!categories.empty())
    throw InputError(
        fmt::format("a column of categories has no range, so each must be fixed, as in --fix {}",
                    shell_word(join(categories, ","))));
  given.apply_to(open);
  for (const Variable& variable : open) {
    if (std::isinf(variable.lower.lo) && ranges.empty())
      throw InputError(fmt::format(
          "the model does not know the range of {}; give --range-of DATA, --domain or --fix",
          quoted_text(variable.name)));
  }
  if (free_part(open).size() > kernels::max_variables)
    throw InputError(
        fmt::format("{} columns vary, and set inversion takes at most {}; name some in --domain, "
                    "and hold the rest as in --fix 0",
                    free_part(open).size(), kernels::max_variables));

  Domain columns(names.size());
  auto next = open.begin();
  for (std::size_t i = 0; i < names.size(); ++i) {
    columns[i] = fixed[i] ? fixed_at(schema.features[i], fixed[i].value_or("")) : *next++;
    columns[i].calendar = schema.features[i].calendar;
  }
  return columns;
}

Domain columns_for(const Model& model, const std::string& path, const Domain& columns,
                   const datasets::Schema& schema, const std::string& other_path) {
  const datasets::Schema& own = model.schema();
  const auto refuse = [&](const std::string& how) {
    return InputError(fmt::format(
        "{} and {} have different inputs: {}; train both on the same columns, in the same order",
        other_path, path, how));
  };
  if (own.features.size() != columns.size())
    throw refuse(fmt::format("{} ({}) and {} ({})", counted(columns.size(), "column"),
                             some_of(names_of(schema.features)), own.features.size(),
                             some_of(names_of(own.features))));
  Domain found = columns;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Column& column = own.features[i];
    if (own.named && schema.named && column.name != columns[i].name)
      throw refuse(fmt::format("column {} is {} and {}", i + 1, quoted_text(columns[i].name),
                               quoted_text(column.name)));
    if (column.kind != schema.features[i].kind)
      throw refuse(fmt::format("{} holds categories in only one", quoted_text(column.name)));
    if (!have_one_unit(column.calendar, schema.features[i].calendar))
      throw refuse(fmt::format("{} holds dates or times in only one", quoted_text(column.name)));
    if (const auto& category = columns[i].category) {
      found[i].lower = found[i].upper = point(static_cast<double>(
          std::ranges::find(column.categories, *category) - column.categories.begin()));
    }
  }
  return found;
}

}  // namespace tessera::prove
