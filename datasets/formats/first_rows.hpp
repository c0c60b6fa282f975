// The first rows of a delimited table, from which its separator and its header are judged.
#pragma once

#include <algorithm>
#include <span>

#include "datasets/formats/dialect.hpp"

namespace tessera::datasets {

struct Row {
  std::size_t begin, end;
  std::uint64_t line, next_line;
  std::vector<std::string> cells;
  bool is_all_quoted = false;

  [[nodiscard]] std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
  // Without the empty cells at its end.
  [[nodiscard]] std::size_t reach() const {
    std::size_t size = cells.size();
    while (size > 0 && cells[size - 1].empty()) --size;
    return size;
  }
};

using RowSpan = std::span<const Row>;

// Blank rows are left out. A line with a broken quote counts as one cell.
std::vector<Row> first_rows(const TableStart& start, char separator, std::size_t most);

// The commonest number of cells, and the share of the rows that have it. Comments do not count.
std::pair<std::size_t, double> usual_width(RowSpan rows);

std::optional<double> number_in(const std::string& cell, const Notation& notation);

}  // namespace tessera::datasets
