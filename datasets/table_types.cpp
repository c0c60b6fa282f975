// The part of opening a table that gives its columns their types, from the schema scan's evidence.
#include <fmt/core.h>

#include "core/text.hpp"
#include "datasets/table.hpp"

namespace tessera::datasets {
namespace {

// Among so many cells such as "1,234", a decimal comma would have shown itself in one like "1,2".
constexpr std::uint64_t min_grouped_cells = 50;

}  // namespace

void Table::choose_uses(const Reading& reading, const Schema* known) {
  uses_.assign(layout_.width + 1, Use::any);
  // LIBSVM has only its label so far.
  if (layout_.width == 0) {
    if (known != nullptr ? known->label_column().kind == Column::Kind::text
                         : reading.has_label_lists)
      uses_[0] = Use::text;
    return;
  }
  const bool is_delimited = layout_.separator != 0;
  for (std::size_t number = 0; number < uses_.size(); ++number) {
    Column* column = selection_.column(number);
    if (column != nullptr && column->is_free_text) column = nullptr;
    const bool is_feature =
        column != nullptr && number != selection_.label && number != selection_.weight;
    const bool may_count = is_feature && may_be_counter(number, layout_) &&
                           (known == nullptr || layout_.names.empty());
    if (may_count) counters_.push_back(number);
    // An unnamed column is scanned as numbers first, to see whether it is an index.
    const bool is_unnamed =
        may_count && known == nullptr && number < layout_.names.size() &&
        (number < layout_.unnamed_columns || column->name.starts_with("Unnamed"));
    if (is_feature && reading.holds_symbols && !is_unnamed)
      *column = {column->name,
                 layout_.labels_apart ? Column::Kind::code : Column::Kind::text,
                 {},
                 column->match};
    if (column == nullptr) {
      uses_[number] = Use::none;
    } else if (column->kind == Column::Kind::text) {
      uses_[number] = Use::text;
    } else if (layout_.is_typed && column->kind == Column::Kind::code && known == nullptr &&
               !reading.is_first_revision) {
      uses_[number] = Use::spelt;
    } else if (layout_.is_typed && (!is_feature || may_count)) {
      uses_[number] = Use::label;
    } else if (is_delimited && known == nullptr && !reading.is_first_revision) {
      uses_[number] = column->kind == Column::Kind::code ? Use::spelt
                      : number == selection_.label       ? Use::label
                                                         : Use::any;
    }
  }
}

std::size_t Table::use_of(std::size_t number) const {
  return number == layout_.width ? uses_.size() - 1 : number;
}

std::vector<std::size_t> Table::columns_with_words() const {
  std::vector<std::size_t> found;
  found.reserve(scan_.words.size());
  for (const auto& entry : scan_.words)
    found.push_back(entry.first + 1 == uses_.size() ? layout_.width : entry.first);
  return found;
}

std::optional<ScannedColumn> Table::scanned(std::size_t number, const Reading& reading,
                                            bool is_known) {
  static const WordEvidence none;
  Column* column = selection_.column(number);
  if (column == nullptr) return std::nullopt;
  const auto words = scan_.words.find(use_of(number));
  const auto counter = scan_.counters.find(number);
  const Role role = number == selection_.weight  ? Role::weight
                    : number == selection_.label ? Role::label
                                                 : Role::feature;
  return ScannedColumn{*column,
                       role,
                       is_known,
                       scan_.numbers[use_of(number)],
                       words == scan_.words.end() ? none : words->second,
                       counter == scan_.counters.end() ? nullptr : &counter->second,
                       number,
                       layout_,
                       reading};
}

void Table::settle_types(Reading reading, const Schema* known) {
  const bool is_known = known != nullptr;
  reading.keeps_identifiers = reading.keeps_identifiers || reading.holds_symbols;
  while (type_columns(reading, is_known) || settle_decimal_mark(reading, known)) scan_files();
  is_known ? refuse_hidden_index(reading, *known) : leave_out_identifiers(reading);

  bool again = false;
  for (std::size_t number = 0; reading.holds_symbols && number < selection_.feature_of.size();
       ++number) {
    if (selection_.feature_of[number] == Selection::unused) continue;
    Column& column = *selection_.column(number);
    if (column.kind != Column::Kind::number) continue;
    column = {column.name, layout_.labels_apart ? Column::Kind::code : Column::Kind::text};
    if (column.kind == Column::Kind::text) uses_[number] = Use::text;
    again = again || column.kind == Column::Kind::text;
  }
  if (again) scan_files();
  const bool trims_cells = layout_.has_lines && !layout_.is_sparse;
  for (std::size_t number = 0; is_known && trims_cells && number < layout_.width; ++number) {
    if (const auto own = scanned(number, reading, is_known); own && own->role == Role::feature)
      refuse_blurred_categories(*own, rows(), path_);
  }
  list_words(reading, is_known);
}

bool Table::type_columns(const Reading& reading, bool is_known) {
  bool again = false;
  // A model's column of dates or percentages is checked even if this file has only plain numbers
  // there.
  for (std::size_t number = 0; number < layout_.width && is_known && layout_.has_lines; ++number) {
    const Column* column = layout_.is_sparse ? nullptr : selection_.column(number);
    if (column != nullptr && (column->calendar != Calendar::none || column->unit == "%"))
      scan_.words.try_emplace(number);
  }
  for (const std::size_t number : columns_with_words()) {
    const auto own = scanned(number, reading,
                             is_known && !(reading.holds_symbols && number != selection_.label));
    if (!own) continue;
    const Typing typing = decide_type(*own);
    Use& use = uses_[use_of(number)];
    if (typing.misfit) {
      if (!typing.may_skip || !reading.skips_bad_lines || !layout_.has_lines || use == Use::number)
        throw error_at(typing.misfit->place, typing.misfit->message);
      use = Use::number;
      again = true;
    } else if (own->column.kind == Column::Kind::text) {
      use = Use::text;
    } else if (typing.needs_spellings) {
      use = Use::spelt;
    }
    again = again || typing.needs_spellings;
  }
  if (!again || reading.is_first_revision) return again;
  std::map<std::size_t, Column> checked;  // the columns whose misfits are bad lines
  for (std::size_t use = 0; use < uses_.size(); ++use) {
    if (uses_[use] == Use::number)
      checked[use + 1 == uses_.size() ? nowhere : use] =
          *selection_.column(use + 1 == uses_.size() ? layout_.width : use);
  }
  for (const auto& source : sources_) {
    source->accepts = [checked, decimal = reading.decimal](std::size_t column,
                                                           std::string_view word) {
      return value_of(word, checked.at(column), decimal).has_value();
    };
  }
  return true;
}

// A file has one decimal mark. Where some numbers show it beyond doubt, the other mark in 1,234 or
// 1.234 groups thousands. A column with a unit may show a mark of its own, as a spreadsheet formats
// it apart.
bool Table::settle_decimal_mark(Reading& reading, const Schema* known) {
  decimal_ = reading.decimal;
  if (decimal_ != 0) return false;
  std::array first = scan_.first_marks;
  std::array<std::uint64_t, mark_kinds> beside_units{};
  beside_units.fill(nowhere);
  bool has_groups = false;
  for (const std::size_t number : columns_with_words()) {
    const auto own = scanned(number, reading, false);
    if (!own || own->column.kind == Column::Kind::text) continue;
    const auto& marks = own->words.decimal_marks;
    auto& seen = own->column.decimal.empty() ? first : beside_units;
    for (std::size_t mark = 0; mark < mark_kinds; ++mark)
      seen.at(mark) = std::min(seen.at(mark), marks.at(mark).place);
    has_groups = has_groups || own->words.amounts.count > 0;
    if (((layout_.separator == ',' && own->numbers > 0) || layout_.is_frame) &&
        marks[doubtful_comma].count >= min_grouped_cells && marks[comma].count == 0 &&
        first[comma] == nowhere)
      first[point] = std::min(first[point], marks[doubtful_comma].place);
  }
  if (first[point] == nowhere && first[comma] == nowhere &&
      (beside_units[point] == nowhere || beside_units[comma] == nowhere)) {
    first[point] = beside_units[point];
    first[comma] = beside_units[comma];
  }
  const std::string cure = "say which is the decimal mark with --decimal point or --decimal comma";
  if (first[point] != nowhere && first[comma] != nowhere)
    throw error_at(first[comma], fmt::format("a number here has a comma, and one at {} a point; {}",
                                             where(first[point]), cure));
  decimal_ = first[point] != nowhere ? '.' : first[comma] != nowhere ? ',' : '\0';
  if (reading.mark_so_far != 0 && decimal_ != 0 && decimal_ != reading.mark_so_far)
    throw error_at(
        std::min(first[point], first[comma]),
        fmt::format("earlier lines had '{}' in their numbers; {}", reading.mark_so_far, cure));
  if (decimal_ == 0) decimal_ = reading.mark_so_far;
  const bool is_doubtful = first[doubtful_comma] != nowhere ||
                           (first[doubtful_point] != nowhere && layout_.points_may_group);
  if (decimal_ == 0 && is_doubtful && known != nullptr) decimal_ = known->shown_decimal[0];
  if (decimal_ == 0 && is_doubtful) {
    const bool is_comma = first[doubtful_comma] != nowhere;
    throw error_at(
        first[is_comma ? doubtful_comma : doubtful_point],
        fmt::format("the {} in a number such as 1{}234 may mark decimals or thousands; {}",
                    is_comma ? "comma" : "point", is_comma ? ',' : '.', cure));
  }
  const bool was_misread =
      decimal_ != 0 &&
      scan_.first_marks.at(decimal_ == '.' ? doubtful_comma : doubtful_point) != nowhere;
  if (known == nullptr && decimal_ != 0 && (has_groups || was_misread))
    selection_.schema.shown_decimal = {decimal_};
  if (!was_misread) return false;
  reading.decimal = decimal_;
  for (const auto& source : sources_) source->set_decimal(decimal_);
  return true;
}

void Table::leave_out_identifiers(const Reading& reading) {
  std::vector<std::size_t> found = columns_with_words();
  found.insert(found.end(), counters_.begin(), counters_.end());
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  std::erase_if(found, [&](std::size_t number) {
    const auto own = scanned(number, reading, false);
    if (!own) return true;
    const bool is_asked_for = std::ranges::count(selection_.asked_for, number) > 0;
    if (!is_asked_for && may_be_index(*own))
      throw InputError(
          fmt::format("{0}: column {1} has no name and counts from {2} to {3}, so it may be an "
                      "index or a feature; say which with --ignore {1} or --include {1}",
                      path_, number + 1, own->counter->least, own->counter->most));
    return own->role != Role::feature || (is_asked_for && !reading.is_first_revision) ||
           !is_identifier(*own);
  });
  if (found.empty()) return;
  if (found.size() == schema().features.size()) {
    // A lone column that counts the rows of a file without a header is most likely a time.
    has_only_identifiers_ = schema().named || schema().features[0].kind == Column::Kind::text;
    return;
  }
  std::vector<std::string> names;
  for (const std::size_t number : found) {
    names.push_back(quoted_text(selection_.column(number)->name));
    selection_.leave_out_identifier(number);
    uses_[number] = Use::none;
  }
  notices_.push_back(
      fmt::format("{}: {} only {} the rows apart, so {} left out; --include says otherwise", path_,
                  some_of(names), names.size() == 1 ? "tells" : "tell",
                  names.size() == 1 ? "it is" : "they are"));
}

// Without a header, rows with an index and no label are as wide as rows with a label.
void Table::refuse_hidden_index(const Reading& reading, const Schema& known) const {
  const auto counter = scan_.counters.find(0);
  if (counter == scan_.counters.end() || !reading.keeps_empty_rows || !reading.label.empty() ||
      !has_labels() || !known.ignored.empty() || known.features.size() < 2 ||
      !are_row_numbers(counter->second, rows()))
    return;
  throw InputError(
      fmt::format("{}: column 1 counts the rows, so it may be an index or the feature {}; take out "
                  "an index, or else give --label {}",
                  path_, quoted_text(known.features[0].name), selection_.label.value_or(0) + 1));
}

void Table::list_words(const Reading& reading, bool is_known) {
  if (has_labels() && (!layout_.is_sparse || selection_.label == layout_.width)) {
    unlabelled_ = rows() - scan_.numbers[use_of(selection_.label.value_or(0))];
  }
  for (const std::size_t number : columns_with_words()) {
    const auto own = scanned(number, reading, is_known);
    if (!own) continue;
    std::uint64_t marks = own->words.missing_marks.count;
    if (own->column.kind == Column::Kind::text) {
      const CategoryCodes& codes = codes_[number] = list_categories(*own, path_);
      marks = 0;
      for (const auto& [word, count] : own->words.counts)
        marks += std::isnan(codes.at(word)) ? count : 0;
    } else {
      written_values_[number] = own->column;
    }
    if (own->role == Role::label) unlabelled_ -= own->words.all.count - marks;
  }
  if (std::optional<Column>& label = selection_.schema.label; label && label->is_list) {
    if (std::ranges::count(label->categories, "") == 0) label->categories.emplace_back();
    unlabelled_ = 0;
  }
}

std::string Table::label_spelt_twice() const {
  if (scan_.label_spellings.size() > max_spelt_labels) return {};
  for (const auto& [label, zeros] : scan_.label_spellings) {
    if (std::has_single_bit(zeros)) continue;
    return fmt::format("{0}{1} and {0}{2}", label, std::string(std::countr_zero(zeros), '0'),
                       std::string(std::bit_width(zeros) - 1, '0'));
  }
  return {};
}

}  // namespace tessera::datasets
