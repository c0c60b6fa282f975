// Some consecutive rows of a table, as numbers.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace tessera::datasets {

inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();

// A cell of a text column holds the number of its category, and a missing cell holds NaN.
struct Batch {
  std::uint64_t first_row = 0;
  std::size_t rows = 0;
  std::size_t width = 0;
  std::vector<double> values;  // row by row

  // Only sparse rows have these. Row r has the values from starts[r] to starts[r + 1], in those
  // columns, and zero in all others.
  std::vector<std::size_t> starts;
  std::vector<std::uint32_t> columns;

  std::vector<double> labels;         // empty if the table has none
  std::vector<std::uint64_t> places;  // for Table::where

  std::vector<double> weights = {};  // only with Reading::weights

  [[nodiscard]] bool is_sparse() const { return !starts.empty(); }

  [[nodiscard]] double cell(std::size_t row, std::size_t column) const {
    if (!is_sparse()) return values[row * width + column];
    for (std::size_t at = starts[row]; at < starts[row + 1]; ++at) {
      if (columns[at] == column) return values[at];
    }
    return 0;
  }

  // Calls `take(column, value)` for each cell of a row that is held.
  template <class Take>
  void visit(std::size_t row, const Take& take) const {
    if (is_sparse()) {
      for (std::size_t at = starts[row]; at < starts[row + 1]; ++at) take(columns[at], values[at]);
    } else {
      const double* cells = values.data() + row * width;
      for (std::size_t column = 0; column < width; ++column) take(column, cells[column]);
    }
  }
};

}  // namespace tessera::datasets
