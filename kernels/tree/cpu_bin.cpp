// A vector holds one feature of several rows, and all its lanes go down the feature's search tree
// together. Each level's edges are looked up by permuting registers, which is quicker than a
// gather.
#include <type_traits>

#include "kernels/tree/cpu.hpp"

namespace tessera::kernels::tree::TESSERA_ISA {
namespace {

#if defined(__AVX2__)
#if defined(__AVX512F__)
constexpr int bytes = 64;
#else
constexpr int bytes = 32;
#endif

constexpr int first_edge = 128, second_edge = 64;  // in a search tree

template <class T>
struct Lanes {
  static constexpr int count = bytes / sizeof(T);
  using Values [[gnu::vector_size(bytes), gnu::aligned(sizeof(T))]] = T;
  using Whole = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  using Places [[gnu::vector_size(bytes)]] = Whole;

  // Entry `places` modulo `Size` of a table, where `Size` is at least two vectors.
  template <int Size>
  static TESSERA_RULE Values look_up(const T* table, Places places) {
    if constexpr (Size > 2 * count) {
      return (places & (Size / 2)) != 0 ? look_up<Size / 2>(table + Size / 2, places)
                                        : look_up<Size / 2>(table, places);
    } else {
#if defined(__clang__)
      Values found{};
      for (int lane = 0; lane < count; ++lane) found[lane] = table[places[lane] % Size];
      return found;
#else
      return __builtin_shuffle(*reinterpret_cast<const Values*>(table),
                               *reinterpret_cast<const Values*>(table + count), places);
#endif
    }
  }

  template <int Level = 1>
  static TESSERA_RULE Places descend(const T* edges, Values values, Places places) {
    if constexpr (Level == 256) {
      return places - 256;
    } else {
      // The levels within the first two vectors are looked up there.
      constexpr bool near = Level < 2 * count;
      const Values found =
          look_up < near ? 2 * count : Level > (edges + (near ? 0 : Level), places);
      return descend<2 * Level>(edges, values, places + places - (values > found));
    }
  }

  // Several vectors for each feature, so that their chains of comparisons overlap.
  static constexpr int block = 4 * count;

  template <class Cell>
  static void bin_block(const Cell* values, std::size_t width, const T* edges, std::uint8_t* bins) {
    for (std::size_t feature = 0; feature < width; ++feature, edges += 256) {
      if (edges[second_edge] == static_cast<T>(__builtin_inf())) {  // as in a column of bits
        for (int row = 0; row < block; ++row) {
          const T value = values[row * width + feature];
          // NOLINTNEXTLINE(misc-redundant-expression): false for NaN
          bins[row * width + feature] = value == value
                                            ? static_cast<std::uint8_t>(value > edges[first_edge])
                                            : static_cast<std::uint8_t>(edges[0]);
        }
        continue;
      }
      Places found[4];
      TESSERA_UNROLL
      for (int part = 0; part < 4; ++part) {
        Values column{};
        TESSERA_UNROLL
        for (int lane = 0; lane < count; ++lane)
          column[lane] = values[(part * count + lane) * width + feature];
        // NOLINTNEXTLINE(misc-redundant-expression): false for NaN
        found[part] = column == column ? descend(edges, column, Places{} + 1)
                                       : Places{} + static_cast<Whole>(edges[0]);
      }
      Whole all[block];
      __builtin_memcpy(all, found, sizeof all);
      for (int row = 0; row < block; ++row)
        bins[row * width + feature] = static_cast<std::uint8_t>(all[row]);
    }
  }
};
#endif

}  // namespace

template <class Cell>
void bin_rows(const Cell* values, std::size_t rows, int width, const EdgeOf<Cell>* edges,
              std::uint8_t* bins) {
  using T = EdgeOf<Cell>;
  std::size_t row = 0;
#if defined(__AVX2__)
  for (; row + Lanes<T>::block <= rows; row += Lanes<T>::block)
    Lanes<T>::bin_block(values + row * width, width, edges, bins + row * width);
#endif
  for (int feature = 0; feature < width; ++feature) {
    for (std::size_t at = row * width + feature; at < rows * width; at += width)
      bins[at] =
          static_cast<std::uint8_t>(bin_of<T>(edges + std::size_t{256} * feature, values[at]));
  }
}

template void bin_rows(const std::uint8_t*, std::size_t, int, const float*, std::uint8_t*);
template void bin_rows(const float*, std::size_t, int, const float*, std::uint8_t*);
template void bin_rows(const double*, std::size_t, int, const double*, std::uint8_t*);

}  // namespace tessera::kernels::tree::TESSERA_ISA
