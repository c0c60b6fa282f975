#include "datasets/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/blanks.hpp"
#include "core/text.hpp"
#include "datasets/first_rows.hpp"
#include "datasets/formats/cell_text.hpp"
#include "datasets/words.hpp"
#include "mpi/node.hpp"

namespace tessera::datasets {
namespace {

// One large index in a sparse file makes that many columns, and each has a name and a profile.
void require_room_for_columns(const Cluster& cluster, const std::string& path, std::size_t width) {
  constexpr std::size_t least_bytes = 200, few = 1 << 16;
  if (width < few || width * least_bytes <= fair_host_memory(cluster)) return;
  throw InputError(fmt::format(
      "{}: its {} columns need at least {}, but a rank has {}; number the columns without gaps, or "
      "ask for more memory",
      path, format_count(width), format_size(static_cast<double>(width * least_bytes)),
      format_size(static_cast<double>(fair_host_memory(cluster)))));
}

}  // namespace

Table::Table(const Readers& readers, const std::vector<std::string>& paths, Reading reading,
             const Schema* known)
    : readers_(readers),
      names_(reading.shown_name.empty() ? paths : std::vector{reading.shown_name}),
      lines_left_out_(reading.lines_left_out),
      shelf_(std::make_unique<Shelf>(readers.spare_bytes)) {
  path_ = names_[0] + (names_.size() > 1 ? fmt::format(" (and {} more)", names_.size() - 1) : "");
  if (known != nullptr)
    reading.missing_marks.insert(reading.missing_marks.end(), known->missing_marks.begin(),
                                 known->missing_marks.end());
  if (known != nullptr && !known->decimal.empty() && reading.decimal == 0) {
    reading.decimal = known->decimal[0];
    notices_.push_back(fmt::format(
        "{}: the decimal mark is taken as '{}', as in training; --decimal says otherwise", path_,
        reading.decimal));
  }
  open(paths, reading, known);
  const auto is_empty = [](const auto& source) { return source->layout.end == 0; };
  if (!layout_.has_lines && std::ranges::all_of(sources_, is_empty))
    throw InputError(fmt::format("{} has no rows", path_));  // before its columns get names
  // LIBSVM's rows show their columns only once they are read.
  const bool sparse = layout_.width == 0;
  uses_.assign(layout_.width + 1, Use::any);
  if (!sparse) select(reading, known);
  for (std::size_t number = 0; number < uses_.size(); ++number) {
    const Column* column = !sparse                            ? selection_.column(number)
                           : known != nullptr && known->label ? &*known->label
                                                              : nullptr;
    if (column == nullptr && !sparse) uses_[number] = Use::none;
    if (column != nullptr && column->kind == Column::Kind::text) uses_[number] = Use::text;
  }
  take_survey();
  if (rows() == 0 && !reading.first_part) throw InputError(fmt::format("{} has no rows", path_));
  if (sparse && rows() > 0) {
    place_indices(reading, known);
    if (known == nullptr) require_room_for_columns(readers.cluster, path_, layout_.width);
    select(reading, known);
  }
  while (find_text_columns(known != nullptr && !reading.holds_symbols,
                           reading.skips_bad_lines && layout_.has_lines))
    take_survey();
  if (reading.decimal == 0) check_marks(reading.mark_so_far);
  if (known == nullptr && !sparse && layout_.has_lines) tell_merged_codes();
  if (!sparse && layout_.has_lines && !reading.holds_symbols && !reading.first_part)
    std::ranges::copy(doubts_about_first_rows(path_, *sources_[0], selection_, known != nullptr),
                      std::back_inserter(notices_));
  list_categories();
  tell_skipped();
}

void Table::open(const std::vector<std::string>& paths, const Reading& reading,
                 const Schema* known) {
  for (const std::string& path : paths) {
    const Layout& layout = sources_.emplace_back(open_source(path, reading, known))->layout;
    if (sources_.size() == 1) layout_ = layout;
    if (layout.width != layout_.width || layout.names != layout_.names ||
        layout.label_name != layout_.label_name)
      throw InputError(fmt::format(
          "{} has not the columns of {}, in the same order; files that are read as one must", path,
          paths[0]));
    notices_.insert(notices_.end(), layout.notices.begin(), layout.notices.end());
  }
}

void Table::tell_skipped() {
  for (const Skipped* skipped : {&survey_.comments, &survey_.bad_lines}) {
    if (skipped->count == 0) continue;
    std::vector<std::string> first;
    first.reserve(skipped->first.size());
    for (const Fault& fault : skipped->first)
      first.push_back(where(fault.place) + (fault.message.empty() ? "" : ": " + fault.message));
    notices_.push_back(fmt::format(
        "skipped {}: {}{}",
        skipped == &survey_.comments ? counted(skipped->count, "row behind a #", "rows behind a #")
                                     : counted(skipped->count, "bad line"),
        join(first, "; "), skipped->count > first.size() ? "; ..." : ""));
  }
}

void Table::select(const Reading& reading, const Schema* known) {
  const Layout& layout = layout_;
  selection_ = known != nullptr ? match_columns(path_, layout, reading, *known)
                                : choose_columns(path_, layout, reading);
  notices_.insert(notices_.end(), selection_.notices.begin(), selection_.notices.end());
  if (reading.drops_label) selection_.label.reset();
  if (!reading.holds_symbols) return;
  for (Column& column : selection_.schema.features)
    column = {column.name, layout.labels_apart ? Column::Kind::code : Column::Kind::text};
}

void Table::take_survey() {
  survey_ = survey(readers_, sources_, uses_, *shelf_);
  if (survey_.fault.place != nowhere) throw error_at(survey_.fault.place, survey_.fault.message);
  std::vector<std::size_t> counts(readers_.cluster.size());
  own_.clear();
  for (std::size_t number = 0; number < batches(); ++number) {
    ++counts[survey_.blocks[number].reader];
    if (survey_.blocks[number].reader == readers_.cluster.rank()) own_.push_back(number);
  }
  most_own_ = std::ranges::max(counts);
}

void Table::place_indices(const Reading& reading, const Schema* known) {
  const bool has_zero = survey_.first_zero != nowhere;
  const int usual = known != nullptr && known->first_index ? *known->first_index : has_zero ? 0 : 1;
  const int first = reading.first_index.value_or(usual);
  if (first == 1 && has_zero) {
    throw error_at(
        survey_.first_zero,
        reading.first_index
            ? "this row has the index 0, but --first-index is 1"
            : "this row has the index 0, which training did not have. If both count from 0, train "
              "with --first-index 0; "
              "if only this file does, convert it, or give evaluate or predict --first-index 0");
  }
  if (known != nullptr && first == 0 && !has_zero && !reading.first_index &&
      survey_.indices == known->features.size() + known->ignored.size() + 1) {
    throw InputError(
        fmt::format("{} seems to count its indices from 1, and training counted from 0; convert "
                    "it, or say which with --first-index",
                    path_));
  }
  if (known != nullptr && !known->first_index && !has_zero && !reading.first_index &&
      survey_.indices <= known->features.size())
    notices_.push_back(path_ +
                       ": its indices are taken to count from 1, though it does not show that; "
                       "--first-index 0 says otherwise");
  layout_.first_index = first;
  layout_.width =
      std::max<std::uint64_t>(survey_.indices, 1) - first + (survey_.indices == 0 ? first : 0);
  if (survey_.numbers.back() == 0 && survey_.words.empty()) layout_.label_name.reset();
}

// Returns whether the file must be read again: for the spelling of numbers among text, or to skip
// the lines with text among numbers.
bool Table::find_text_columns(bool known, bool skips) {
  bool again = false;
  for (const auto& entry : survey_.words) {
    const std::size_t number = entry.first;
    const auto& words = entry.second;
    Column* column = selection_.column(number + 1 == uses_.size() ? layout_.width : number);
    if (column == nullptr || column->kind == Column::Kind::text) continue;
    const std::uint64_t numbers = survey_.numbers[number];
    // Labels that are codes may be words in another file.
    const bool is_label = selection_.label && column == selection_.column(*selection_.label);
    const bool chosen = column->kind == Column::Kind::code && (!known || is_label);
    if ((known && !chosen) || column == &selection_.weight_column ||
        (!chosen && is_mostly_numbers(words, numbers))) {
      if (skips && uses_[number] != Use::number) {
        uses_[number] = Use::number;
        again = true;
        continue;
      }
      const std::string hint =
          is_dressed_number(words.first)
              ? "Take out units; for marks of thousands, give --decimal point or --decimal comma"
              : "Correct it, or give it with --missing";
      throw error_at(
          words.first_place,
          fmt::format("{} is not a number, in the column of numbers {}. {}{}",
                      quoted_text(words.first), quoted_text(column->name), hint,
                      known ? "" : "; or give the column with --categorical or --ignore"));
    }
    if (!chosen && !is_label) tell_doubt(*column, doubt_about_numbers(words, numbers));
    column->kind = Column::Kind::text;
    uses_[number] = Use::text;
    again = again || numbers > 0;
  }
  return again;
}

char Table::decimal_mark() const {
  const auto& first = survey_.first_marks;
  return first[comma] != nowhere ? ',' : first[point] != nowhere ? '.' : '\0';
}

void Table::check_marks(char so_far) const {
  const auto& first = survey_.first_marks;
  const std::uint64_t any_point = std::min(first[point], first[doubtful_point]);
  const std::uint64_t any_comma = std::min(first[comma], first[doubtful_comma]);
  const std::string cure = "say which is the decimal mark with --decimal point or --decimal comma";
  if (any_point != nowhere && any_comma != nowhere) {
    throw error_at(any_comma, fmt::format("a number here has a comma, and one at {} a point; {}",
                                          where(any_point), cure));
  }
  if (const std::uint64_t other = so_far == ',' ? any_point : any_comma;
      so_far != 0 && other != nowhere)
    throw error_at(other, fmt::format("earlier lines had '{}' in their numbers; {}", so_far, cure));
  if (so_far != 0) return;
  if (any_comma != nowhere && first[comma] == nowhere)
    throw error_at(any_comma,
                   "the comma in a number such as 1,234 may mark decimals or thousands; " + cure);
  if (any_point != nowhere && first[point] == nowhere && layout_.points_may_group)
    throw error_at(any_point,
                   "the point in a number such as 1.234 may mark decimals or thousands; " + cure);
}

void Table::tell_doubt(const Column& column, const std::string& doubt) {
  if (doubt.empty()) return;
  notices_.push_back(
      fmt::format("{}: the column {} has {}", path_, quoted_text(column.name), doubt));
}

// Codes go by their value. The start of the file is read again to see how they are spelt.
void Table::tell_merged_codes() {
  Uses uses(uses_.size(), Use::none);
  for (std::size_t number = 0; number < layout_.width; ++number) {
    const Column* column = selection_.column(number);
    if (column != nullptr && column->kind == Column::Kind::code) uses[number] = Use::text;
  }
  if (std::ranges::count(uses, Use::text) == 0) return;
  Source& source = *sources_[0];
  const Cells cells = source.parse(source.load(layout_.begin, layout_.begin + (1 << 20)), uses);
  for (std::size_t number = 0; number < layout_.width; ++number) {
    if (uses[number] == Use::text)
      tell_doubt(*selection_.column(number), doubt_about_codes(cells, number));
  }
}

void Table::list_categories() {
  for (const auto& [use, words] : survey_.words) {
    const std::size_t number = use + 1 == uses_.size() ? layout_.width : use;
    Column* column = selection_.column(number);
    if (column == nullptr) continue;
    if (words.counts.size() > max_categories) {
      throw InputError(fmt::format(
          "{}: the column {} has more than {} different texts; {}", path_,
          quoted_text(column->name), format_count(max_categories),
          number == selection_.label ? "is --label right?" : "leave it out with --ignore"));
    }
    tell_doubt(*column, doubt_about(words, layout_));
    auto& codes = codes_[number];
    // A model may also have categories with blanks that the reader takes off.
    for (const bool bare : {false, true}) {
      for (std::size_t code = 0; code < column->categories.size(); ++code)
        codes.emplace(
            bare ? std::string(trimmed(column->categories[code])) : column->categories[code], code);
    }
    for (const auto& [word, count] : words.counts) {
      if (!codes.emplace(word, column->categories.size()).second) continue;
      if (!is_utf8(word)) {
        throw InputError(
            fmt::format("{}: the column {} has text that is not UTF-8; save the file as UTF-8",
                        path_, quoted_text(column->name)));
      }
      column->categories.push_back(word);
    }
  }
}

void Table::require_labels() const {
  if (has_labels()) return;
  const std::string label = schema().label_column().name;
  const std::string cure =
      format() == "IDX"      ? "name their file with --labels, or --test-labels for --test"
      : format() == "HDF5"   ? "they belong in the dataset 'y'"
      : format() == "memory" ? "give them with the rows"
      : !label.empty() && schema().named ? "training had them in the column " + quoted_text(label)
                                         : "name their column with --label";
  throw InputError(fmt::format("{} has no labels; {}", path_, cure));
}

std::string Table::where(std::uint64_t place) const {
  const Block& block = *(std::ranges::upper_bound(survey_.blocks, place, {}, &Block::begin) - 1);
  return fmt::format("{}{}{}", names_[place >> file_bits],
                     sources_[place >> file_bits]->layout.has_lines ? ":" : ", row ",
                     lines_left_out_ + block.first_line + place - block.begin);
}

InputError Table::error_at(std::uint64_t place, const std::string& message) const {
  return InputError(where(place) + ": " + message);
}

void check_first_lines(const std::vector<std::string>& paths, const Reading& reading) {
  for (const std::string& path : paths) {
    const Layout layout = open_source(path, reading, nullptr)->layout;
    if (layout.width > 0) choose_columns(path, layout, reading);
  }
}

}  // namespace tessera::datasets
