#include "datasets/formats/first_rows.hpp"

#include <utility>

#include "datasets/formats/amount.hpp"

namespace tessera::datasets {

std::vector<Row> first_rows(const TableStart& start, char separator, std::size_t most) {
  std::vector<Row> rows;
  CellScanner scanner(start.text, separator, start.line_end);
  scanner.is_arff = start.is_arff;
  for (std::size_t cells = 0;
       !scanner.done() && rows.size() < most && (cells < 50 * most || rows.size() < 20);) {
    Row row{static_cast<std::size_t>(scanner.at - start.text.data()), 0, scanner.line, 0, {}};
    if (!scanner.take_row(row.cells)) {
      row.cells = {std::string(start.text.data() + row.begin, scanner.at - 1)};
    }
    row.end = scanner.at - start.text.data();
    row.next_line = scanner.line;
    row.is_all_quoted = std::exchange(scanner.unquoted_cells, 0) == 0;
    if (start.is_arff && row.cells[0].starts_with('%')) continue;
    cells += row.cells.size();
    if (row.filled() > 0) rows.push_back(std::move(row));
  }
  return rows;
}

std::pair<std::size_t, double> usual_width(RowSpan rows) {
  const auto is_comment = [](const Row& row) { return row.cells[0].starts_with('#'); };
  const bool all_comments = std::ranges::all_of(rows, is_comment);
  std::map<std::size_t, std::size_t> counts;
  std::size_t width = 0;
  double all = 0;
  for (const Row& row : rows) {
    if (!all_comments && is_comment(row)) continue;
    ++all;
    ++counts[row.cells.size()];
    if (counts[row.cells.size()] >= counts[width]) width = row.cells.size();
  }
  return {width, static_cast<double>(counts[width]) / std::max(all, 1.0)};
}

std::optional<double> number_in(const std::string& cell, const Notation& notation) {
  unsigned marks = 0;
  return notation.is_missing(cell) ? std::nullopt : notation.number(cell, marks);
}

bool is_ordered(const std::string& cell, const Notation& notation) {
  return cell.find_first_of("0123456789") != std::string::npos &&
         (number_in(cell, notation) || read_amount(cell) || read_moment(bare_word(cell)));
}

}  // namespace tessera::datasets
