#include "datasets/table.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "mpi/node.hpp"

namespace tessera::datasets {
namespace {

// One large index in a sparse file makes that many columns, and each has a name and a profile.
void require_room_for_columns(const Cluster& cluster, const std::string& path, std::size_t width) {
  constexpr std::size_t min_bytes = 200, few = 1 << 16;
  if (width < few || width * min_bytes <= fair_host_memory(cluster)) return;
  throw InputError(fmt::format(
      "{}: its {} columns need at least {}, but a rank has {}; number the columns without gaps, or "
      "ask for more memory",
      path, format_count(width), format_size(static_cast<double>(width * min_bytes)),
      format_size(static_cast<double>(fair_host_memory(cluster)))));
}

std::string first_difference(const Layout& own, const Layout& first) {
  const auto [mine, theirs] = std::ranges::mismatch(own.names, first.names);
  if (mine != own.names.end() && theirs != first.names.end())
    return fmt::format("it has {} in place of {}", quoted_text(*mine), quoted_text(*theirs));
  if (own.names.empty() != first.names.empty()) return "only one of them has a header";
  if (mine != own.names.end()) return "it also has " + quoted_text(*mine);
  if (theirs != first.names.end()) return "it lacks " + quoted_text(*theirs);
  return own.width == first.width ? "their labels differ"
                                  : fmt::format("it has {} in place of {}", own.width, first.width);
}

}  // namespace

void LeftOut::operator+=(const LeftOut& more) {
  unlabelled += more.unlabelled;
  bad_lines += more.bad_lines;
  commented_out += more.commented_out;
}

Table::Table(const Readers& readers, const std::vector<std::string>& paths, Reading reading,
             const Schema* known)
    : readers_(readers),

