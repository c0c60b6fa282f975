// Some consecutive rows of a table, as numbers.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace tessera::datasets {

inline constexpr double missing = std::numeric_limits<double>::quiet_NaN();

// Numbers, row by row, in the narrowest of these types that holds them.
using FirstCell = std::variant<const double*, const float*, const std::uint8_t*>;

// A cell as its file has it, without the quotes of a CSV file.
struct KeptCell {
  // A mark, such as NA outside quotes, stands for a missing value. A null has no text at all.
  enum Kind : std::uint8_t { plain, mark, null };

  std::string text;
  Kind kind = plain;
};

// A cell of a text column holds the number of its category, and a missing cell holds NaN.
struct Batch {
  std::uint64_t first_row = 0;
  std::size_t rows = 0;
  std::size_t width = 0;
  std::vector<double> values = {};  // row by row

  // Only sparse rows have these. Row r has the values from starts[r] to starts[r + 1], in those
  // columns, and zero in all others.
  std::vector<std::size_t> starts = {};
  std::vector<std::uint32_t> columns = {};

  std::vector<double> labels = {};         // empty if the table has none
  std::vector<std::uint64_t> places = {};  // for Table::where

  std::vector<double> weights = {};        // only with Reading::weights
  std::optional<FirstCell> borrowed = {};  // in place of `values`, only for a reader that asks
  std::vector<std::shared_ptr<const void>> owners = {};  // of those, unless a program is
  bool is_on_gpu = false;               // so that the host cannot read what is borrowed
  std::vector<KeptCell> kept = {};      // only with Reading::keep, row by row
  std::vector<std::string> texts = {};  // of the features that are free text, row by row

  [[nodiscard]] bool is_sparse() const { return !starts.empty(); }

  // Such a row is neither learnt from nor scored on.
  [[nodiscard]] bool is_weightless(std::size_t row) const {
    return !weights.empty() && weights[row] == 0;
  }

  // Calls `use` with a pointer to the cells of dense rows.
  template <class Use>
  auto with_cells(const Use& use) const {
    if (!borrowed) return use(values.data());
    const auto* floats = std::get_if<const float*>(&*borrowed);
    const auto* bytes = std::get_if<const std::uint8_t*>(&*borrowed);
    return floats != nullptr  ? use(*floats)
           : bytes != nullptr ? use(*bytes)
                              : use(*std::get_if<const double*>(&*borrowed));
  }

  [[nodiscard]] double cell(std::size_t row, std::size_t column) const {
    if (!is_sparse())
      return with_cells([&](const auto* cells) -> double { return cells[row * width + column]; });
    for (std::size_t at = starts[row]; at < starts[row + 1]; ++at) {
      if (columns[at] == column) return values[at];
    }
    return 0;
  }

  // Returns all cells of a row that is not borrowed. A sparse one is spread out in `room`.
  const double* dense_row(std::size_t row, std::vector<double>& room) const {
    if (!is_sparse()) return values.data() + row * width;
    room.assign(width, 0);
    for (std::size_t at = starts[row]; at < starts[row + 1]; ++at) room[columns[at]] = values[at];
    return room.data();
  }

  // Calls `take(column, value)` for each cell of a row that is held.
  template <class Take>
  void visit(std::size_t row, const Take& take) const {
    if (is_sparse()) {
      for (std::size_t at = starts[row]; at < starts[row + 1]; ++at) take(columns[at], values[at]);
    } else {
      with_cells([&](const auto* cells) {
        for (std::size_t column = 0, end = width; column < end; ++column)
          take(column, static_cast<double>(cells[row * end + column]));
      });
    }
  }
};

}  // namespace tessera::datasets
