// Streaming histograms depend on the order of the rows. So a table is cut into blocks by the number
// of its rows alone, and each rank takes some whole blocks that follow one another.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "mpi/cluster.hpp"

namespace tessera::tree {

class RowBlocks {
 public:
  // Each block costs a merge, so there are few, unless they would be too large to share out.
  RowBlocks(std::uint64_t rows, const Cluster& cluster)
      : count_(static_cast<int>(
            std::bit_floor(std::max(std::clamp<std::uint64_t>(rows >> 14U, 1, 64), rows >> 18U)))),
        size_(rows / count_ + 1),
        rows_(rows),
        ranks_(cluster.size()),
        first_(first_of(cluster.rank())),
        kept_(first_of(cluster.rank() + 1) - first_) {}

  [[nodiscard]] int count() const { return count_; }  // It is a power of two.
  [[nodiscard]] int first_of(int rank) const {
    return static_cast<int>((std::int64_t{count_} * rank + ranks_ - 1) / ranks_);
  }
  [[nodiscard]] std::uint64_t first_row_of(int rank) const {
    return std::min(first_of(rank) * size_, rows_);
  }

  // Counts one of this rank's rows as a training row.
  void keep(std::uint64_t row) { ++kept_[row / size_ - first_]; }
  // The training rows in each of this rank's blocks.
  [[nodiscard]] const std::vector<std::uint64_t>& kept() const { return kept_; }

 private:
  int count_;
  std::uint64_t size_, rows_;
  int ranks_, first_;
  std::vector<std::uint64_t> kept_;
};

}  // namespace tessera::tree
