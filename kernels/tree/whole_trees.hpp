// A GPU that holds all the rows grows whole trees by itself. The nodes and the rows' partition stay
// there, and the host reads only the splits at the end.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/tree/backend.hpp"
#include "kernels/tree/growth_rule.hpp"

namespace tessera::kernels::tree {

// The vectors lie on the host.
struct TreeLayout {
  Sums sums;
  std::vector<Feature> features, places;
  std::vector<Edge> edges;  // A feature's begin at its first bin.
  int picks;                // of the features for each node; 0 for all
  bool is_forest;
  int max_depth;
  double category_penalty;
  std::size_t histogram_bytes;  // the most that it may take for those
};

// The children of split number i are the nodes 2 i and 2 i + 1 after the roots. Which split gets
// which number differs from run to run.
struct MadeSplit {
  Split split;  // with the gain of its search
  int node;
};

// These lie on the host, but for the routes, and last until the next trees are grown.
struct MadeSplits {
  std::span<const MadeSplit> splits;
  std::span<const Sum> lefts;
  const Route* routes;
};

class WholeTrees {
 public:
  virtual ~WholeTrees() = default;

  // The rows must be dense, and at their roots. Each is left in its leaf, or in the node above it.
  virtual MadeSplits grow(const Rows& rows, const Growth& growth, std::span<const Sum> root_sums,
                          std::span<const std::uint32_t> root_keys) = 0;

  // The most nodes that a tree can have, and the device memory that each takes.
  static double most_nodes(double rows, Sum min_rows, int max_depth) {
    return std::min(2 * rows / static_cast<double>(min_rows) + 1,
                    std::ldexp(2, std::min(max_depth, 40)));
  }
  static double bytes_for_a_node(Sums sums) { return 176 + 12 * sums.width(); }
};

std::unique_ptr<WholeTrees> make_whole_trees(const Device& device, TreeLayout layout);

}  // namespace tessera::kernels::tree
