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
void append_cells(store::Writer& file, const std::string& table, std::span<std::uint64_t> cells,
                  int bits, int threads = 1);
kernels::Cells read_cells(const store::Reader& file, const std::string& table, std::uint64_t first,
                          std::uint64_t count, int bits);

}  // namespace tessera::sivia
