#include "prove/columns.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <set>

#include "core/blanks.hpp"
#include "core/column_names.hpp"
#include "core/require.hpp"
#include "formats/ranges.hpp"
#include "prove/matching.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

using datasets::Column;
using kernels::point;

bool is_number(const Column& column) { return column.kind == Column::Kind::number; }

double code_typed(const Column& column, const std::string& typed, const char* flag) {
  const double code = codes_as_read(column, {typed}).front();
  if (column.kind == Column::Kind::text && code == static_cast<double>(column.categories.size()))
    throw InputError(fmt::format("{}: {} has no category {}; it has {}", flag,
                                 quoted_text(column.name), quoted_text(typed),
                                 some_of(column.categories)));
  require(std::isfinite(code), fmt::format("{}: {} needs a number, not {}", flag,
                                           quoted_text(column.name), quoted_text(typed)));
  return code;
}

Variable fixed_at(const Column& column, const std::string& typed) {
  if (!is_number(column)) {
    const double code = code_typed(column, typed, "--fix");
    return {column.name,
            point(code),
            point(code),
            {},
            column.kind == Column::Kind::text ? std::optional(column.spell(code)) : std::nullopt};
  }
  const double value = parse_value(typed, column.calendar).value_or(NAN);
  if (!std::isfinite(value))
    throw InputError(fmt::format("--fix: {} needs a {}, not {}", quoted_text(column.name),
                                 column.type_name(), quoted_text(typed)));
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
  const ColumnNames names(names_of(schema.features));
  std::vector<std::string> items = untrimmed_items(text);
  for (std::string& item : items) {
    const std::size_t start = item.rfind('=') + 1;
    const std::string name =
        names.spelling_of(item.substr(0, std::max<std::size_t>(start, 1) - 1), "--domain");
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

// Returns the = that follows a column's name, which may hold one itself.
std::optional<std::size_t> end_of_name(const std::string& item, const ColumnNames& names,
                                       const char* flag) {
  for (std::size_t sign = item.find('='); sign != std::string::npos;
       sign = item.find('=', sign + 1)) {
    if (names.find(item.substr(0, sign), flag)) return sign;
  }
  return std::nullopt;
}

// A comma starts a new item only where NAME= follows, as a category may hold one.
std::vector<std::string> items_of(const std::vector<std::string>& texts, const ColumnNames& names,
                                  const char* flag) {
  std::vector<std::string> items;
  for (const std::string& text : texts) {
    std::size_t start = 0;
    for (std::size_t comma = text.find(','); comma != std::string::npos;
         comma = text.find(',', comma + 1)) {
      if (!end_of_name(text.substr(comma + 1), names, flag)) continue;
      items.push_back(text.substr(start, comma - start));
      start = comma + 1;
    }
    items.push_back(text.substr(start));
  }
  return items;
}

// For each column, the value that --fix gives it.
std::vector<std::optional<std::string>> fixed_values(const datasets::Schema& schema,
                                                     const ColumnChoice& choice,
                                                     const Ranges& given) {
  const std::vector<std::string> names = names_of(schema.features);
  std::vector<std::optional<std::string>> fixed(names.size());
  const ColumnNames known(names);
  for (const std::string& item : items_of(choice.fixed, known, "--fix")) {
    const std::size_t sign = end_of_name(item, known, "--fix").value_or(item.find('='));
    const std::string name =
        sign == std::string::npos ? "" : known.spelling_of(item.substr(0, sign), "--fix");
    if (sign != std::string::npos && std::ranges::count(names, name) == 0)
      throw InputError(fmt::format("--fix: there is no column {}; they are {}", quoted_text(name),
                                   some_of(names)));
    for (std::size_t i = 0; i < names.size(); ++i) {
      const bool is_rest = !fixed[i] && is_number(schema.features[i]) && !given.names(names[i]);
      if (sign == std::string::npos ? is_rest : names[i] == name)
        fixed[i] = trimmed(item.substr(sign + 1));
    }
  }
  return fixed;
}

// For each column, whether a list of names has it. The word `all` stands for every column.
std::vector<bool> marked_by(const datasets::Schema& schema, const std::vector<std::string>& lists,
                            const char* flag) {
  const std::vector<std::string> names = names_of(schema.features);
  std::vector<bool> marks(names.size());
  for (const std::string& list : lists) {
    const bool is_name = std::ranges::count(names, list) > 0;
    if (list == "all" && !is_name) return std::vector(names.size(), true);
    for (const std::string& name : is_name ? std::vector{list} : untrimmed_items(list))
      marks[column_named(schema, name, flag)] = true;
  }
  return marks;
}

// For each column, the codes of the categories that it may take.
std::vector<std::set<double>> allowed_codes(datasets::Schema& schema, const Facts& facts,
                                            const ColumnChoice& choice) {
  const std::vector<std::string> names = names_of(schema.features);
  std::vector<std::set<double>> known(names.size()), chosen(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    Column& column = schema.features[i];
    const bool is_text = column.kind == Column::Kind::text;
    for (const std::string& category :
         std::vector(facts[i].categories.empty() ? column.categories : facts[i].categories)) {
      const double code = code_of(column, category);
      store::expect(!std::isnan(code));
      known[i].insert(code);
      if (is_text && code == static_cast<double>(column.categories.size()))
        column.categories.push_back(category);
    }
  }
  const ColumnNames columns(names);
  for (const std::string& item : items_of(choice.allowed, columns, "--allow")) {
    const std::size_t sign = end_of_name(item, columns, "--allow").value_or(item.find('='));
    require(sign != std::string::npos, "--allow takes NAME=CATEGORY, not " + quoted_text(item));
    const std::size_t i = column_named(schema, item.substr(0, sign), "--allow");
    require(!is_number(schema.features[i]),
            fmt::format("--allow: {} holds numbers; give its range in --domain",
                        quoted_text(names[i])));
    chosen[i].insert(
        code_typed(schema.features[i], std::string(trimmed(item.substr(sign + 1))), "--allow"));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (chosen[i].empty()) chosen[i] = std::move(known[i]);
  }
  return chosen;
}

// Trees know only the codes that they list, so one more stands for all others.
void add_listed_codes(const TreeEnsemble& trees,
                      const std::function<ColumnFacts*(std::size_t)>& facts_of) {
  std::vector<std::set<double>> listed(trees.schema.features.size());
  for (const Tree& tree : trees.trees) {
    for (const TreeNode& node : tree) {
      if (!node.is_leaf()) listed[node.feature].insert(node.listed.begin(), node.listed.end());
    }
  }
  for (std::size_t i = 0; i < listed.size(); ++i) {
    ColumnFacts* facts =
        trees.schema.features[i].kind == Column::Kind::code ? facts_of(i) : nullptr;
    if (facts == nullptr) continue;
    for (const std::string& earlier : facts->categories)
      listed[i].insert(parse_real(earlier).value_or(0));
    double other = 0;
    while (!listed[i].insert(other).second) ++other;
    facts->categories.clear();
    for (const double code : listed[i]) facts->categories.push_back(fmt::format("{}", code));
  }
}

}  // namespace

void ColumnChoice::declare(Declarer& d, bool is_full) {
  d.context(inputs);
  d("domain", domain, "[NAME=]LO:HI[,...]",
    "The box to search: one range for all variables, one for each in turn, or ranges by name, "
    "where NAME=VALUE fixes a variable. It overrides the ranges from a file, a table or a model.");
  d("fix", fixed, "[NAME=]VALUE",
    "Hold a model's column at this number or category. Without a name, it holds all numeric "
    "columns that --domain does not name. It may be repeated.");
  if (!is_full) return;
  d("range-of", range_table, "DATA",
    "Take the range or the categories of each of a model's columns from this table. A column that "
    "has only integers there takes only integers. A network that Tessera trained has the ranges of "
    "its training rows by default.")
      .input();
  d("allow", allowed, "NAME=CATEGORY",
    "Let a categorical column take only this category, and any others that are given by repeating "
    "the option.");
  d("integer", integers, "COLUMNS",
    "These numeric columns take only integers. Give names with commas between them, or all.");
  d("real", reals, "COLUMNS",
    "These columns take every real number in their range, even if --range-of has only integers. "
    "Give names with commas between them, or all.");
  d("allow-missing", missing, "COLUMNS",
    "These columns of a tree model or a Tsetlin machine may also be missing. That counts for a "
    "verdict, and has no volume. Give names with commas between them, or all.");
}

Facts facts_about(const std::vector<const Model*>& models, const datasets::Schema& schema,
                  const ColumnChoice& choice) {
  Facts facts(schema.features.size());
  // This also refuses a model that has no proofs, before its user is asked for a domain.
  for (const Model* model : choice.range_table.empty() ? models : std::vector<const Model*>()) {
    const std::vector<int> places =
        model != models[0] && model->schema().named && schema.named
            ? ColumnNames(names_of(schema.features))
                  .pair_with(names_of(model->schema().features), "the models")
            : in_order(model->schema().features.size());
    const auto facts_of = [&](std::size_t column) -> ColumnFacts* {
      const auto place = static_cast<std::size_t>(places.at(column));
      return place < facts.size() ? &facts[place] : nullptr;
    };
    const auto ranges = model->ranges();
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      if (ColumnFacts* own = facts_of(i); own != nullptr && !own->range) own->range = ranges[i];
    }
    if (model->trees() != nullptr) add_listed_codes(*model->trees(), facts_of);
  }
  if (choice.range_table.empty()) return facts;
  if (!choice.stored_facts.empty()) {
    store::expect(choice.stored_facts.size() == facts.size());
    return choice.stored_facts;
  }
  Cluster alone;
  return facts_in(unlabelled_table(alone, choice.range_table, schema, choice.inputs));
}

