// A linear map between two nodes of a graph. It chooses its own form, so that it costs by its
// nonzeros, and a convolution keeps each weight once.
#pragma once

#include <memory>

#include "core/interrupt.hpp"
#include "ir/constants.hpp"

namespace tessera {

struct LinearMap {
  using Pointer = std::shared_ptr<const LinearMap>;

  struct Entry {
    int row, column;
    Enclosed value;
  };

  // One of the small dense matrices, placed with its first element at that row and column. Tiles
  // that share any row share all of them, and the same holds for their columns.
  struct Tile {
    int matrix, row, column;
  };

  struct Tiling {
    int rows = 0, columns = 0;          // of each tile
    int row_step = 1, column_step = 1;  // between a tile's rows in the whole, and its columns
    std::vector<Tile> tiles = {{0, 0, 0}};
  };

  // Where the small matrices lie in a tensor of weights.
  struct Weights {
    const Constants& values;
    std::size_t row_stride, column_stride;
    std::vector<std::size_t> origins = {0};
  };

  // Entries at the same place add up.
  static Pointer of_entries(int rows, int columns, std::vector<Entry> entries);
  static Pointer of_tiles(int rows, int columns, Tiling tiling, const Weights& weights);
  // Each row takes the column that its index names, or none if that is negative.
  static Pointer selection(const std::vector<int>& indices, int columns);
  static Pointer diagonal(const Constants& factors);

  [[nodiscard]] bool is_sparse() const { return tiling.rows == 0; }
  // Whether it applies its weights at several places.
  [[nodiscard]] bool is_repeated() const { return !is_sparse() && tiling.tiles.size() > 1; }
  [[nodiscard]] bool is_identity() const;
  // The multiplications that it takes to apply it.
  [[nodiscard]] std::size_t cost() const {
    return is_sparse() ? values.size() : tiling.tiles.size() * tiling.rows * tiling.columns;
  }
  [[nodiscard]] int longest_row() const;

  // Calls `visit(row, column, value)` for each entry that is not zero.
  template <class Visit>
  void each(const Visit& visit) const {
    for (int row = 0; is_sparse() && row < rows; ++row) {
      for (int at = starts[row]; at < starts[row + 1]; ++at) {
        check_interrupt_at(at);
        visit(row, sources[at], values[at]);
      }
    }
    std::size_t turn = 0;
    for (const Tile& tile : tiling.tiles) {
      std::size_t at = std::size_t{1} * tile.matrix * tiling.rows * tiling.columns;
      for (int i = 0; i < tiling.rows; ++i) {
        for (int j = 0; j < tiling.columns; ++j, ++at) {
          check_interrupt_at(turn++);
          if (const Enclosed value = values[at]; !is_point(value, 0))
            visit(tile.row + i * tiling.row_step, tile.column + j * tiling.column_step, value);
        }
      }
    }
  }
  [[nodiscard]] std::vector<Entry> entries() const;
  // Adds its product with `x` to `sums`, in interval arithmetic.
  void add_product(const Constants& x, Constants& sums) const;

  int rows = 0, columns = 0;
  Constants values;                  // by compressed sparse rows, or the small matrices row by row
  std::vector<int> starts, sources;  // of compressed sparse rows
  Tiling tiling = {.tiles = {}};
};

// The map that applies `inner` and then `outer`. Unless `outer` is the identity, `inner` must not
// be repeated.
LinearMap::Pointer compose(const LinearMap::Pointer& outer, const LinearMap::Pointer& inner);

}  // namespace tessera
