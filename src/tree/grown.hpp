// From a sapling, which knows bins and sums, to nodes in the user's values.
#pragma once

#include "tree/binning.hpp"
#include "tree/sapling.hpp"
#include "tree/tree.hpp"

namespace tessera::tree {

// One for each shoot, and whether it is split.
struct Grown {
  std::vector<Node> nodes;
  std::vector<bool> split;
};
Grown grown_from(const Sapling& sapling, const Binning& binning, const Scale& scale,
                 bool streaming);
// Sets `needs_double` where a threshold does.
void mark_blurred_columns(const std::vector<Node>& nodes, const Binning& binning,
                          datasets::Schema& schema);
// Of a lone tree.
std::vector<Node> nodes_of(const Sapling& sapling, const Binning& binning, const Scale& scale,
                           bool streaming);

}  // namespace tessera::tree
