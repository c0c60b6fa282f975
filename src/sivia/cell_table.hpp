// Boxes in files: a table with a row of codes for each, with only the bits that they can need.
#pragma once

#include <algorithm>
#include <bit>
#include <string>

#include "kernels/sivia/frontier.hpp"
#include "store/file.hpp"

namespace tessera::sivia {

inline int halvings_of(std::uint64_t code) {
  return kernels::cell_bits - 1 - std::countr_zero(code);
}

// Narrows `cells` in place.
inline void append_cells(store::Writer& file, const std::string& table, kernels::Cells& cells,
                         int bits) {
  for (std::uint64_t& code : cells) code >>= kernels::cell_bits - bits;
  file.append(table, cells);
}

inline kernels::Cells read_cells(const store::Reader& file, const std::string& table,
                                 std::uint64_t first, std::uint64_t count, int bits) {
  kernels::Cells cells = file.rows(table, first, count);
  for (std::uint64_t& code : cells) {
    if (bits < 1 || bits > kernels::cell_bits || code == 0 || code >> bits != 0) {
      throw InputError("the stored table '" + table + "' holds a code that is no box");
    }
    code <<= kernels::cell_bits - bits;
  }
  return cells;
}

}  // namespace tessera::sivia
