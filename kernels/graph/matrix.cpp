#include "kernels/graph/matrix.hpp"

#include <algorithm>
#include <cfloat>

namespace tessera::kernels::graph {

DeviceMatrix::DeviceMatrix(const Device& device, const Pattern& pattern,
                           const std::vector<std::vector<double>>& versions)
    : rows_(pattern.rows), tile_rows_(pattern.tile_rows), tile_columns_(pattern.tile_columns) {
  for (const std::vector<double>& values : versions) versions_.emplace_back(device, values);
  std::vector<float> singles(versions[0].size());
  std::ranges::transform(versions[0], singles.begin(), [](double value) {
    return static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
  });
  singles_ = {device, singles};
  if (tile_rows_ == 0) {
    starts_ = {device, pattern.starts};
    sources_ = {device, pattern.sources};
  } else if (pattern.tiles.size() > 1 || tile_rows_ < rows_ || pattern.column_step > 1 ||
             pattern.tiles[0].matrix > 0 || pattern.tiles[0].source > 0) {
    starts_ = {device, pattern.starts};
    targets_ = {device, pattern.targets};
    tiles_ = {device, pattern.tiles};
    tiling_ = {static_cast<int>(targets_.size()),
               starts_.data(),
               targets_.data(),
               tiles_.data(),
               pattern.row_step,
               pattern.column_step};
  }
}

template <class T>
void DeviceMatrix::apply(const Device& device, const T* a, Strided<const T> b, Strided<T> c,
                         int columns, bool accumulates) const {
  if (tile_rows_ == 0)
    return for_each_column(device, rows_, columns,
                           SparseProduct<T>{starts(), sources(), a, b, c, accumulates});
  kernels::multiply<T>(device, {a, b, c, tile_rows_, tile_columns_, columns, accumulates, tiling_});
}

void DeviceMatrix::multiply(const Device& device, int version, Strided<const double> b,
                            Strided<double> c, int columns, bool accumulates) const {
  apply(device, values(version), b, c, columns, accumulates);
}

void DeviceMatrix::multiply(const Device& device, Strided<const float> b, Strided<float> c,
                            int columns, bool accumulates) const {
  apply<float>(device, singles_.data(), b, c, columns, accumulates);
}

}  // namespace tessera::kernels::graph
