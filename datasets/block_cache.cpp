#include "datasets/block_cache.hpp"

#include <utility>

namespace tessera::datasets {
namespace {

constexpr std::size_t bytes_per_word = 128;  // of a short one, in a list and in a map

bool same_bits(double a, double b) {
  return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
}

bool is_byte(double value) {
  return value >= 0 && value <= 255 && same_bits(static_cast<int>(value), value);
}

bool is_float(double value) { return same_bits(static_cast<float>(value), value); }

template <class T>
std::size_t bytes_of(const std::vector<T>& values) {
  return values.capacity() * sizeof(T);
}

}  // namespace

void BlockCache::offer(std::uint64_t begin, std::uint64_t end, Cells cells) {
  if (const std::lock_guard lock(mutex_); is_full_ || budget_ == 0) return;
  const std::vector<double> wide = std::exchange(cells.values, {});
  Values values = std::ranges::all_of(wide, is_byte)
                      ? Values(std::in_place_index<0>, wide.begin(), wide.end())
                  : std::ranges::all_of(wide, is_float)
                      ? Values(std::in_place_index<1>, wide.begin(), wide.end())
                      : Values(wide);
  std::size_t bytes = sizeof cells + bytes_of(cells.starts) + bytes_of(cells.columns) +
                      bytes_of(cells.labels) + bytes_of(cells.places) +
                      std::visit([](const auto& own) { return bytes_of(own); }, values);
  for (std::uint32_t word = 0; word < cells.words.size(); ++word)
    bytes += bytes_per_word + 2 * cells.words[word].size();

  const std::lock_guard lock(mutex_);
  is_full_ = is_full_ || used_ + bytes > budget_;
  if (is_full_) return;
  used_ += bytes;
  blocks_.try_emplace({begin, end}, std::move(cells), std::move(values));
}

bool BlockCache::offer(const Key& key, std::shared_ptr<const void> unpacked, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (used_ + bytes > budget_) return false;
  used_ += unpacked_.insert({key, std::move(unpacked)}).second ? bytes : 0;
  return true;
}

void BlockCache::keep(const Key& key, const std::shared_ptr<const void>& unpacked,
                      std::size_t bytes) {
  if (!offer(key, unpacked, bytes)) window_[key] = unpacked;
}

void BlockCache::clear() {
  unpacked_.clear();
  window_.clear();
  pool_ = {};
  blocks_.clear();
  used_ = 0;
  is_full_ = false;
}

Cells BlockCache::copy(std::uint64_t begin, std::uint64_t end) const {
  const auto& kept = blocks_.at({begin, end});
  Cells cells = kept.first;
  std::visit([&](const auto& own) { cells.values.assign(own.begin(), own.end()); }, kept.second);
  return cells;
}

}  // namespace tessera::datasets
