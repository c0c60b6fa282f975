// CSV, TSV and tables separated by semicolons, bars or spaces.
#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/formats/dialect.hpp"

namespace tessera::datasets {
namespace {

using After = CellScanner::After;

std::size_t count_of(char wanted, std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(wanted, at) + 1) > 0;) ++count;
  return count;
}

class Delimited final : public TextSource {
 public:
  Delimited(Bytes bytes, Reading reading, const Schema* known)
      : TextSource(std::move(bytes), reading),
        notation_(reading.decimal, reading.missing_marks),
        skips_(reading.skips_bad_lines),
        keeps_empty_rows_(reading.keeps_empty_rows) {
    if (!reading.first_part && reading.skip_lines == 0) pass_arff_head();
    if (is_arff_) reading.header = false;
    // Enough for the first rows, however long they are.
    Piece first = TextSource::load(layout.begin, layout.begin + (1 << 16));
    if (count_of(line_end_, first.bytes) < 50)
      first = TextSource::load(layout.begin, layout.begin + (1 << 22));
    const TableStart start{bytes_.path(), first.bytes, line_end_, notation_};
    if (reading.first_part) {
      layout = *reading.first_part;
      layout.end = bytes_.size();
      separator_ = layout.separator;
      header_ = layout.names;
    } else {
      separator_ = reading.separator != 0 ? reading.separator : find_separator(start);
      header_ = find_header(start, separator_, reading, known, layout);
    }
    layout.begin = std::min(layout.begin, first.end);
    has_comments_ =
        finds_comments(std::string_view(first.bytes).substr(layout.begin - first.begin));
    layout.format = separator_ == '\t' ? "TSV" : separator_ == ' ' ? "text" : "CSV";
    layout.separator = separator_;
    layout.points_may_group = separator_ == ';';
    decimal_ = notation_.marks_between(separator_);
    scans_ = notation_.scans() && !(separator_ == ',' && reading.decimal == ',');
    if (layout.width > max_columns)
      throw InputError(fmt::format("{} has more than {} columns", bytes_.path(), max_columns));
  }

  [[nodiscard]] Cells parse(Piece piece, const Uses& uses) const override {
    Cells cells;
    const std::size_t width = cells.width = layout.width;
    // A row has at least a separator or a line end for each cell.
    const std::size_t most_rows =
        std::min(count_of(line_end_, piece.bytes), piece.bytes.size() / width + 1);
    cells.values.resize((most_rows + 1) * width);
    CellScanner scanner(piece.bytes, separator_, line_end_);
    for (unsigned seen = 0; !scanner.done();) {
      const std::uint64_t place = piece.begin + scanner.line;
      unsigned marks = 0;
      const Row row =
          parse_row(scanner, uses.data(), &cells.values[cells.rows * width], cells.words, marks);
      if (!row.fault.empty() && !skips_) {
        cells.fault = {place, row.fault};
        break;
      }
      if (!row.fault.empty()) cells.bad_lines.add({1, {{place, row.fault}}});
      if (row.commented_out) cells.comments.add({1, {{place, ""}}});
      if (!row.kept) continue;
      for (unsigned fresh = marks & ~seen; fresh != 0; fresh &= fresh - 1)
        cells.first_marks.at(std::countr_zero(fresh)) = place;
      seen |= marks;
      cells.places.push_back(place);
      ++cells.rows;
    }
    if (cells.fault.place == nowhere) cells.fault = piece.cells.fault;
    cells.values.resize(cells.rows * width);
    cells.lines = scanner.line;
    return cells;
  }

 private:
  struct Row {
    bool kept = false;
    std::string fault = {};
    bool commented_out = false;
  };

  void pass_arff_head() {
    std::string start(bytes_.at(layout.begin, 1 << 18));
    const std::size_t first = start.find_first_not_of(" \r\n");
    if (first == std::string::npos || (start[first] != '@' && start[first] != '%')) return;
    start = lower_case(start);
    const std::size_t data = start.find(line_end_ + std::string("@data"));
    if (data == std::string::npos || start.find("@relation") > data) return;
    const std::size_t end = std::min(start.find(line_end_, data + 1), start.size() - 1) + 1;
    if (start[std::min(start.find_first_not_of(" \r\n", end), start.size())] == '{')
      throw InputError(bytes_.path() + " is sparse ARFF; save it as CSV or LIBSVM");
    is_arff_ = true;
    layout.begin += end;
    layout.first_line += count_of(line_end_, std::string_view(start).substr(0, end));
    layout.notices.push_back(bytes_.path() + " is ARFF, whose attributes are passed over");
  }

  // Most rows start with a # only if that is part of their first cell.
  [[nodiscard]] bool finds_comments(std::string_view start) const {
    std::size_t marked = 0;
    for (std::size_t at = 0; at < start.size(); at = start.find(line_end_, at) + 1)
      marked += start[at] == '#' ? 1 : 0;
    return 2 * marked <= count_of(line_end_, start);
  }

