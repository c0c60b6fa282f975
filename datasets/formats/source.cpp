#include "datasets/formats/source.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/formats/cell_text.hpp"

namespace tessera::datasets {
namespace {

constexpr std::size_t start_bytes = 1 << 16;
constexpr std::size_t longest_row = std::size_t{1} << 28;
constexpr auto none = std::string_view::npos;

// A block of the writer's own, such as MATLAB's, may come first.
bool looks_like_hdf5(std::string_view start) {
  for (std::size_t at = 512; at < start.size(); at *= 2) {
    if (start.substr(at).starts_with("\x89HDF\r\n\x1a\n")) return true;
  }
  return start.starts_with("\x89HDF");
}

// Text may start with the same letters, but has no zero bytes.
bool starts_as_binary(std::string_view start, std::string_view magic) {
  return start.starts_with(magic) && start.find('\0') != none;
}

std::unique_ptr<Source> open_file(const TablePart& part, const Reading& reading,
                                  const Schema* known) {
  const std::string& path = part.path;
  Bytes bytes(path, reading.shown_name);
  const std::string start(bytes.at(0, start_bytes));
  const bool is_parquet = starts_as_binary(start, "PAR1") || starts_as_binary(start, "PARE");
  const bool is_arrow = is_parquet || starts_as_binary(start, "ARROW1");
  if (!is_arrow && !part.keys.empty())
    throw InputError(
        fmt::format("{} lies in a folder that names the column {}, which only Parquet and Feather "
                    "files can take up",
                    path, quoted_text(part.keys[0].name)));
  if (looks_like_idx(start)) return open_idx(std::move(bytes), reading);
  if (looks_like_npy(start)) return open_npy(std::move(bytes), reading);
  if (!reading.labels_file.empty()) {
    throw InputError(
        fmt::format("a file of labels goes with IDX images or an .npy array, and {} is not IDX or "
                    "npy; its labels belong in a column, or in the array 'y'",
                    path));
  }
  if (is_arrow) return open_arrow(bytes, is_parquet, reading, part.keys);
  if (looks_like_hdf5(start)) return open_hdf5(std::move(bytes), reading, known);
  if (start.starts_with("PK\3\4") && start.substr(0, 300).find(".npy") != none)
    return open_npz(path, reading);
  if (starts_as_binary(start, "FEA1") || start.starts_with("\xFF\xFF\xFF\xFF"))
    throw InputError(path +
                     " seems to be an Arrow stream or version 1 of Feather; save it with "
                     "pyarrow.feather.write_feather, or as Parquet");
  if (start.find('\0') != none) {
    throw InputError(
        fmt::format("{} is not UTF-8 text, Parquet, Feather, HDF5, NumPy or IDX; save a "
                    "spreadsheet or UTF-16 text as CSV "
                    "in UTF-8, and unpack any archive but gzip",
                    bytes.path()));
  }
  if (looks_like_lines(start, reading, known)) return open_lines(std::move(bytes), reading, *known);
  if (reading.format.empty() ? looks_like_libsvm(start, reading) : reading.format == "libsvm")
    return open_libsvm(std::move(bytes), reading, known);
  return open_delimited(std::move(bytes), reading, known);
}

void tell_idle_options(const std::string& path, const Reading& reading, Layout& layout) {
  const bool is_libsvm = layout.format == "LIBSVM", has_cells = layout.separator != 0;
  for (const auto& [name, is_idle] :
       {std::pair{"format", !reading.format.empty() && !layout.has_lines},
        {"skip-lines", reading.skip_lines > 0 && !layout.has_lines},
        {"header", reading.header.value_or(false) && !has_cells},
        {"separator", reading.separator != 0 && !has_cells},
        {"decimal", reading.decimal == ',' && !has_cells},
        {"first-index", reading.first_index && !is_libsvm}}) {
    if (is_idle)
      layout.notices.push_back(
          fmt::format("{}: --{} does nothing for {}", path, name, layout.format));
  }
}

}  // namespace

std::unique_ptr<Source> open_source(const TablePart& part, const Reading& reading,
                                    const Schema* known) {
  const std::string& path = part.path;
  if (reading.borrowed_inputs.contains(path)) return open_borrowed(path, reading);
  std::unique_ptr<Source> source = open_file(part, reading, known);
  tell_idle_options(reading.shown_name.empty() ? path : reading.shown_name, reading,
                    source->layout);
  return source;
}

TextSource::TextSource(Bytes bytes, const Reading& reading) : bytes_(std::move(bytes)) {
  const std::string_view start = bytes_.at(0, 16 * start_bytes);
  const std::size_t first_return = start.find('\r');
  if (first_return < start.size() - 1 && first_return + 2 < start.find('\n')) line_end_ = '\r';
  layout.begin = start.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  layout.end = bytes_.size();
  layout.block = reading.block_size;
  for (; layout.first_line <= reading.skip_lines; ++layout.first_line) {
    const std::uint64_t next = TextSource::guess_start(layout.begin + 1);
    if (next == layout.begin) break;
    layout.begin = next;
  }
}

// The first line end from `from` on that is not within quotes, as CellScanner takes them. `text`
// starts with a row. There is none if more of the file is needed to tell.
std::size_t TextSource::row_end(std::string_view text, std::size_t from, bool is_all) const {
  const auto is_padding = [&](char c) {
    return c != separator_ && c != line_end_ && std::string_view(" \t\r\n\x1a").find(c) != none;
  };
  const auto is_edge = [&](char c) { return c == separator_ || c == line_end_; };
  std::size_t end = text.find(line_end_, from);
  for (std::size_t at = 0; separator_ != 0 && end != none;) {
    const std::size_t quote = text.substr(0, end).find('"', at);
    if (quote == none) break;
    at = quote + 1;
    std::size_t before = quote;
    while (before > 0 && is_padding(text[before - 1])) --before;
    if (before > 0 && !is_edge(text[before - 1]) && (separator_ != ' ' || before == quote))
      continue;

    std::size_t close = text.find('"', at);
    while (close < text.size() - 1 && text[close + 1] == '"') close = text.find('"', close + 2);
    bool whole = close - quote <= longest_quote;
    std::size_t after = whole ? close + 1 : std::min(quote + longest_quote + 1, text.size());
    while (whole && after < text.size() && is_padding(text[after])) ++after;
    if (after == text.size() && !is_all) return none;
    whole = whole && (after == text.size() || is_edge(text[after]) ||
                      (separator_ == ' ' && after > close + 1));
    if (separator_ == '\t') {
      whole = whole && !spans_rows(text.substr(quote, close + 1 - quote), line_end_, layout.width);
      if (!whole) continue;
    }
    at = whole ? close + 1 : text.find(line_end_, quote);
    if (at > end) end = text.find(line_end_, at);
  }
  return end;
}

Piece TextSource::rows_from(std::uint64_t begin, std::uint64_t until) {
  const std::size_t least = until - begin;
  for (std::size_t slack = 1 << 12;; slack *= 4) {
    const std::string_view text = bytes_.at(begin, least + slack);
    const std::size_t end = row_end(text, least - 1, text.size() < least + slack);
    if (end != none) return {begin, begin + end + 1, std::string(text.substr(0, end + 1))};
    if (text.size() < least + slack)
      return {begin, begin + text.size(),
              std::string(text) + (text.ends_with(line_end_) ? "" : std::string{line_end_})};
    if (slack < longest_row) continue;
    Piece piece{begin, begin + text.size(), std::string(text) + line_end_};
    piece.cells.fault = {begin, "a row from here on is longer than 256 MiB"};
    return piece;
  }
}

std::vector<std::uint64_t> TextSource::lines_of(const Piece& piece, const Cells& cells) {
  std::vector<std::uint64_t> lines = cells.places;
  for (std::uint64_t& line : lines) line -= piece.begin;
  return lines;
}

std::uint64_t TextSource::guess_start(std::uint64_t offset) {
  for (std::uint64_t at = offset - 1;;) {
    const std::string_view text = bytes_.at(at, start_bytes);
    if (const std::size_t end = text.find(line_end_); end != none) return at + end + 1;
    if (text.empty()) return at;
    at += text.size();
  }
}

}  // namespace tessera::datasets
