#include "datasets/column_types.hpp"

#include <fmt/core.h>

#include <cctype>
#include <set>

#include "core/text.hpp"
#include "datasets/formats/amount.hpp"

namespace tessera::datasets {
namespace {

// So few different values do no harm as categories, even if they have an order.
constexpr std::size_t few_values = 20;
// With fewer cells than this, texts may differ by chance.
constexpr std::uint64_t min_unique_cells = 10;
// An identifier may have a few repeats, as where a row was entered twice.
constexpr double min_distinct_share = 0.98;
// Under a name such as patient_id, it may also have a row or two for each patient.
constexpr double min_named_share = 0.4;

// The words of customer_id, CustomerID or "Row No.", in lower case.
std::vector<std::string> words_of(const std::string& name) {
  std::string spaced;
  for (std::size_t at = 0; at < name.size(); ++at) {
    const auto letter = static_cast<unsigned char>(name[at]);
    if (at > 0 && std::isupper(letter) != 0 && std::islower(name[at - 1] & 0x7f) != 0)
      spaced += ' ';
    spaced += std::isalnum(letter) != 0 || letter >= 0x80 || letter == '#' ? name[at] : ' ';
  }
  std::vector<std::string> words = split(lower_case(spaced), ' ');
  std::erase(words, "");
  return words;
}

bool has_id_in(const std::string& name) { return std::ranges::count(words_of(name), "id") > 0; }

bool is_named_like_an_identifier(const std::string& name) {
  if (name == "NO") return false;                      // nitric oxide
  if (name == "...1" || has_id_in(name)) return true;  // the first is readr's name for none
  using Names = std::set<std::string_view>;
  static const Names endings{"uid", "uuid", "guid", "key", "pk"};
  static const Names numbers{"no", "nr", "nbr", "n°", "num", "number", "index", "idx", "#", "code"};
  static const Names nouns{
      "row",     "record",   "rec",         "line",   "serial",     "s",           "sl",
      "sr",      "obs",      "observation", "sample", "case",       "entry",       "item",
      "subject", "patient",  "customer",    "client", "account",    "transaction", "order",
      "invoice", "employee", "student",     "member", "respondent", "ticket",      "participant"};
  static const Names joined{"rowid",  "rownum",    "rownames", "rownumber",  "sno",    "slno",
                            "srno",   "recid",     "userid",   "custid",     "empid",  "patientid",
                            "itemid", "orderid",   "objectid", "sampleid",   "caseid", "customerid",
                            "pid",    "subjectid", "fid",      "passengerid"};
  const std::vector<std::string> words = words_of(name);
  if (words.empty()) return false;
  if (endings.contains(words.back()) || joined.contains(words.back()) ||
      words == std::vector<std::string>{"index", "level", "0"})
    return true;
  return words.size() == 1
             ? (numbers.contains(words[0]) || nouns.contains(words[0])) && words[0] != "s"
             : words.size() <= 3 && nouns.contains(words[0]) && numbers.contains(words[1]) &&
                   numbers.contains(words.back());
}

// As pandas and R write their index, and as pandas reads it back.
bool is_unnamed(std::size_t number, const Layout& layout) {
  return number < layout.unnamed_columns ||
         (!layout.names.empty() && layout.names[number].starts_with("Unnamed: 0"));
}

bool is_pandas_index(std::size_t number, const Layout& layout) {
  return number < layout.width && number + layout.trailing_indices >= layout.width;
}

double min_share_for(const std::string& name, std::uint64_t cells) {
  return has_id_in(name) && cells >= 100 ? min_named_share : min_distinct_share;
}

bool never_repeat(const WordEvidence& words, const std::string& name) {
  return words.counts.size() > max_categories ||
         static_cast<double>(words.counts.size()) >=
             min_share_for(name, words.all.count) * static_cast<double>(words.all.count);
}

CellCount sum_of(std::initializer_list<CellCount> parts) {
  CellCount all;
  for (const CellCount& part : parts) all.add(part);
  return all;
}

class TypeRules {
 public:
  explicit TypeRules(const ScannedColumn& scanned)
      : own_(scanned),
        cells_(scanned.numbers + words_.all.count - words_.missing_marks.count),
        times_(sum_of({words_.times[0], words_.times[1]})) {}

  Typing decide() {
    if (column_.kind == Column::Kind::text) return {};
    // Labels that are codes may be words in another file.
    if (column_.kind == Column::Kind::code && (!own_.is_known || own_.role == Role::label))
      return are_plain_codes() ? Typing{} : as_text();
    const bool is_fixed = own_.is_known || own_.role == Role::weight;
    if (reading_.is_first_revision) {
      if (!is_fixed && own_.numbers <= words_.all.count) return as_text();
      return misfit(words_.all, "is not a number");
    }
    if (is_fixed && column_.calendar == Calendar::none) return as_numbers();
    if (is_fixed) return counts_days(column_.calendar) ? as_dates() : as_times();
    if (own_.role == Role::feature && 2 * words_.dates.count > cells_) return as_dates();
    if (own_.role == Role::feature && 2 * times_.count > cells_) return as_times();
    return as_numbers_or_text();
  }

