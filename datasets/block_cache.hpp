// Blocks as the schema scan parsed them, kept within a budget, so that later passes need not parse
// again.
#pragma once

#include <map>
#include <mutex>
#include <variant>

#include "datasets/formats/cells.hpp"

namespace tessera::datasets {

class BlockCache {
 public:
  explicit BlockCache(std::size_t bytes) : budget_(bytes) {}

  // Keeps the block between those offsets if there is room. Threads may call it at once.
  void offer(std::uint64_t begin, std::uint64_t end, Cells cells);
  void clear();

  [[nodiscard]] bool has(std::uint64_t begin, std::uint64_t end) const {
    return blocks_.contains({begin, end});
  }
  [[nodiscard]] Cells copy(std::uint64_t begin, std::uint64_t end) const;

 private:
  // The narrowest that holds each value's bits.
  using Values = std::variant<std::vector<std::uint8_t>, std::vector<float>, std::vector<double>>;

  std::size_t budget_, used_ = 0;
  bool is_full_ = false;
  std::mutex mutex_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::pair<Cells, Values>> blocks_;
};

}  // namespace tessera::datasets
