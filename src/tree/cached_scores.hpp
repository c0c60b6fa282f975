// An ensemble's cached predictions for its training rows, in a checkpoint. They go by the rows'
// numbers in the table, so that any ranks can take them up.
#pragma once

#include <filesystem>
#include <span>

#include "kernels/device/device.hpp"
#include "store/file.hpp"

namespace tessera::tree {

// The numbers of one rank's rows, which rise and are below 2^33. Kernels use only the low words.
struct RowNumbers {
  std::vector<std::uint32_t> low_words;
  std::size_t below_2_32 = 0;  // how many

  void add(std::uint64_t number) {
    low_words.push_back(static_cast<std::uint32_t>(number));
    if (number >> 32U == 0) ++below_2_32;
  }
  [[nodiscard]] std::size_t size() const { return low_words.size(); }
  [[nodiscard]] std::uint64_t operator[](std::size_t row) const {
    return low_words[row] + (row < below_2_32 ? 0 : std::uint64_t{1} << 32U);
  }
};

// `scores` has `width` values for each of the rows, on the device.
struct CachedScores {
  const kernels::Device& device;
  const RowNumbers& rows;
  View<double> scores;
  std::size_t width;

  void save(store::Writer& shard) const;
  // As for store::undamaged.
  void load(std::span<const std::filesystem::path> shards) const;
};

}  // namespace tessera::tree