 private:
  [[nodiscard]] Typing as_text() const {
    column_ = {column_.name, Column::Kind::text};
    return {own_.numbers > 0};
  }

  // Integers go by their value, unless that would make one code of two, as of 07 and 7.
  [[nodiscard]] bool are_plain_codes() const {
    if (own_.is_known || layout_.separator == 0 || words_.amounts.count < words_.all.count ||
        words_.units.size() > 1 || !words_.units.contains(""))
      return false;
    if (words_.counts.size() > max_categories) return true;
    std::map<double, std::string> spellings;
    return std::ranges::all_of(words_.counts, [&](const auto& entry) {
      const std::string whole = entry.first.substr(0, entry.first.find_first_of(".,"));
      const double value = value_of(entry.first, column_, reading_.decimal).value_or(0.5);
      return parse_real(whole) == value && std::abs(value) < 0x1p53 &&
             spellings.emplace(value, whole).first->second == whole;
    });
  }

  // The cells with each unit, where plain numbers have the empty one.
  [[nodiscard]] std::map<std::string, CellCount> units() const {
    std::map<std::string, CellCount> all = words_.units;
    if (own_.numbers > 0) all[""].count += own_.numbers;
    return all;
  }

  [[nodiscard]] std::pair<std::string, CellCount> commonest_unit() const {
    const auto all = units();
    if (all.empty()) return {};
    return *std::ranges::max_element(all, {}, [](const auto& entry) { return entry.second.count; });
  }

  // As the seats 12A and 3C are; but 5K and 2M are amounts.
  [[nodiscard]] bool are_lettered() const {
    return std::ranges::count_if(words_.units, [](const auto& entry) {
             return entry.first.size() == 1 &&
                    std::string_view("kKmMbBGT%$").find(entry.first) == std::string_view::npos;
           }) >= 3;
  }

  [[nodiscard]] Typing as_numbers_or_text() const {
    const std::uint64_t numeric = own_.numbers + words_.amounts.count;
    if (numeric == 0) return as_text();
    const auto [unit, usual] = commonest_unit();
    const std::uint64_t odd = cells_ - usual.count;
    const bool are_few = words_.counts.size() <= few_values;
    // Classes such as "3 stars" keep their names.
    if (own_.role == Role::label && !unit.empty() && are_few && !reading_.has_numeric_label)
      return as_text();
    if (odd == 0) return as_numbers();
    if ((10 * words_.codes >= cells_ && !are_few) || are_lettered() ||
        (own_.role == Role::feature && is_named_like_an_identifier(column_.name) && odd >= 5))
      return as_text();
    const bool are_typos = odd < 5 || 50 * odd < cells_ || reading_.skips_bad_lines;
    if (2 * usual.count > cells_ && are_typos && (unit.empty() || !are_few)) return as_numbers();
    if (own_.numbers > 0 && layout_.separator != 0) return {true};

    // Categories such as 1, 2 and "3 or more" are few. Many different numbers are measurements.
    const std::size_t values = std::ranges::count_if(
        words_.counts, [](const auto& entry) { return read_amount(entry.first).has_value(); });
    const bool are_measured =
        words_.counts.size() > max_categories
            ? 2 * numeric > cells_
            : values > few_values &&
                  (2 * numeric > cells_ || words_.counts.size() - values <= few_values);
    return are_measured ? as_numbers() : as_text();
  }

  [[nodiscard]] Typing as_numbers() const {
    if (!own_.is_known) column_.unit = commonest_unit().first;
    const CellCount strays = sum_of({words_.others, words_.dates, times_});
    // A model that has a column as numbers takes True and False as 1 and 0.
    std::uint64_t truths = 0;
    for (const auto& [word, count] : words_.counts)
      truths += own_.is_known && own_.role == Role::feature && truth_value(word) ? count : 0;
    if (strays.count > truths) return misfit(strays, "is not a number");
    CellCount unlike;
    for (const auto& [unit, cells] : units()) {
      // A model takes plain numbers as having its unit; but 0.25 in a file may stand for 25%.
      const bool may_be_plain = own_.is_known && (column_.unit != "%" || !layout_.has_lines);
      if (unit != column_.unit && !(unit.empty() && may_be_plain)) unlike.add(cells);
    }
    if (unlike.count > 0 && column_.unit.empty()) return misfit(unlike, "is not a number");
    if (unlike.count > 0)
      return misfit(unlike, "lacks the unit " + quoted_text(column_.unit), "Give all one unit");
    return with_decimal_mark();
  }