Facts facts_shown_by(const Domain& columns) {
  Facts facts;
  for (const Variable& column : columns)
    facts.push_back({std::array{column.least_value(), column.greatest_value()}, column.is_integer,
                     column.category ? std::vector{*column.category} : column.categories});
  return facts;
}

Domain choose_columns(datasets::Schema& schema, const Facts& facts, const ColumnChoice& choice,
                      Ranging ranging, const Component* distribution) {
  const Ranges given(without_dates(choice.domain, schema), names_of(schema.features));
  const std::vector<std::set<double>> codes = allowed_codes(schema, facts, choice);
  const auto fixed = fixed_values(schema, choice, given);
  const std::vector<bool> is_integer = marked_by(schema, choice.integers, "--integer"),
                          is_real = marked_by(schema, choice.reals, "--real"),
                          may_be_missing = marked_by(schema, choice.missing, "--allow-missing");
  // A column that is named overrides `all`.
  const std::vector<std::string> all{"all"};
  // A job of Tessera 0.1.0 had only real numbers.
  const bool is_continuous = ranging == Ranging::continuous || choice.inputs.is_first_revision;
  const auto is_correlated = [&](const Column& column) {
    return distribution != nullptr && distribution->correlates(column.name);
  };
  Domain numbers;
  std::vector<std::string> unfixed;
  for (std::size_t i = 0; i < fixed.size(); ++i) {
    const Column& column = schema.features[i];
    if (fixed[i] && given.names(column.name))
      throw InputError(fmt::format("{} is in both --domain and --fix", quoted_text(column.name)));
    require(is_number(column) || !given.names(column.name),
            fmt::format("--domain: {} holds categories; choose those with --allow or --fix",
                        quoted_text(column.name)));
    if (choice.integers != all && is_integer[i] &&
        (!is_number(column) || (is_real[i] && choice.reals != all)))
      throw InputError(fmt::format("--integer: {} {}", quoted_text(column.name),
                                   is_number(column) ? "is in --real too" : "holds categories"));
    if (fixed[i]) continue;
    const Marginal* marginal =
        distribution == nullptr ? nullptr : distribution->marginal_of(column.name);
    const auto range = is_correlated(column) || (marginal != nullptr && !marginal->takes_range())
                           ? std::nullopt
                           : facts[i].range;
    if (is_number(column))
      numbers.push_back(range ? Variable{column.name, point((*range)[0]), point((*range)[1])}
                              : unbounded(column.name));
    if (!is_number(column) && is_continuous)
      unfixed.push_back(fmt::format("{}={}", column.name, column.spell(0)));
  }
  if (!unfixed.empty())
    throw InputError(fmt::format(
        "this measure is for numbers, so each column of categories must be fixed, as in --fix {}",
        shell_word(join(unfixed, ","))));
  given.apply_to(numbers);

  Domain columns;
  auto next = numbers.begin();
  for (std::size_t i = 0; i < fixed.size(); ++i) {
    const Column& column = schema.features[i];
    Variable& own = columns.emplace_back(fixed[i] ? fixed_at(column, fixed[i].value_or(""))
                                         : is_number(column) ? *next++
                                                             : unbounded(column.name));
    own.calendar = column.calendar;
    if (fixed[i] || (own.is_fixed() && given.names(column.name))) continue;
    const bool is_constant = own.is_fixed();
    own.may_be_missing = may_be_missing[i];
    if (!is_number(column)) {
      require(!codes[i].empty(), fmt::format("the model does not list the categories of {}; give "
                                             "--range-of DATA, --allow or --fix",
                                             quoted_text(column.name)));
      std::vector<std::string> names;
      for (const double code : codes[i]) names.push_back(column.spell(code));
      own.set_categories({codes[i].begin(), codes[i].end()}, std::move(names));
    } else if (!is_constant &&
               (is_real[i] ? is_integer[i] && choice.reals == all
                           : is_integer[i] || (facts[i].is_integer && !is_continuous &&
                                               !is_correlated(column)))) {
      require(
          own.keep_integers(),
          fmt::format("{0} holds integers, and its range has none; widen it, or give --real {1}",
                      quoted_text(column.name), shell_word(column.name)));
    }
  }
  if (distribution != nullptr) distribute(columns, *distribution);
  if (ranging != Ranging::may_be_unbounded) require_ranges(columns);
  return columns;
}

void require_ranges(const Domain& columns) {
  for (const Variable& variable : columns) {
    if (std::isinf(variable.lower.lo) || std::isinf(variable.upper.hi))
      throw InputError(
          fmt::format("the model does not know the range of {}, which must be finite; give "
                      "--range-of DATA, --domain or --fix",
                      quoted_text(variable.name)));
  }
}

std::size_t column_named(const datasets::Schema& schema, const std::string& typed,
                         const std::string& flag) {
  // A long list of exact names need not index the columns for each.
  const auto exact = std::ranges::find(schema.features, typed, &Column::name);
  if (exact != schema.features.end()) return exact - schema.features.begin();
  const std::vector<std::string> names = names_of(schema.features);
  if (const auto place = ColumnNames(names).find(typed, flag)) return *place;
  const std::int64_t number = parse_integer(std::string(trimmed(typed))).value_or(0);
  if (number >= 1 && number <= std::ssize(names)) return number - 1;
  throw InputError(fmt::format("{}: there is no column {}; they are {}", flag, quoted_text(typed),
                               some_of(names)));
}

std::vector<int> in_order(std::size_t count) {
  std::vector<int> places(count);
  std::iota(places.begin(), places.end(), 0);
  return places;
}

}  // namespace tessera::prove
