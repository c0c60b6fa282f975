// Rows that a spreadsheet has added to a table, with the sums of the others.
#pragma once

#include "datasets/formats/cells.hpp"

namespace tessera::datasets {

class Table;
struct Readers;

// What the schema scan finds of such rows, at almost no cost.
struct TotalSigns {
  // The places of the first rows that have a word such as Total, in order.
  std::vector<std::uint64_t> named;
  // The place of the last row, and 1 if it outweighs the rest of its block in some column.
  std::array<std::uint64_t, 2> outweighing{};

  void add(const TotalSigns& more);
};

TotalSigns find_total_signs(const Cells& cells, std::uint64_t file_offset);

// Collective. Sums the columns if there are signs, and throws InputError if those rows are totals.
void refuse_totals(const Readers& readers, const Table& table, const TotalSigns& signs);

}  // namespace tessera::datasets
