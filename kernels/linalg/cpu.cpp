// The matrix product on one CPU thread. A few columns of B at a time are packed into a panel that
// stays in the first cache, without the rows that are zero there, as those of inactive ReLUs are.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/device/column_step.hpp"
#include "kernels/linalg/backend.hpp"

namespace tessera::kernels::TESSERA_ISA {
namespace {

// A block of C fills the vector registers, but for those that hold a row of the panel and a weight.
constexpr int block_rows = 6;
constexpr int max_vectors = sizeof(Vector<double>) == 64 ? 4 : 2;
constexpr int panel_depth = sizeof(Vector<double>) == 64 ? 128 : 256;

template <int From, class V, int... Places>
TESSERA_RULE V interleaved(V a, V b, std::integer_sequence<int, Places...> /*places*/) {
  return __builtin_shufflevector(a, b, (From + Places / 2 + Places % 2 * Lanes<V>::count)...);
}

template <class T, int Vectors>
class Panel {
  using V = Vector<T>;
  static constexpr int lanes = Lanes<V>::count;

 public:
  TESSERA_RULE Panel(const Product<T>& product, int group, int column)
      : product_(product),
        c_{product.c.row(product.tiling.target(group)) + column,
           product.c.pitch * product.tiling.target_step},
        continues_(product.accumulates) {
    const Tiling& tiling = product.tiling;
    int depth = 0;
    for (int number = tiling.start(group); number < tiling.start(group + 1); ++number) {
      const Tile tile = tiling.tile(number);
      depth = product.b_transposed ? add_transposed(tile, column, depth) : add(tile, column, depth);
    }
    if (depth > 0 || !continues_) flush(depth);
  }

 private:
  // These put a tile's rows after the first `depth` of the panel, and return its new depth.
  TESSERA_RULE int add(Tile tile, int column, int depth) {
    const std::ptrdiff_t step = product_.b.pitch * product_.tiling.source_step;
    const auto [k, steps] = std::pair(product_.k, product_.a_steps);
    const T* row = product_.b.row(tile.source) + column;
    std::ptrdiff_t offset = tile.matrix * steps.matrix;
    for (int i = 0; i < k; ++i, row += step, offset += steps.column) {
      offsets_[depth] = offset;
      depth += pack(row, rows_[depth]) ? 1 : 0;
      if (depth == panel_depth) flush(std::exchange(depth, 0));
    }
    return depth;
  }

  int add_transposed(Tile tile, int column, int depth) {
    const Strided<const T> b{product_.b.row(column) + tile.source, product_.b.pitch};
    for (int i = 0; i < product_.k; i += lanes) {
      const int count = std::min(lanes, product_.k - i);
      if (depth + count > panel_depth) flush(std::exchange(depth, 0));
      for (int v = 0; v < Vectors; ++v) {
        V square[lanes];
        load_transposed({b.row(v * lanes) + i, b.pitch}, count, square);
        for (int at = 0; at < count; ++at) rows_[depth + at][v] = square[at];
      }
      for (int at = 0; at < count; ++at)
        offsets_[depth++] =
            tile.matrix * product_.a_steps.matrix + (i + at) * product_.a_steps.column;
    }
    return depth;
  }

  // Interleaving the two halves of a square's rows transposes it in log2(lanes) rounds.
  static TESSERA_RULE void load_transposed(Strided<const T> from, int count, V (&square)[lanes]) {
    TESSERA_UNROLL
    for (int row = 0; row < lanes; ++row) {
      V part{};
      if (count < lanes) std::memcpy(&part, from.row(row), count * sizeof(T));
      square[row] = count < lanes ? part : load<V>(from.row(row));
    }
    if constexpr (lanes > 1) {
      constexpr int rounds = std::countr_zero(unsigned{lanes});
      constexpr auto places = std::make_integer_sequence<int, lanes>{};
      TESSERA_UNROLL
      for (int round = 0; round < rounds; ++round) {
        V next[lanes];
        TESSERA_UNROLL
        for (int row = 0; row < lanes / 2; ++row) {
          next[2 * row] = interleaved<0>(square[row], square[row + lanes / 2], places);
          next[2 * row + 1] = interleaved<lanes / 2>(square[row], square[row + lanes / 2], places);
        }
        std::copy_n(next, lanes, square);
      }
    }
  }

  // Returns whether any of the numbers is not a zero.
  static TESSERA_RULE bool pack(const T* row, V (&to)[Vectors]) {
    Bits<V> seen{};
    TESSERA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      const V values = load<V>(row + v * lanes);
      to[v] = values;
      seen |= bits_of(values);
    }
    return any(seen & ~bits_of(splat<V>(-0.0)));
  }

  void flush(int depth) {
    int row = 0;
    for (; row + block_rows <= product_.m; row += block_rows) sum_block<block_rows>(row, depth);
    for (; row + 4 <= product_.m; row += 4) sum_block<4>(row, depth);
    for (; row + 2 <= product_.m; row += 2) sum_block<2>(row, depth);
    if (row < product_.m) sum_block<1>(row, depth);
    continues_ = true;
  }

  template <int Rows>
  TESSERA_RULE void sum_block(int first, int depth) const {
    const Strided<T> c{c_.row(first), c_.pitch};
    const T* weights[Rows];
    V sums[Rows][Vectors];
    TESSERA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      weights[r] = product_.a + (first + r) * product_.a_steps.row;
      TESSERA_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[r][v] = continues_ ? load<V>(c.row(r) + v * lanes) : V{};
    }
    for (int d = 0; d < depth; ++d) {
      const std::ptrdiff_t offset = offsets_[d];
      TESSERA_UNROLL
      for (int r = 0; r < Rows; ++r) {
        const V weight = weights[r][offset] - V{};
        TESSERA_UNROLL
        for (int v = 0; v < Vectors; ++v) sums[r][v] = fmadd(weight, rows_[d][v], sums[r][v]);
      }
    }
    TESSERA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      TESSERA_UNROLL
      for (int v = 0; v < Vectors; ++v) store(c.row(r) + v * lanes, sums[r][v] + V{});
    }
  }

  V rows_[panel_depth][Vectors];
  std::ptrdiff_t offsets_[panel_depth];  // of each row's weight within a row of A
  const Product<T>& product_;
  Strided<T> c_;
  bool continues_;
};

template <class T, int Vectors>
void multiply_from(const Product<T>& product, int group, int column) {
  constexpr int width = Vectors * Lanes<Vector<T>>::count;
  for (; column + width <= product.n; column += width)
    static_cast<void>(Panel<T, Vectors>(product, group, column));
  if constexpr (Vectors > 1) multiply_from<T, Vectors - 1>(product, group, column);
}

}  // namespace

template <class T>
void multiply(const Product<T>& product) {
  for (int group = 0; group < product.tiling.groups; ++group)
    multiply_from<T, max_vectors>(product, group, 0);
}

template void multiply(const Product<float>&);
template void multiply(const Product<double>&);

}  // namespace tessera::kernels::TESSERA_ISA

TESSERA_COLUMN_STEP(SparseProduct<float>);
TESSERA_COLUMN_STEP(SparseProduct<double>);
