// Blocks that have been parsed or unpacked, kept within a budget, so that later passes need not do
// that again.
#pragma once

#include <map>
#include <mutex>
#include <variant>

#include "core/buffer_pool.hpp"
#include "datasets/formats/cells.hpp"

namespace tessera::datasets {

class BlockCache {
 public:
  explicit BlockCache(std::size_t bytes) : budget_(bytes) {}

  // Keeps the block between those offsets if there is room. Threads may call it at once.
  void offer(std::uint64_t begin, std::uint64_t end, Cells cells);
  void clear();
  [[nodiscard]] const BufferPool& pool() const { return pool_; }

  [[nodiscard]] bool has(std::uint64_t begin, std::uint64_t end) const {
    return blocks_.contains({begin, end});
  }
  [[nodiscard]] Cells copy(std::uint64_t begin, std::uint64_t end) const;

  // What a typed source has unpacked goes by that source and two numbers of its choice.
  using Key = std::tuple<const void*, std::uint64_t, std::int64_t>;
  // Returns whether there was room for it. Threads may call it at once.
  bool offer(const Key& key, std::shared_ptr<const void> unpacked, std::size_t bytes);
  // What `keep` finds no room for stays until the next window begins.
  void begin_window() { window_.clear(); }
  void keep(const Key& key, const std::shared_ptr<const void>& unpacked, std::size_t bytes);
  template <class T>
  [[nodiscard]] std::shared_ptr<const T> find(const Key& key) const {
    for (const auto* kept : {&unpacked_, &window_}) {
      if (const auto found = kept->find(key); found != kept->end())
        return std::static_pointer_cast<const T>(found->second);
    }
    return nullptr;
  }

 private:
  // The narrowest that holds each value's bits.
  using Values = std::variant<std::vector<std::uint8_t>, std::vector<float>, std::vector<double>>;

  std::size_t budget_, used_ = 0;
  bool is_full_ = false;
  std::mutex mutex_;
  BufferPool pool_;
  std::map<Key, std::shared_ptr<const void>> unpacked_, window_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::pair<Cells, Values>> blocks_;
};

}  // namespace tessera::datasets