  // A spreadsheet's errors, such as #N/A and #DIV/0!, are cells.
  [[nodiscard]] bool is_comment(const char* row) const {
    if (is_arff_ && *row == '%') return true;
    if (*row != '#' || !has_comments_) return false;
    const char* end = row;
    while (*end != separator_ && *end != line_end_) ++end;
    return !notation_.is_missing({row, end}) &&
           !(row[1] >= 'A' && row[1] <= 'Z' && (end[-1] == '!' || end[-1] == '?'));
  }

  Row parse_row(CellScanner& scanner, const Use* uses, double* values, Words& words,
                unsigned& marks) const {
    const char* start = scanner.at;
    const std::uint64_t line = scanner.line;
    const std::size_t width = layout.width;
    if (is_comment(start)) {
      std::vector<std::string> cells;
      return {false, {}, scanner.take_row(cells) && cells.size() == width};
    }
    std::size_t column = 0;
    std::size_t empty = 0;
    std::size_t names = 0;
    std::string stray;
    After after = After::cell;
    for (; after == After::cell && column < width; ++column) {
      if (scans_ && uses[column] <= Use::number)
        column = scan_plain_cells(scanner, uses, values, column, marks);
      if (scans_ && uses[column] <= Use::number) {
        unsigned mark = 0;
        const char* end =
            scan_number(scanner.past_padding(scanner.at), decimal_, values[column], mark);
        after = end != nullptr ? scanner.leave(end) : After::junk;
        if (after != After::junk) {
          marks |= mark;
          continue;
        }
      }
      std::string_view cell;
      after = scanner.take(cell);
      if (after == After::junk) return {false, broken_quote};
      empty += cell.empty() ? 1 : 0;
      names += names == column && column < header_.size() && cell == header_[column] ? 1 : 0;
      values[column] = value_of(cell, uses[column], words, marks);
      if (uses[column] == Use::number && Words::is_word(values[column]))
        stray = quoted_text(cell) + " is not a number";
    }
    const bool is_blank = empty == width && !(keeps_empty_rows_ && (width > 1 || *start == '"'));
    if (after == After::row && column == width && !is_blank && (names < width || width == 1))
      return {stray.empty(), stray};
    scanner.at = start;
    scanner.line = line;
    const Row row = judge_odd_row(scanner, names == width);
    return row.kept ? Row{stray.empty(), stray} : Row(row);
  }

  // The common case, in registers: numbers that the separator follows at once. Returns the column
  // that it stopped at, which is the last at most.
  std::size_t scan_plain_cells(CellScanner& scanner, const Use* uses, double* values,
                               std::size_t column, unsigned& marks) const {
    const char separator = separator_;
    const std::array<char, 2> decimal = decimal_;
    const char* at = scanner.at;
    unsigned seen = marks;
    for (const std::size_t last = layout.width - 1; column < last && uses[column] <= Use::number;
         ++column) {
      while (*at == ' ') ++at;
      if (const unsigned digit = static_cast<unsigned char>(*at) - '0';
          digit < 10 && at[1] == separator) {
        values[column] = digit;
        at += 2;
        continue;
      }
      unsigned mark = 0;
      const char* end = scan_number(at, decimal, values[column], mark);
      if (end == nullptr || *end != separator) break;
      seen |= mark;
      at = end + 1;
    }
    marks = seen;
    scanner.at = at;
    return column;
  }

  double value_of(std::string_view cell, Use use, Words& words, unsigned& marks) const {
    if (use == Use::none || notation_.is_missing(cell)) return missing;
    // Most words start with a letter, and of numbers only infinity does.
    const char first = static_cast<char>(cell[0] | 0x20);
    if (use <= Use::number && (first < 'a' || first > 'z' || first == 'i')) {
      if (const auto number = notation_.number(cell, marks)) return *number;
    }
    return words.cell(cell);
  }

  // A blank row, a comment, a row with separators to spare at its end, or a broken one.
  Row judge_odd_row(CellScanner& scanner, bool is_header) const {
    std::vector<std::string> cells;
    if (!scanner.take_row(cells)) return {false, broken_quote};
    const std::size_t count = cells.size();
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (cells.empty()) return {};
    if (is_header) return {false, "this line repeats the header; delete it"};
    if (count >= layout.width && cells.size() <= layout.width) return {true};
    if (cells[0].starts_with('#')) return {};
    return {
        false,
        fmt::format("this row has {}, and the table has {}{}", counted(count, "cell"),
                    counted(layout.width, "column"),
                    count > layout.width ? "; a cell that holds the separator needs quotes" : "")};
  }

  Notation notation_;
  bool skips_, keeps_empty_rows_;
  std::vector<std::string> header_;
  std::array<char, 2> decimal_{};
  bool scans_ = true;
  bool has_comments_ = true;
  bool is_arff_ = false;
};

}  // namespace

std::unique_ptr<Source> open_delimited(Bytes bytes, const Reading& reading, const Schema* known) {
  return std::make_unique<Delimited>(std::move(bytes), reading, known);
}

}  // namespace tessera::datasets
