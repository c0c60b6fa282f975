// Rows of bits as lists.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tessera {

// Each row lists, in order, the bits in which it differs from a row of zeros and of empty texts.
struct SparseRows {
  [[nodiscard]] std::span<const std::uint64_t> operator[](std::size_t row) const {
    return std::span(entries).subspan(starts[row], starts[row + 1] - starts[row]);
  }
  void append(std::span<const std::uint64_t> row) {
    entries.insert(entries.end(), row.begin(), row.end());
    starts.push_back(entries.size());
  }

  std::vector<std::uint64_t> entries;
  std::vector<std::uint64_t> starts{0};
};

}  // namespace tessera
