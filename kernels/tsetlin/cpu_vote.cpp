// One thread's tile of rows, transposed into columns and voted on.
#include <utility>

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

// Takes lanes from each in turn, starting at the `First`.
template <int First, int... Lane>
TESSERA_RULE V interleave(V a, V b, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * lanes)...);
}

// Afterwards lane j of block[i] is what lane i of block[j] was.
TESSERA_RULE void transpose_lanes(V (&block)[lanes]) {
  constexpr auto all = std::make_integer_sequence<int, lanes>();
  TESSERA_UNROLL
  for (int round = 0; round < __builtin_ctz(lanes); ++round) {
    V mixed[lanes];
    TESSERA_UNROLL
    for (int i = 0; i < lanes / 2; ++i) {
      mixed[2 * i] = interleave<0>(block[i], block[i + lanes / 2], all);
      mixed[2 * i + 1] = interleave<lanes / 2>(block[i], block[i + lanes / 2], all);
    }
    TESSERA_UNROLL
    for (int i = 0; i < lanes; ++i) block[i] = mixed[i];
  }
}

// A row is cut into 32-bit parts. First each part of `lanes` rows is gathered into a vector, and
// then the 32 vectors of a part are transposed bit by bit.
void transpose_rows(const Tile& tile, V* columns) {
  const std::size_t parts = std::size_t{2} * tile.table.row_words, end = parts * tile.row_count;
  const char* bytes = reinterpret_cast<const char*>(tile.rows);
  for (std::size_t first = 0; first < parts; first += lanes) {
    for (std::size_t bit = 0; bit < 32; ++bit) {
      V block[lanes];
      const std::size_t start = bit * lanes * parts + first;
      if (start + (lanes - 1) * parts + lanes <= end) {
        TESSERA_UNROLL
        for (int lane = 0; lane < lanes; ++lane)
          __builtin_memcpy(&block[lane], bytes + 4 * (start + lane * parts), sizeof(V));
      } else {
        for (std::size_t lane = 0, at = start; lane < lanes; ++lane, at += parts) {
          block[lane] = V{};
          if (at < end)
            __builtin_memcpy(&block[lane], bytes + 4 * at,
                             4 * (end - at < lanes ? end - at : lanes));
        }
      }
      transpose_lanes(block);
      TESSERA_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        if (first + lane < parts) columns[32 * (first + lane) + bit] = block[lane];
      }
    }
  }
  for (std::size_t part = 0; part < parts; ++part)
    transpose(*reinterpret_cast<V(*)[32]>(columns + 32 * part));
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
