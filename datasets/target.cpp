#include "datasets/target.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "core/unicode.hpp"
#include "store/damage.hpp"

namespace tessera::datasets {
namespace {

// So many different labels are classes, unless they hardly repeat.
constexpr std::size_t few_classes = 20;

// Whether each of `slots` values, empty ones included, has about the same number of rows, and so
// has each eighth of them. `slot_of` gives the place of an entry of the counts.
template <class SlotOf>
bool is_evenly_filled(const ColumnProfile& label, double rows, double slots,
                      const SlotOf& slot_of) {
  constexpr std::size_t parts = 8;
  const double mean = rows / slots;
  double squares = 0;
  std::array<double, parts> filled{};
  for (std::size_t i = 0; i < label.counts.size(); ++i) {
    const auto count = static_cast<double>(label.counts[i].second);
    squares += count * count;
    filled.at(static_cast<std::size_t>(slot_of(i) * parts / slots)) += count;
  }
  // Chance alone gives a count a variance as large as its mean.
  if (squares / slots - mean * mean > 2 * mean + 0.05 * mean * mean) return false;
  for (std::size_t part = 0; part < parts; ++part) {
    const auto start = [&](std::size_t i) {
      return std::ceil(static_cast<double>(i) * slots / parts);
    };
    const double expected = mean * (start(part + 1) - start(part));
    if (std::abs(filled.at(part) - expected) > 0.2 * expected + 3 * std::sqrt(expected))
      return false;
  }
  return true;
}

// Returns nothing where the labels may be classes or amounts.
std::optional<Task> task_of_numbers(const ColumnProfile& label, std::uint64_t row_count,
                                    bool is_first_revision) {
  const auto values = static_cast<double>(label.counts.size());
  const auto rows = static_cast<double>(row_count);
  const double span = label.most - label.least + 1;
  const bool is_whole = std::ranges::all_of(
      label.counts, [](const auto& entry) { return entry.first == std::floor(entry.first); });
  const bool has_gaps = span > 2 * values;
  const bool hardly_repeat = values >= 8 && rows < 1.5 * values && !is_first_revision;
  if (values > max_categories) return Task::regression;
  if (values <= few_classes && !hardly_repeat) return Task::classification;
  if (!is_whole) return Task::regression;
  if (is_first_revision) return has_gaps ? Task::regression : Task::classification;

  if (!has_gaps) {
    const auto slot_of = [&](std::size_t i) { return label.counts[i].first - label.least; };
    // Codes count from 0 or 1, perhaps past some hundreds, or are letters' places in ASCII.
    const bool start_as_codes =
        label.least >= 0 && (std::fmod(label.least, 100) <= 1 ||
                             (span == 26 && (label.least == 'A' || label.least == 'a')));
    if (rows >= 1.5 * span && is_evenly_filled(label, rows, span, slot_of))
      return start_as_codes ? std::optional(Task::classification) : std::nullopt;
  }
  // Codes with gaps, such as postal ones, unless they go up in equal steps as rounded amounts do.
  const bool has_one_step = span - 1 == (values - 1) * (label.counts[1].first - label.least);
  if (rows >= 2 * values && !has_one_step &&
      is_evenly_filled(label, rows, values, [](std::size_t i) { return static_cast<double>(i); })) {
    const auto is_rare = [&](const auto& entry) {
      return 3 * values * static_cast<double>(entry.second) < rows;
    };
    const bool are_codes =
        has_gaps && rows >= 5 * values && std::ranges::none_of(label.counts, is_rare);
    return are_codes ? std::optional(Task::classification) : std::nullopt;
  }
  return has_gaps && (rows < 10 * values || values > 1000) ? std::optional(Task::regression)
                                                           : std::nullopt;
}

}  // namespace

Target fit_target(const Table& table, const Profile& profile, std::optional<Task> task,
                  std::vector<std::string>& notices) {
  table.require_labels();
  const Column& column = table.schema().label_column();
  const ColumnProfile& label = profile.label;
  const auto refuse = [&](const std::string& why) {
    return InputError(
        fmt::format("{}: the label {} {}", table.path(), quoted_text(column.name), why));
  };
  if (table.has_only_identifiers())
    throw InputError(fmt::format(
        "{}: {} only tells the rows apart, which leaves nothing to learn from; to use it all the "
        "same, give it with --include, or name a column of free text with train tsetlin --text",
        table.path(), quoted_text(table.schema().features[0].name)));
  if (profile.rows == 0)
    throw InputError(fmt::format("{}: no row with a label in {} is left for training", table.path(),
                                 quoted_text(column.name)));
  if (table.layout().classes.size() > 1 && task != Task::regression)
    return {table.layout().classes};
  if (task != Task::regression && column.kind != Column::Kind::text &&
      !table.layout().is_in_memory && !table.is_first_revision() &&
      label.counts.size() <= few_classes && std::max(-label.least, label.most) >= 0x1p53 &&
      std::isfinite(label.most - label.least))
    throw refuse(
        "has numbers from 2^53 on, where neighbouring ones cannot be told apart; store such "
        "classes as text or give the column with --categorical, or else give --task regression");
  if (label.least == label.most)
    throw refuse(
        fmt::format("is {} in all training rows, and one class or value leaves nothing to learn{}",
                    quoted_text(column.spell(label.least)),
                    table.format() == "memory" ? "" : "; is --label right?"));
  if (!std::isfinite(label.most - label.least)) throw refuse("spans more than a double holds");

  const bool is_auto = !task && !table.is_first_revision();
  const std::size_t values = label.counts.size();
  const bool is_amount = is_auto && !column.unit.empty();
  const std::optional<Task> found =
      task == Task::regression || is_amount ? Task::regression
      : !task && column.kind == Column::Kind::number
          ? task_of_numbers(label, profile.rows, table.is_first_revision())
          : Task::classification;
  if (const std::string twins = table.label_spelt_twice();
      !twins.empty() && (found == Task::classification || (is_auto && 5 * values <= profile.rows)))
    throw refuse(fmt::format(
        "has both {}, which are one number but may be two codes; give it with --categorical to "
        "keep them apart, or give --task regression",
        twins));
  const auto is_moment = [](const std::string& text) { return read_moment(text).has_value(); };
  if (column.kind == Column::Kind::text &&
      (task == Task::regression || (is_auto && values > few_classes)) &&
      std::ranges::all_of(column.categories, is_moment))
    throw refuse(
        "holds dates or times; to learn them as amounts, write them as days or seconds, and to "
        "learn them as classes, give --task classification");
  if (!found)
    throw refuse(
        fmt::format("has {} integers from {} to {}, which may be classes or amounts; say "
                    "which with --task classification or --task regression",
                    format_count(values), label.least, label.most));
  if (found == Task::regression) {
    if (column.kind == Column::Kind::text) throw refuse("is text, and regression needs numbers");
    if (!task)
      notices.push_back(fmt::format("the label {} is a measurement, so this is regression",
                                    quoted_text(column.name)));
    return {{}, label.least, label.most};
  }
  if (is_auto && values > few_classes && 3 * values > 2 * profile.rows)
    throw refuse(fmt::format(
        "has {} different values in {}; name the right column with --label, or give --task "
        "classification",
        format_count(values), counted(profile.rows, "row")));
  if (label.counts.size() > max_categories)
    throw refuse(fmt::format("has more than {} values; use --task regression",
                             format_count(max_categories)));
  Target target;
  for (const auto& entry : label.counts) target.classes.push_back(column.spell(entry.first));
  return target;
}

int Target::class_named(const std::string& typed, const std::string& option) const {
  auto found = std::ranges::find(classes, typed);
  if (found == classes.end()) found = std::ranges::find(classes, normalized(typed));
  if (const auto number = parse_real(typed); number && found == classes.end())
    found = std::ranges::find(classes, Column{}.spell(*number));
  if (found != classes.end()) return static_cast<int>(found - classes.begin());
  throw InputError(fmt::format(
      "{}: there is no class {}; {}", option, quoted_text(typed),
      classes.empty() ? "the model predicts a number" : "its classes are " + some_of(classes)));
}

void Target::fields(Archive& a) {
  a.optional("classes", classes);
  if (is_regression()) a("least", least)("most", most);
  a.optional("decision", decision).optional("separator", separator);
  a.optional("temperature", temperature);
  store::expect(temperature.value_or(1) > 0 &&
                (separator.empty() || !(is_regression() || decision)));
  store::expect(!decision || (classes.size() == 2 && (decision->positive | 1) == 1));
}

Truth::Truth(const Target& target, const Table& table)
    : target_(target), table_(table), column_(table.schema().label_column()) {
  for (const std::string& name : target.classes) numbers_.emplace(name, numbers_.size());
}

double Truth::operator()(double label, std::uint64_t place) {
  if (std::isinf(label)) throw InputError(table_.where(place) + ": the label is infinite");
  if (target_.is_regression() || std::isnan(label)) return label;
  auto known = met_.find(label);
  if (known == met_.end()) {
    const std::string name = column_.spell(label);
    auto number = numbers_.find(name);
    // Test files in C4.5's format end each row with a full stop.
    if (number == numbers_.end() && name.ends_with('.'))
      number = numbers_.find(name.substr(0, name.size() - 1));
    known =
        met_.emplace(label, Label{number == numbers_.end() ? unseen : number->second, name}).first;
  }
  Label& found = known->second;
  if (found.rows++ == 0) found.first_place = place;
  return found.number;
}

InputError Truth::no_such_class(double label, std::uint64_t place) const {
  return InputError(fmt::format("{}: the model has no class {}, and --from cannot add one",
                                table_.where(place), quoted_text(column_.spell(label))));
}

std::map<std::string, std::uint64_t> Truth::unseen_labels() const {
  std::map<std::string, std::uint64_t> found;
  for (const auto& [value, label] : met_) {
    if (label.number == unseen) found[label.name] = label.rows;
  }
  return found;
}

std::vector<std::string> Truth::notices() const {
  std::vector<std::string> notices, dotted, strange;
  for (const auto& [value, label] : met_) {
    if (label.number == unseen) {
      strange.push_back(fmt::format("{} ({}, from {})", quoted_text(label.name),
                                    counted(label.rows, "row"), table_.where(label.first_place)));
    } else if (!numbers_.contains(label.name)) {
      dotted.push_back(quoted_text(label.name));
    }
  }
  if (!dotted.empty()) {
    notices.push_back(fmt::format(
        "{}: training never saw the labels {}; they are taken as its own without the full stop",
        table_.path(), some_of(dotted)));
  }
  if (!strange.empty())
    notices.push_back("labels that training never saw count as errors: " + some_of(strange));
  return notices;
}

}  // namespace tessera::datasets
