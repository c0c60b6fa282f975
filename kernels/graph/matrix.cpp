#include "kernels/graph/matrix.hpp"

namespace tessera::kernels::graph {

DeviceMatrix::DeviceMatrix(const Device& device, const Pattern& pattern,
                           const std::vector<std::vector<double>>& versions)
    : rows_(pattern.rows), tile_rows_(pattern.tile_rows), tile_columns_(pattern.tile_columns) {
  for (const std::vector<double>& values : versions) versions_.emplace_back(device, values);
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

void DeviceMatrix::multiply(const Device& device, int version, Strided<const double> b,
                            Strided<double> c, int columns, bool accumulates) const {
  if (tile_rows_ == 0)
    return for_each_column(device, rows_, columns,
                           SparseProduct{starts(), sources(), values(version), b, c, accumulates});
  kernels::multiply<double>(
      device, {values(version), b, c, tile_rows_, tile_columns_, columns, accumulates, tiling_});
}

}  // namespace tessera::kernels::graph
