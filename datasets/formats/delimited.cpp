// CSV, TSV, ARFF, and tables separated by semicolons, bars or spaces.
#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "core/blanks.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "datasets/formats/amount.hpp"
#include "datasets/formats/dialect.hpp"
#include "datasets/formats/verbatim.hpp"

namespace tessera::datasets {
namespace {

using After = CellScanner::After;

std::size_t count_of(char wanted, std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(wanted, at) + 1) > 0;) ++count;
  return count;
}

// The head of an ARFF file, whose rows are delimited text.
struct ArffHead {
  std::size_t bytes = 0, lines = 0;  // up to the first row
  std::vector<std::string> names = {};
  std::vector<std::size_t> nominal = {};  // the columns that list their categories
};

// `line` is what follows the word @attribute.
void add_attribute(std::string_view line, ArffHead& head) {
  const bool is_quoted = line.starts_with('\'') || line.starts_with('"');
  const std::size_t end =
      std::min(is_quoted ? line.find(line[0], 1) : line.find_first_of(" \t{"), line.size());
  if (trimmed(line.substr(std::min(end + (is_quoted ? 1 : 0), line.size()))).starts_with('{'))
    head.nominal.push_back(head.names.size());
  head.names.emplace_back(line.substr(0, end).substr(is_quoted ? 1 : 0));
}

// Returns nothing if the text does not start with such a head. Throws InputError for sparse rows.
std::optional<ArffHead> read_arff_head(Bytes& bytes, std::uint64_t begin, char line_end) {
  constexpr std::size_t longest_head = 1 << 24;
  const std::string_view first = trimmed(bytes.at(begin, 1 << 10));
  if (!first.starts_with('@') && !first.starts_with('%')) return std::nullopt;
  const std::string_view text = bytes.at(begin, longest_head);
  ArffHead head;
  for (bool has_relation = false; head.bytes < text.size();) {
    const std::size_t end = std::min(text.find(line_end, head.bytes), text.size() - 1) + 1;
    const std::string_view line = trimmed(text.substr(head.bytes, end - head.bytes));
    const std::string keyword = lower_case(std::string(line.substr(0, line.find_first_of(" \t"))));
    head.bytes = end;
    ++head.lines;
    has_relation = has_relation || keyword == "@relation";
    if (keyword == "@attribute") add_attribute(trimmed(line.substr(keyword.size())), head);
    if (keyword != "@data" || !has_relation) continue;
    if (trimmed(text.substr(end, 1 << 10)).starts_with('{'))
      throw InputError(bytes.path() + " is sparse ARFF; save it as CSV or LIBSVM");
    if (!std::ranges::all_of(head.names, is_utf8))
      throw InputError(bytes.path() + ": an attribute's name is not UTF-8; save the file as UTF-8");
    return head;
  }
  return std::nullopt;
}

// Another library's model, which has no name for its label, may have been trained with ? or NA as a
// category. Its columns of text then say themselves which of those marks are missing cells.
bool has_marks_as_categories(const Schema& known) {
  const auto is_mark = [](const std::string& category) {
    return is_usual_missing_mark(trimmed(category));
  };
  return known.label && known.label_column().name.empty() && !known.label_position &&
         std::ranges::any_of(known.features, [&](const Column& column) {
           return std::ranges::any_of(column.categories, is_mark);
         });
}

class Delimited final : public TextSource {
 public:
  Delimited(Bytes bytes, Reading reading, const Schema* known)
      : TextSource(std::move(bytes), reading),
        notation_(reading.decimal, reading.missing_marks),
        skips_(reading.skips_bad_lines),
        keeps_empty_rows_(reading.keeps_empty_rows),
        is_first_revision_(reading.is_first_revision),
        may_know_marks_(known != nullptr && has_marks_as_categories(*known)) {
    const auto arff =
        reading.skip_lines == 0 ? read_arff_head(bytes_, layout.begin, line_end_) : std::nullopt;
    if (arff) {
      is_arff_ = true;
      reading.header = false;
      layout.begin += arff->bytes;
      layout.first_line += arff->lines;
    }
    // Enough for the first rows, however long they are.
    Piece first = rows_from(layout.begin, layout.begin + (1 << 16));
    if (count_of(line_end_, first.bytes) < 50)
      first = rows_from(layout.begin, layout.begin + (1 << 22));
    const TableStart start{bytes_.path(), first.bytes, line_end_, notation_, has_arff_quotes()};
    if (reading.first_part) {
      layout = *reading.first_part;
      layout.end = bytes_.size();
      separator_ = layout.separator;
      header_ = layout.names;
    } else {
      separator_ =
          reading.separator != 0 ? reading.separator : find_separator(start, reading, known);
      header_ = find_header(start, separator_, reading, known, layout);
      if (arff && !arff->names.empty() && !is_first_revision_) adopt(*arff);
    }
    layout.begin = std::min(layout.begin, first.end);
    drops_hash_rows_ =
        is_first_revision_ &&
        has_few_hash_rows(std::string_view(first.bytes).substr(layout.begin - first.begin));
    has_hash_numbers_ = !is_first_revision_ && (has_many_hash_numbers(first.bytes) ||
                                                (known != nullptr && starts_with_text(*known)));
    layout.format = separator_ == '\t' ? "TSV" : separator_ == ' ' ? "text" : "CSV";
    layout.separator = separator_;
    layout.points_may_group = separator_ == ';';
    Delimited::set_decimal(reading.decimal);
    if (layout.width > max_columns)
      throw InputError(fmt::format("{} has more than {} columns", bytes_.path(), max_columns));
  }

