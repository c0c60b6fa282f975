// A linear map on a device, which is either sparse or made of dense tiles.
#pragma once

#include <vector>

#include "kernels/linalg/product.hpp"

namespace tessera::kernels::graph {

// Where a map's numbers stand, on the host. With `tile_rows` of 0 it has compressed sparse rows.
// Otherwise `starts` and `targets` are those of a Tiling, and its groups cover all rows.
struct Pattern {
  int rows = 0;
  std::vector<int> starts, sources, targets;
  std::vector<Tile> tiles;
  int tile_rows = 0, tile_columns = 0, row_step = 1, column_step = 1;
};

class DeviceMatrix {
 public:
  DeviceMatrix() = default;
  // Each of the `versions` has a number for each place of the pattern.
  DeviceMatrix(const Device& device, const Pattern& pattern,
               const std::vector<std::vector<double>>& versions);

  void multiply(const Device& device, int version, Strided<const double> b, Strided<double> c,
                int columns, bool accumulates) const;
  // This takes the first version, rounded to single precision.
  void multiply(const Device& device, Strided<const float> b, Strided<float> c, int columns,
                bool accumulates) const;

  // These three give a sparse map's arrays.
  [[nodiscard]] const int* starts() const { return starts_.data(); }
  [[nodiscard]] const int* sources() const { return sources_.data(); }
  [[nodiscard]] const double* values(int version) const { return versions_[version].data(); }

 private:
  template <class T>
  void apply(const Device& device, const T* a, Strided<const T> b, Strided<T> c, int columns,
             bool accumulates) const;
  int rows_ = 0, tile_rows_ = 0, tile_columns_ = 0;
  Buffer<int> starts_, sources_, targets_;
  Buffer<Tile> tiles_;
  Tiling tiling_;
  std::vector<Buffer<double>> versions_;
  Buffer<float> singles_;
};

}  // namespace tessera::kernels::graph
