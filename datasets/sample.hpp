// The rows that stand for a table where the spread of its numbers is wanted.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/random.hpp"
#include "datasets/batch.hpp"

namespace tessera::datasets {

class Sample {
 public:
  Sample(std::uint64_t rows, std::uint64_t cells);
  [[nodiscard]] bool has(std::uint64_t row) const {
    return Random{}(Purpose::sample, 0, row).v[0] < chance_;
  }

 private:
  std::uint64_t chance_;
};

// All the values of a column, as long as they are few enough to get a bin each. A sample would miss
// the rare ones.
class FewValues {
 public:
  static constexpr std::size_t most = 255;
  static constexpr std::size_t max_columns = 10000;  // for which it is worth its 8 KiB

  [[nodiscard]] bool is_crowded() const { return count_ > most; }

  void add(double value) {
    if (is_crowded() || std::isnan(value)) return;
    if (slots_.empty()) slots_.assign(size, missing);
    std::size_t at = std::bit_cast<std::uint64_t>(value + 0.0) * 0x9e3779b97f4a7c15 >> 54U;
    for (; slots_[at] != value; at = (at + 1) % size) {
      if (!std::isnan(slots_[at])) continue;
      slots_[at] = value + 0.0;
      if (++count_ > most) std::vector<double>().swap(slots_);
      return;
    }
  }

  void add(const FewValues& more) {
    if (more.is_crowded()) *this = more;
    if (is_crowded()) return;
    for (const double value : more.slots_) add(value);
  }

  // They come in no order, and a crowded column gives none.
  [[nodiscard]] std::vector<double> values() const {
    std::vector<double> found = slots_;
    std::erase_if(found, [](double value) { return std::isnan(value); });
    return found;
  }

 private:
  static constexpr std::size_t size = 1024;

  std::vector<double> slots_;
  std::size_t count_ = 0;
};

// How often each value stands in those lists, in order of value. None may be NaN or -0. There is
// room for `spare` more entries.
std::vector<std::pair<double, std::uint64_t>> count_values(
    const std::vector<std::vector<double>>& lists, std::size_t spare);

}  // namespace tessera::datasets
