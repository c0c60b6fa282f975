// Finds the character between a table's cells.
#include "core/blanks.hpp"
#include "core/text.hpp"
#include "datasets/formats/first_rows.hpp"

namespace tessera::datasets {
namespace {

// Whether the only spaces in these rows are those within the timestamps of a single column.
bool are_timestamps(const std::vector<Row>& rows) {
  return std::ranges::all_of(rows, [](const Row& row) {
    const std::string line = join(row.cells, " ");
    return row.cells.size() < 2 || (line.find(':') != std::string::npos && read_moment(line));
  });
}

}  // namespace

// Among the separators that give most rows one width, it picks the one with most bytes in numbers.
char find_separator(const TableStart& start, const Reading& reading, const Schema* known) {
  const bool has_text =
      !reading.text.empty() ||
      (known != nullptr && std::ranges::any_of(known->features, &Column::is_free_text));
  // Below the name of a model's one text, a line's commas are the text's own.
  if (has_text && known != nullptr && known->features.size() == 1 &&
      trimmed(start.text.substr(0, start.text.find(start.line_end))) == known->features[0].name)
    return '\t';
  char best = ',';
  double best_score = 0, best_share = 0;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    const std::vector<Row> rows = first_rows(start, separator, 100);
    const auto [width, share] = usual_width(rows);
    if (width < 2 || (separator == ' ' && best_share == 1 && share < 1)) continue;
    if (separator == ' ' && (has_text || are_timestamps(rows))) continue;
    double numeric = 0;
    double all = 1;
    for (const Row& row : rows) {
      for (const std::string& cell : row.cells) {
        const auto size = static_cast<double>(cell.size() + 1);
        all += size;
        if (row.cells.size() != width) continue;
        numeric += start.notation.is_missing(cell) || number_in(cell, start.notation) ? size
                   : is_ordered(cell, start.notation)                                 ? 0.8 * size
                                                                                      : 0;
      }
    }
    // Below a single name, words without a number among them are one column of phrases.
    if (separator == ' ' && numeric == 0 && rows[0].cells.size() == 1 &&
        !rows[0].cells[0].starts_with('#'))
      continue;
    // Spaces also stand within cells, so they win only by a clear margin.
    const double score = share + numeric / all - (separator == ' ' ? 0.1 : 0);
    if (score > best_score + 0.02) {
      best = separator;
      best_score = score;
      best_share = share;
    }
  }
  return best;
}

}  // namespace tessera::datasets
