// The rows that stand for a table where the spread of its numbers is wanted.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "core/random.hpp"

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

// How often each value stands in those lists, in order of value. None may be NaN or -0. There is
// room for `spare` more entries.
std::vector<std::pair<double, std::uint64_t>> count_values(
    const std::vector<std::vector<double>>& lists, std::size_t spare);

}  // namespace tessera::datasets