  [[nodiscard]] Typing with_decimal_mark() const {
    const auto& marks = words_.decimal_marks;
    const bool has_units = !column_.unit.empty() && words_.amounts.count > 0;
    if (has_units && (marks[point].count > 0) != (marks[comma].count > 0)) {
      column_.decimal = marks[point].count > 0 ? "." : ",";
      return {};
    }
    if (reading_.decimal != 0 || marks[point].count > 0) column_.decimal.clear();
    const CellCount& other = marks.at(reading_.decimal == ',' ? point : comma);
    if (reading_.decimal != 0 && other.count > 0)
      return misfit(other, fmt::format("has not the decimal mark '{}'", reading_.decimal),
                    "See --decimal");
    // Beside 995 €, 1.308 € is as likely to be over a thousand.
    const CellCount& doubtful = marks[doubtful_point];
    if (has_units && !own_.is_known && reading_.decimal == 0 && marks[point].count == 0 &&
        doubtful.count > 0 && 10 * doubtful.count <= 9 * words_.amounts.count)
      return {false,
              Fault{doubtful.place,
                    fmt::format("the point in {} may mark decimals or thousands; say which is the "
                                "decimal mark with --decimal point or --decimal comma",
                                quoted_text(doubtful.word))}};
    return {};
  }

  // Arrays hold dates and times as numbers, but text does not.
  [[nodiscard]] CellCount plain_numbers() const { return {layout_.has_lines ? own_.numbers : 0}; }

  [[nodiscard]] Typing as_times() const {
    column_.calendar = Calendar::time;
    const CellCount strays = sum_of({words_.others, words_.amounts, words_.dates, plain_numbers()});
    if (strays.count > 0) return misfit(strays, "is not a time");
    const CellCount& shorter = words_.times[0];
    if (own_.is_known || shorter.count == 0 || words_.times[1].count == 0) return {};
    Typing open = misfit(shorter, "may be hours and minutes, or minutes and seconds",
                         "Write all times as 01:02:03");
    open.may_skip = false;
    return open;
  }

  [[nodiscard]] Typing as_dates() const {
    if (!own_.is_known)
      column_.calendar = words_.timestamps > 0 ? Calendar::timestamp : Calendar::date;
    const auto& unreadable = words_.unreadable;
    const auto* best = std::ranges::min_element(unreadable, {}, &CellCount::count);
    const std::size_t rivals = std::ranges::count(unreadable, best->count, &CellCount::count);
    if (reading_.date_order) column_.date_order = reading_.date_order;
    if (!column_.date_order && rivals == 1) column_.date_order = best - unreadable.begin();

    const CellCount strays = sum_of({words_.others, words_.amounts, times_, plain_numbers()});
    if (!column_.date_order && (words_.ambiguous.count > 0 || best->count > 0) &&
        (strays.count == 0 || reading_.skips_bad_lines)) {
      const CellCount& shown = best->count > 0 ? *best : words_.ambiguous;
      return {false, Fault{shown.place,
                           fmt::format("the column {} does not show which part of a date such as "
                                       "{} is the day; say so with --dates day-first, month-first "
                                       "or year-first",
                                       quoted_text(column_.name), quoted_text(shown.word))}};
    }
    if (strays.count > 0)
      return misfit(strays, "is not a date", "Write it as 2024-12-31, or give it with --missing");
    if (!column_.date_order || unreadable.at(*column_.date_order).count == 0) return {};
    return misfit(unreadable.at(*column_.date_order),
                  fmt::format("is not a {} date", date_orders.at(*column_.date_order)),
                  "Correct it, or give another order with --dates");
  }

  [[nodiscard]] Typing misfit(
      const CellCount& cells, const std::string& how,
      const std::string& cure = "Correct it, or give it with --missing") const {
    const bool has_cell = cells.place != nowhere;
    const bool may_be_comment = cells.word.starts_with('#');
    return {
        false,
        Fault{cells.place,
              fmt::format(
                  "{} {}, in the column of {}s {}. {}{}",
                  has_cell ? quoted_text(cells.word) : "a plain number", how,
                  column_.kind == Column::Kind::code ? "number" : column_.type_name(),
                  quoted_text(column_.name),
                  may_be_comment ? "If such rows are commented out, give --bad-lines skip" : cure,
                  own_.is_known ? "" : "; or give the column with --categorical or --ignore")},
        has_cell};
  }

