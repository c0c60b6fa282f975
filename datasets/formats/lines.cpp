// A text on each line, for a model whose only feature is free text. No character has a meaning of
// its own there, so each line gets one prediction.
#include "core/blanks.hpp"
#include "core/text.hpp"
#include "datasets/formats/source.hpp"

namespace tessera::datasets {
namespace {

constexpr std::string_view lines_format = "lines of text";

// A whole line in quotes is how a CSV file of one column has a text.
std::string text_of_line(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  if (line.size() < 2 || line.front() != '"' || line.back() != '"') return std::string(line);
  const std::string inside(line.substr(1, line.size() - 2));
  return replaced(inside, "\"\"", "").find('"') == std::string::npos
             ? replaced(inside, "\"\"", "\"")
             : std::string(line);
}

class TextLines final : public TextSource {
 public:
  TextLines(Bytes bytes, const Reading& reading, const Schema& known)
      : TextSource(std::move(bytes), reading) {
    layout.format = lines_format;
    layout.width = 1;
    if (known.named) layout.names = {known.features[0].name};
  }

  [[nodiscard]] Cells parse(Piece piece, const Uses& /*uses*/) const override {
    Cells cells;
    cells.width = 1;
    cells.lines = cells.rows =
        piece.end > piece.begin ? std::ranges::count(piece.bytes, line_end_) : 0;
    cells.values.assign(cells.rows, missing);
    for (std::size_t row = 0; row < cells.rows; ++row) cells.places.push_back(piece.begin + row);
    cells.fault = piece.cells.fault;
    return cells;
  }

  [[nodiscard]] std::vector<KeptCell> kept_cells(
      const Layout& /*whole*/, const Piece& piece, const Cells& cells,
      std::span<const KeptColumn> columns) const override {
    const std::vector<std::string> lines = split(piece.bytes, line_end_);
    std::vector<KeptCell> kept;
    for (std::size_t row = 0; row < cells.rows; ++row)
      kept.insert(kept.end(), columns.size(), {text_of_line(lines[row])});
    return kept;
  }
};

// Whether a file's first lines have a header that the model knows, or beside the text a column of
// labels, numbers or single words.
bool shows_columns(const std::vector<std::string>& lines, char separator, const Schema& known) {
  const auto cells_of = [&](const std::string& line) {
    std::vector<std::string> cells = split(line, separator);
    for (std::string& cell : cells) cell = text_of_line(trimmed(cell));
    return cells;
  };
  const auto is_name = [&](const std::string& cell) {
    return cell == known.features[0].name || std::ranges::count(known.ignored_names, cell) > 0;
  };
  const auto is_value = [&](const std::string& cell) {
    return parse_real(cell) || std::ranges::count(known.label_column().categories, cell) > 0;
  };
  const auto is_row = [&](const std::string& line) {
    const std::vector<std::string> cells = cells_of(line);
    return cells.size() > 1 && (separator == '\t' || is_value(cells[0]) || is_value(cells.back()));
  };
  return std::ranges::any_of(cells_of(lines[0]), is_name) ||
         2 * std::ranges::count_if(lines, is_row) > std::ssize(lines);
}

}  // namespace

// A first line of one word may be a header, which the reader of tables then asks about.
bool looks_like_lines(std::string_view start, const Reading& reading, const Schema* known) {
  if (reading.first_part) return reading.first_part->format == lines_format;
  if (known == nullptr || known->features.size() != 1 || !known->features[0].is_free_text ||
      !reading.keeps_empty_rows || reading.separator != 0 || reading.header == true ||
      !reading.format.empty() || reading.skip_lines > 0 ||
      !(reading.label.empty() || reading.label == "none"))
    return false;
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  std::vector<std::string> lines = split(replaced(std::string(start), "\r", "\n"), '\n');
  std::erase(lines, "");
  if (lines.empty() || (!reading.header && lines[0].find(' ') == std::string::npos &&
                        std::ranges::all_of(lines[0], [](char c) { return c > 0; })))
    return false;
  return std::ranges::none_of(std::string_view("\t;|,"), [&](char separator) {
    return shows_columns(lines, separator, *known);
  });
}

std::unique_ptr<Source> open_lines(Bytes bytes, const Reading& reading, const Schema& known) {
  return std::make_unique<TextLines>(std::move(bytes), reading, known);
}

}  // namespace tessera::datasets
