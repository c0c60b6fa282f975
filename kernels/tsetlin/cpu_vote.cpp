// One thread's tile of rows, transposed into columns and voted on.
#include <initializer_list>

#include "kernels/tsetlin/cpu.hpp"

namespace tessera::kernels::tsetlin::TESSERA_ISA {
namespace {

#if defined(__AVX512F__)
constexpr int lanes = 16;
#elif defined(__AVX2__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif
using V [[gnu::vector_size(4 * lanes)]] = std::uint32_t;

void transpose_rows(const Tile& tile, V* columns) {
  const int words = tile.table.row_words;
  for (int word = 0; word < words; ++word) {
    V low[32] = {};
    V high[32] = {};
    for (int row = 0; row < tile.row_count; ++row) {
      const Word bits = tile.rows[static_cast<std::size_t>(row) * words + word];
      low[row / lanes][row % lanes] = static_cast<std::uint32_t>(bits);
      high[row / lanes][row % lanes] = static_cast<std::uint32_t>(bits >> 32U);
    }
    for (V(*part)[32] : {&low, &high}) {
      transpose(*part);
      for (const V& column : *part) *columns++ = column;
    }
  }
}

}  // namespace

void vote_on_tile(const Tile& tile) {
  V* columns = reinterpret_cast<V*>(tile.columns);
  transpose_rows(tile, columns);
  for (int number = tile.first_class; number < tile.end_class; ++number) {
    V votes[32] = {};
    const std::uint32_t* starts = tile.table.class_starts + number;
    const auto add = [&](int bit, V more) { votes[bit] += more; };
    if (tile.table.strength_bits == 8) {
      count_fuzzy_votes<1, 8>(columns, tile.table, starts[0], starts[1], 1, add);
    } else if (tile.table.strength_bits == 16) {
      count_fuzzy_votes<1, 16>(columns, tile.table, starts[0], starts[1], 1, add);
    } else if (tile.table.reaches != nullptr) {
      count_votes<1, true>(columns, tile.table, starts[0], starts[1], 1, add);
    } else {
      count_votes<1, false>(columns, tile.table, starts[0], starts[1], 1, add);
    }
    __builtin_memcpy(tile.votes + number * tile.class_stride, votes,
                     tile.row_count * sizeof(std::int32_t));
  }
}

}  // namespace tessera::kernels::tsetlin::TESSERA_ISA