  const ScannedColumn& own_;
  Column& column_ = own_.column;
  const WordEvidence& words_ = own_.words;
  const Layout& layout_ = own_.layout;
  const Reading& reading_ = own_.reading;
  std::uint64_t cells_;  // that hold something
  CellCount times_;
};

// Whether the cells are consecutive integers, each of them once, in any order.
bool are_consecutive(const CounterEvidence& counter, std::uint64_t cells) {
  return counter.is_whole && cells >= min_unique_cells && counter.distinct_share() == 1 &&
         counter.most - counter.least + 1 == static_cast<double>(cells);
}

// An index that pandas has filtered or shuffled has gaps, and starts within a few of them from 0.
// One of joined frames repeats. Years and ages do neither.
bool is_index(const CounterEvidence& counter, std::uint64_t cells) {
  const double span = counter.most - counter.least + 1;
  const auto rows = static_cast<double>(cells);
  if (counter.least == 0 || counter.least == 1)
    return counter.distinct_share() == 1 || rows <= 4 * span;
  return counter.least > 0 && counter.distinct_share() == 1 && span > rows &&
         counter.least <= 10 * span / rows;
}

}  // namespace

Typing decide_type(const ScannedColumn& scanned) { return TypeRules(scanned).decide(); }

bool may_be_counter(std::size_t number, const Layout& layout) {
  if (layout.separator == 0 && !layout.is_frame) return false;
  if (layout.names.empty()) return number == 0 && layout.separator != 0;
  return is_unnamed(number, layout) || is_pandas_index(number, layout) ||
         is_named_like_an_identifier(layout.names[number]);
}

bool may_be_index(const ScannedColumn& scanned) {
  if (scanned.counter == nullptr) return false;
  const CounterEvidence& counter = *scanned.counter;
  const bool are_years = counter.least >= 1000 && counter.most <= 2200;
  return is_unnamed(scanned.number, scanned.layout) && !scanned.reading.is_first_revision &&
         !scanned.reading.holds_symbols && counter.least > 1 && !are_years &&
         are_consecutive(counter, scanned.numbers);
}

bool are_row_numbers(const CounterEvidence& counter, std::uint64_t cells) {
  return (counter.least == 0 || counter.least == 1) && are_consecutive(counter, cells);
}

bool is_identifier(const ScannedColumn& scanned) {
  const Column& column = scanned.column;
  const WordEvidence& words = scanned.words;
  const CounterEvidence* counter = scanned.counter;
  const std::size_t number = scanned.number;
  const Layout& layout = scanned.layout;
  const Reading& reading = scanned.reading;
  const bool unnamed = is_unnamed(number, layout);
  if (reading.is_first_revision)
    return unnamed && (number >= layout.unnamed_columns || (number == 0 && layout.numbers_rows));
  if (is_pandas_index(number, layout)) return true;
  if ((layout.separator == 0 && !layout.is_frame) || column.calendar != Calendar::none ||
      (reading.keeps_identifiers && !unnamed))
    return false;
  if (column.kind == Column::Kind::text)
    return words.all.count >= (unnamed ? 2 : min_unique_cells) && never_repeat(words, column.name);
  if (counter == nullptr) return false;
  if (scanned.numbers == 0) {  // a frame may hold its numbers as text
    const auto is_whole = [](const auto& entry) { return parse_integer(entry.first).has_value(); };
    return words.all.count >= min_unique_cells && never_repeat(words, column.name) &&
           (words.counts.size() > max_categories || std::ranges::all_of(words.counts, is_whole));
  }
  if (!counter->is_whole || !column.unit.empty()) return false;
  if (layout.names.empty()) return are_row_numbers(*counter, scanned.numbers);
  return unnamed ? is_index(*counter, scanned.numbers)
                 : scanned.numbers >= 3 &&
                       counter->distinct_share() >= min_share_for(column.name, scanned.numbers);
}

std::optional<double> truth_value(const std::string& word) {
  const std::string plain = word.size() <= 5 ? lower_case(word) : "";
  return plain == "true"    ? std::optional(1.0)
         : plain == "false" ? std::optional(0.0)
                            : std::nullopt;
}

std::optional<double> value_of(std::string_view word, const Column& column, char decimal) {
  if (marks_missing_value(word)) return missing;
  if (column.calendar == Calendar::none) {
    const auto amount = read_amount(word);
    if (!column.decimal.empty()) decimal = column.decimal[0];
    return amount && (amount->unit.empty() || amount->unit == column.unit) ? amount->value(decimal)
                                                                           : std::nullopt;
  }
  const auto moment = read_moment(bare_word(word));
  if (!moment || !have_one_unit(moment->calendar, column.calendar)) return std::nullopt;
  if (!column.date_order) return moment->sure_value();
  const double value = moment->values.at(*column.date_order);
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

}  // namespace tessera::datasets
