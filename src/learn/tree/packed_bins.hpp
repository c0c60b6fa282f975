// A histogram's bins as they travel between ranks. Each of a bin's sums takes as many bits as its
// largest value among these bins needs, and an empty bin takes one bit.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kernels/tree/rule.hpp"

namespace tessera::tree {

// Each bin is `width` of the cells.
void append_packed_bins(std::span<const kernels::tree::Sum> cells, int width, std::string& to);
// Adds the bins that one such call appended to as many cells.
void add_packed_bins(std::string_view packed, int width, std::span<kernels::tree::Sum> cells);

}  // namespace tessera::tree
