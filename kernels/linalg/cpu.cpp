// The matrix product on one CPU thread. A few columns of B at a time are packed into a panel that
// stays in the first cache, without the rows that are zero there, as those of inactive ReLUs are.
#include "kernels/device/column_step.hpp"
#include "kernels/linalg/backend.hpp"

namespace tessera::kernels::TESSERA_ISA {
namespace {

// A block of C fills the vector registers, but for those that hold a row of the panel and a weight.
constexpr int block_rows = 6;
constexpr int max_vectors = sizeof(Vector<double>) == 64 ? 4 : 2;
constexpr int panel_depth = sizeof(Vector<double>) == 64 ? 128 : 256;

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
    const std::ptrdiff_t step = product.b.pitch * tiling.source_step;
    const int k = product.k;
    int depth = 0;
    for (int number = tiling.start(group); number < tiling.start(group + 1); ++number) {
      const Tile tile = tiling.tile(number);
      const T* row = product.b.row(tile.source) + column;
      const std::ptrdiff_t first = std::ptrdiff_t{tile.matrix} * product.m * k;
      for (int i = 0; i < k; ++i, row += step) {
        offsets_[depth] = first + i;
        depth += pack(row, rows_[depth]) ? 1 : 0;
        if (depth < panel_depth) continue;
        flush(depth);
        depth = 0;
      }
    }
    flush(depth);
  }

 private:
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
      weights[r] = product_.a + std::ptrdiff_t{first + r} * product_.k;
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

TESSERA_COLUMN_STEP(SparseProduct);
