// One thread's tile of rows, turned into columns and voted on.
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

void turn_rows(const Tile& tile, V* columns) {
  const int half = tile.ballots.half;
  for (int word = 0; word < half; ++word) {
    V low[32] = {};
    V high[32] = {};
    for (int row = 0; row < tile.row_count; ++row) {
      const Word bits = tile.rows[static_cast<std::size_t>(row) * half + word];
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
  turn_rows(tile, columns);
  for (int number = tile.first_class; number < tile.end_class; ++number) {
    V votes[32] = {};
    const std::uint32_t* starts = tile.ballots.class_starts + number;
    count_votes<1>(columns, tile.ballots, starts[0], starts[1], 1,
                   [&](int bit, V more) { votes[bit] += more; });
    __builtin_memcpy(tile.votes + number * tile.class_stride, votes,
                     tile.row_count * sizeof(std::int32_t));
  }
}

}  // namespace tessera::kernels::tsetlin::TESSERA_ISA