  void set_decimal(char mark) override {
    notation_ = notation_.with_decimal(mark);
    decimal_ = notation_.marks_between(separator_);
    scans_ = notation_.scans() && !(separator_ == ',' && mark == ',');
  }

  [[nodiscard]] Cells parse(Piece piece, const Uses& uses) const override {
    Cells cells;
    const std::size_t width = cells.width = layout.width;
    // A row has at least a separator or a line end for each cell.
    const std::size_t max_rows =
        std::min(count_of(line_end_, piece.bytes), piece.bytes.size() / width + 1);
    cells.values.resize((max_rows + 1) * width);
    CellScanner scanner = scanner_of(piece);
    for (unsigned seen = 0; !scanner.done();) {
      const std::uint64_t place = piece.begin + scanner.line;
      unsigned marks = 0;
      const Row row = parse_row(scanner, uses.data(), cells, marks);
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

  [[nodiscard]] std::vector<KeptCell> kept_cells(
      const Layout& /*whole*/, const Piece& piece, const Cells& cells,
      std::span<const KeptColumn> columns) const override {
    return delimited_cells(scanner_of(piece), layout, line_end_, piece.bytes,
                           lines_of(piece, cells), columns);
  }

 private:
  struct Row {
    bool kept = false;
    std::string fault = {};
    bool commented_out = false;
  };

  [[nodiscard]] bool has_arff_quotes() const { return is_arff_ && !is_first_revision_; }

  [[nodiscard]] CellScanner scanner_of(const Piece& piece) const {
    CellScanner scanner(piece.bytes, separator_, line_end_);
    scanner.is_arff = has_arff_quotes();
    scanner.width = layout.width;
    return scanner;
  }

  void adopt(const ArffHead& head) {
    if (head.names.size() < layout.width)
      throw InputError(fmt::format("{} declares {}, but its rows have {}", bytes_.path(),
                                   counted(head.names.size(), "attribute"),
                                   counted(layout.width, "cell")));
    layout.width = head.names.size();
    layout.names = head.names;
    layout.codes = head.nominal;
  }

  [[nodiscard]] bool has_few_hash_rows(std::string_view start) const {
    std::size_t marked = 0;
    for (std::size_t at = 0; at < start.size(); at = start.find(line_end_, at) + 1)
      marked += start[at] == '#' ? 1 : 0;
    return 2 * marked <= count_of(line_end_, start);
  }

  static bool is_hash_number(std::string_view line) {
    return line.size() > 1 && line[0] == '#' && line[1] >= '0' && line[1] <= '9' &&
           line.find_first_not_of("0123456789", 1) != line.find('.');
  }

  // Among numbers, a rare #12 is a row that was commented out. Many such are names, as of flats.
  [[nodiscard]] bool has_many_hash_numbers(std::string_view start) const {
    std::size_t marked = 0;
    for (std::size_t at = 0; at < start.size(); at = start.find(line_end_, at) + 1)
      marked += is_hash_number(start.substr(at, 24)) ? 1 : 0;
    return marked >= 3 && 50 * marked >= count_of(line_end_, start);
  }

  [[nodiscard]] bool starts_with_text(const Schema& known) const {
    const auto first = layout.names.empty()
                           ? known.features.begin()
                           : std::ranges::find(known.features, layout.names[0], &Column::name);
    return first == known.features.end()
               ? std::ranges::count(known.identifiers, layout.names[0]) > 0
               : first->match != Column::Match::exact;
  }

  // A line that starts with a # is a row if it fits the table. Otherwise this passes over it.
  std::optional<Row> take_comment(CellScanner& scanner) const {
    const char* start = scanner.at;
    const std::string_view line(start, static_cast<const char*>(rawmemchr(start, line_end_)) + 1);
    CellScanner ahead = scanner;
    std::vector<std::string> cells;
    const bool fits =
        *start == '#' && ahead.take_row(cells) && cells.size() >= layout.width &&
        std::all_of(cells.begin() + static_cast<std::ptrdiff_t>(layout.width), cells.end(),
                    [](const std::string& cell) { return cell.empty(); });
    const auto is_value = [&](const std::string& cell) {
      return notation_.is_missing(cell) || marks_missing_value(cell) || is_ordered(cell, notation_);
    };
    bool holds_a_row = fits && (is_value(cells[0]) || (has_hash_numbers_ && is_hash_number(line)));
    if (fits && !holds_a_row && !drops_hash_rows_ && !layout.holds_values[0]) {
      holds_a_row = !line.starts_with("# ") && std::ranges::count(layout.holds_values, true) == 0;
      for (std::size_t column = 1; column < std::min(cells.size(), layout.holds_values.size());
           ++column)
        holds_a_row = holds_a_row || (layout.holds_values[column] && is_value(cells[column]));
    }
    if (holds_a_row) return std::nullopt;
    if (fits) {
      scanner = ahead;
    } else {
      scanner.at += line.size();
      ++scanner.line;
    }
    return Row{false, {}, fits};
  }

  static void note_spelling(double label, const char* end, LabelSpellings& spellings) {
    if (label == std::floor(label) || spellings.size() > max_spelt_labels) return;
    int zeros = 0;
    while (zeros < 31 && end[-1 - zeros] == '0') ++zeros;
    spellings[label] |= 1U << zeros;
  }

  Row parse_row(CellScanner& scanner, const Use* uses, Cells& cells, unsigned& marks) const {
    const char* start = scanner.at;
    const std::uint64_t line = scanner.line;
    const std::size_t width = layout.width;
    double* values = &cells.values[cells.rows * width];
    if (*start == '#' || (*start == '%' && is_arff_)) {
      if (std::optional<Row> comment = take_comment(scanner)) return std::move(*comment);
    }
    std::size_t column = 0;
    std::size_t empty = 0;
    std::size_t names = 0;
    std::string stray;
    After after = After::cell;
    for (; after == After::cell && column < width; ++column) {
      if (scans_ && uses[column] <= Use::number)
        column = scan_plain_cells(scanner, uses, values, column, marks);
      if (scans_ && uses[column] <= Use::label) {
        unsigned mark = 0;
        const char* end =
            scan_number(scanner.past_padding(scanner.at), decimal_, values[column], mark);
        after = end != nullptr ? scanner.leave(end) : After::junk;
        if (after != After::junk) {
          marks |= mark;
          if (mark != 0 && uses[column] == Use::label)
            note_spelling(values[column], end, cells.label_spellings);
          continue;
        }
      }
      std::string_view cell;
      after = scanner.take(cell);
      if (after == After::junk) return {false, broken_quote};
      empty += cell.empty() ? 1 : 0;
      names += names == column && column < header_.size() && cell == header_[column] ? 1 : 0;
      const double value = values[column] =
          value_of(cell, scanner.was_quoted, uses[column], cells.words, marks);
      if (uses[column] == Use::label && !std::isnan(value))
        note_spelling(value, cell.data() + cell.size(), cells.label_spellings);
      if (uses[column] == Use::number && Words::is_word(value) && !accepts(column, cell))
        stray = quoted_text(cell) + " does not fit its column";
    }
    const bool is_blank = empty == width && !(keeps_empty_rows_ && (width > 1 || *start == '"'));
    if (after == After::row && column == width && !is_blank && (names < width || width == 1))
      return {stray.empty(), stray};
    scanner.at = start;
    scanner.line = line;
    const Row row = classify_odd_row(scanner, names == width);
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

  // In quotes, NA is a text, as R and pandas write the two.
  double value_of(std::string_view cell, bool is_quoted, Use use, Words& words,
                  unsigned& marks) const {
    if (use == Use::none || notation_.is_given_mark(cell)) return missing;
    if (may_know_marks_ && use == Use::text && !cell.empty()) return words.cell(cell);
    if (is_usual_missing_mark(cell))
      return is_quoted && !cell.empty() && !layout.quotes_all && !is_first_revision_
                 ? words.cell(cell)
                 : missing;
    // Most words start with a letter, and of numbers only infinity does.
    const char first = static_cast<char>(cell[0] | 0x20);
    if (use <= Use::label && (first < 'a' || first > 'z' || first == 'i')) {
      unsigned mark = 0;
      const auto number = notation_.number(cell, mark);
      // Between commas, the rest of its column is needed to tell what "1,234" is.
      const bool is_open = mark == 1U << doubtful_comma && separator_ == ',' &&
                           notation_.decimal() == 0 && !is_first_revision_;
      if (number && !is_open) {
        marks |= mark;
        return *number;
      }
    }
    return words.cell(cell);
  }

  // A blank row, a comment, a row with separators to spare at its end, or a broken one.
  Row classify_odd_row(CellScanner& scanner, bool is_header) const {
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
  bool skips_, keeps_empty_rows_, is_first_revision_, may_know_marks_;
  std::vector<std::string> header_;
  std::array<char, 2> decimal_{};
  bool scans_ = true;
  bool drops_hash_rows_ = false;  // as the first revision did
  bool has_hash_numbers_ = false;
  bool is_arff_ = false;
};

}  // namespace

std::unique_ptr<Source> open_delimited(Bytes bytes, const Reading& reading, const Schema* known) {
  return std::make_unique<Delimited>(std::move(bytes), reading, known);
}

}  // namespace tessera::datasets
