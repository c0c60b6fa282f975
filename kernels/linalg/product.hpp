// The deterministic matrix product. Each element of the result is one chain of fused multiply-adds,
// rounded to nearest and taken in the order of k, so every device gives the same bits, whatever the
// other columns hold. A zero in the result is always +0, which lets a device add or skip terms that
// are zero.
#pragma once

#include <concepts>
#include <cstddef>

#include "kernels/device/columns.hpp"
#include "kernels/interval/lanes.hpp"

namespace tessera::kernels {

// Rows of a matrix, or of a range of its columns.
template <class T>
struct Strided {
  T* data = nullptr;
  std::ptrdiff_t pitch = 0;  // from one row to the next

  [[nodiscard]] TESSERA_RULE T* row(std::ptrdiff_t number) const { return data + number * pitch; }
  template <std::same_as<const T> Constant>
  TESSERA_RULE operator Strided<Constant>() const {
    return {data, pitch};
  }
};

struct Tile {
  int matrix;  // which of the product's matrices it applies
  int source;  // the first of the rows of B that it takes
};

// A convolution applies a few small matrices at many places. Each group of tiles sums into its own
// rows of C, in the order of its tiles. Without `tiles`, there is one, which takes all rows.
struct Tiling {
  int groups = 1;
  const int* starts = nullptr;   // each group's first tile, and then the number of tiles
  const int* targets = nullptr;  // each group's first row of C
  const Tile* tiles = nullptr;
  int target_step = 1, source_step = 1;  // between the rows of a tile

  [[nodiscard]] TESSERA_RULE int start(int group) const {
    return tiles == nullptr ? group : starts[group];
  }
  [[nodiscard]] TESSERA_RULE int target(int group) const {
    return tiles == nullptr ? 0 : targets[group];
  }
  [[nodiscard]] TESSERA_RULE Tile tile(int number) const {
    return tiles == nullptr ? Tile{0, 0} : tiles[number];
  }
};

// C = A B, or with `accumulates` C + A B. The rows of B and C must start at multiples of 16 bytes.
template <class T>
struct Product {
  struct Steps {
    std::ptrdiff_t row, column, matrix;
  };

  const T* a;  // Its matrices have m rows of k finite numbers.
  Strided<const T> b;
  Strided<T> c;
  int m, k;
  int n;  // The columns must fill a multiple of 64 bytes.
  bool accumulates = false;
  Tiling tiling = {};
  Steps a_steps = {k, 1, std::ptrdiff_t{m} * k};
  bool b_transposed = false;  // Then `b` holds the n columns of B as rows, and `source_step` is 1.
};

// The same for a matrix in compressed sparse rows. It is a step with an item for each row.
template <class T>
struct SparseProduct {
  using Number = T;

  const int* starts;
  const int* sources;
  const T* values;
  Strided<const T> b;
  Strided<T> c;
  bool accumulates;

  template <class V>
  TESSERA_RULE void run(int row, int column) const {
    V sum = accumulates ? load<V>(c.row(row) + column) : V{};
    for (int at = starts[row], end = starts[row + 1]; at < end; ++at)
      sum = fmadd(splat<V>(values[at]), load<V>(b.row(sources[at]) + column), sum);
    store(c.row(row) + column, sum + V{});
  }
};

// On a CPU this uses only the calling thread, and on a GPU it only queues the work.
template <class T>
void multiply(const Device& device, const Product<T>& product);

// Whether the device multiplies doubles on tensor cores. NVIDIA does not promise the order of their
// sums, so they are used only if they give a CPU's bits on a trial.
bool uses_tensor_cores(const Device& device);

}  // namespace tessera::kernels