      lines_left_out_(reading.lines_left_out),
      // A parsed block no longer has the text of the cells that are to be kept.
      block_cache_(std::make_unique<BlockCache>(reading.keep.empty() ? readers.spare_bytes : 0)) {
  const std::vector<TablePart> parts = parts_of(paths);
  for (const TablePart& part : parts)
    names_.push_back(reading.shown_name.empty() ? part.path : reading.shown_name);
  path_ = (reading.shown_name.empty() ? paths[0] : reading.shown_name) +
          (paths.size() > 1 ? fmt::format(" (and {} more)", paths.size() - 1) : "");
  if (known != nullptr)
    reading.missing_marks.insert(reading.missing_marks.end(), known->missing_marks.begin(),
                                 known->missing_marks.end());
  if (known != nullptr && !known->decimal.empty() && reading.decimal == 0) {
    reading.decimal = known->decimal[0];
    notices_.push_back(fmt::format(
        "{}: the decimal mark is taken as '{}', as in training; --decimal says otherwise", path_,
        reading.decimal));
  }
  open(parts, reading, known);
  const auto is_empty = [](const auto& source) { return source->layout.end == 0; };
  if (!layout_.has_lines && std::ranges::all_of(sources_, is_empty))
    throw InputError(fmt::format("{} has no rows", path_));  // before its columns get names
  // LIBSVM's rows show their columns only once they are read.
  const bool sparse = layout_.width == 0;
  is_first_revision_ = reading.is_first_revision;
  if (!sparse) select(reading, known);
  if (!selection_.texts.empty()) block_cache_ = std::make_unique<BlockCache>(0);
  choose_uses(reading, known);
  scan_files();
  if (rows() == 0 && !reading.first_part) throw InputError(fmt::format("{} has no rows", path_));
  if (sparse && rows() > 0) {
    place_indices(reading, known);
    if (known == nullptr) require_room_for_columns(readers.cluster, path_, layout_.width);
    select(reading, known);
  }
  settle_types(reading, known);
  for (std::size_t i = 0; i < sources_.size(); ++i)
    require_like_types(names_[i], sources_[i]->layout, selection_);
  if (known == nullptr && reading.label.empty() && has_labels() && !parts[0].keys.empty())
    notices_.push_back(fmt::format(
        "{}: the label is {}, which is the files' last column; --label can name a column of the "
        "folders, such as {}",
        path_, quoted_text(schema().label_column().name), quoted_text(parts[0].keys[0].name)));
  if (!reading.keeps_totals && !reading.keeps_empty_rows && !reading.is_first_revision &&
      reading.shown_name.empty() &&
      (layout_.separator != 0 || (known == nullptr && !scan_.totals.named.empty())))
    refuse_totals(readers_, *this, scan_.totals);
  tell_skipped();
}

void Table::open(const std::vector<TablePart>& parts, const Reading& reading, const Schema* known) {
  for (const TablePart& part : parts) {
    const Layout& layout = sources_.emplace_back(open_source(part, reading, known))->layout;
    if (sources_.size() == 1) layout_ = layout;
    if (layout.width != layout_.width || layout.names != layout_.names ||
        layout.label_name != layout_.label_name)
      throw InputError(
          fmt::format("{} has not the columns of {}: {}. The files of one table must have the same "
                      "columns in the same order",
                      part.path, parts[0].path, first_difference(layout, layout_)));
    if (layout.is_frame) layout_.declared.insert(layout.declared.begin(), layout.declared.end());
    notices_.insert(notices_.end(), layout.notices.begin(), layout.notices.end());
  }
  if (readers_.cluster.size() > 1) index_gzip_files(readers_.cluster, sources_);
}

void Table::tell_skipped() {
  for (const Skipped* skipped : {&scan_.comments, &scan_.bad_lines}) {
    if (skipped->count == 0) continue;
    std::vector<std::string> first;
    first.reserve(skipped->first.size());
    for (const Fault& fault : skipped->first)
      first.push_back(where(fault.place) + (fault.message.empty() ? "" : ": " + fault.message));
    notices_.push_back(fmt::format(
        "skipped {}: {}{}",
        skipped == &scan_.comments ? counted(skipped->count, "row behind a #", "rows behind a #")
                                   : counted(skipped->count, "bad line"),
        join(first, "; "), skipped->count > first.size() ? "; ..." : ""));
  }
}

void Table::select(const Reading& reading, const Schema* known) {
  selection_ = select_columns(path_, layout_, reading, known);
  for (std::size_t i = 1; i < sources_.size(); ++i)
    require_readable(names_[i], sources_[i]->layout, selection_);
  notices_.insert(notices_.end(), selection_.notices.begin(), selection_.notices.end());
  if (reading.drops_label) selection_.label.reset();
}

void Table::scan_files() {
  scan_ = scan(readers_, sources_, uses_, counters_, *block_cache_);
  if (scan_.fault.place != nowhere) throw error_at(scan_.fault.place, scan_.fault.message);
  std::vector<std::size_t> counts(readers_.cluster.size());
  own_.clear();
  for (std::size_t number = 0; number < batches(); ++number) {
    ++counts[scan_.blocks[number].reader];
    if (scan_.blocks[number].reader == readers_.cluster.rank()) own_.push_back(number);
  }
  max_own_ = std::ranges::max(counts);
}

void Table::place_indices(const Reading& reading, const Schema* known) {
  const bool has_zero = scan_.first_zero != nowhere;
  const int usual = known != nullptr && known->first_index ? *known->first_index : has_zero ? 0 : 1;
  const int first = reading.first_index.value_or(usual);
  if (first == 1 && has_zero) {
    throw error_at(scan_.first_zero,
                   reading.first_index
                       ? "this row has the index 0, but --first-index is 1"
                       : "this row has the index 0, which training did not have. If both count "
                         "from 0, train with --first-index 0; if only this file does, convert it, "
                         "or give evaluate or predict --first-index 0");
  }
  if (known != nullptr && first == 0 && !has_zero && !reading.first_index &&
      scan_.indices == known->features.size() + known->ignored.size() + 1) {
    throw InputError(
        fmt::format("{} seems to count its indices from 1, and training counted from 0; convert "
                    "it, or say which with --first-index",
                    path_));
  }
  if (known != nullptr && !known->first_index && !has_zero && !reading.first_index &&
      scan_.indices <= known->features.size())
    notices_.push_back(path_ +
                       ": its indices are taken to count from 1, though it does not show that; "
                       "--first-index 0 says otherwise");
  layout_.first_index = first;
  layout_.width =
      std::max<std::uint64_t>(scan_.indices, 1) - first + (scan_.indices == 0 ? first : 0);
  if (scan_.numbers.back() == 0 && scan_.words.empty()) layout_.label_name.reset();
}

void Table::require_labels() const {
  if (has_labels()) return;
  const std::string label = schema().label_column().name;
  const std::string cure =
      format() == "IDX"      ? "name their file with --labels, or --test-labels for --test"
      : format() == "HDF5"   ? "they belong in the dataset 'y'"
      : format() == "npz"    ? "they belong in the array 'y'"
      : format() == "memory" ? "give them with the rows"
      : !label.empty() && schema().named ? "training had them in the column " + quoted_text(label)
                                         : "name their column with --label";
  throw InputError(fmt::format("{} has no labels; {}", path_, cure));
}

std::string Table::where(std::uint64_t place) const {
  const Block& block = *(std::ranges::upper_bound(scan_.blocks, place, {}, &Block::begin) - 1);
  return fmt::format("{}{}{}", names_[place >> file_bits],
                     sources_[place >> file_bits]->layout.has_lines ? ":" : ", row ",
                     lines_left_out_ + block.first_line + place - block.begin);
}

InputError Table::error_at(std::uint64_t place, const std::string& message) const {
  return InputError((place == nowhere ? path_ : where(place)) + ": " + message);
}

void check_first_lines(const std::vector<std::string>& paths, const Reading& reading) {
  for (const TablePart& part : parts_of(paths)) {
    const Layout layout = open_source(part, reading, nullptr)->layout;
    if (layout.width > 0) select_columns(part.path, layout, reading, nullptr);
  }
}

Layout first_layout(const std::string& path, const Reading& reading, const Schema& known) {
  return open_source(parts_of({path}).front(), reading, &known)->layout;
}

}  // namespace tessera::datasets
