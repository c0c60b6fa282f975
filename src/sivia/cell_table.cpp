#include "sivia/cell_table.hpp"

namespace tessera::sivia {

void append_cells(store::Writer& file, const std::string& table, std::span<std::uint64_t> cells,
                  int bits, int threads) {
  const int shift = kernels::cell_bits - bits;
#pragma omp parallel for simd num_threads(threads) if (parallel : cells.size() > 100000)
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i] >>= shift;
  file.append(table, cells);
}

kernels::Cells read_cells(const store::Reader& file, const std::string& table, std::uint64_t first,
                          std::uint64_t count, int bits) {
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
