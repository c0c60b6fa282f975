// The columns that --increasing and --decreasing name.
#pragma once

#include "datasets/table.hpp"
#include "learn/tree/parameters.hpp"

namespace tessera::tree {

// Returns each feature's direction: 1, -1, or 0 if it is free. Throws InputError.
std::vector<int> directions_of(const Parameters& given, const datasets::Table& table,
                               const datasets::Target& target, std::vector<std::string>& notices);

}  // namespace tessera::tree
