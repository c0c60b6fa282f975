// Where a column of numbers is cut into bins, and where a threshold lies between two of them.
#pragma once

#include "datasets/profile.hpp"

namespace tessera::tree {

// A value falls in the bin before an edge if it is at most `at`. `below` and `above` are the
// nearest values that were seen on either side.
struct Edge {
  double below, at, above;
};

// At most `count` edges, in order. With few enough values each has a bin. Otherwise seven eighths
// of the edges divide the rows evenly, and the others halve the widest bins, so that a few distant
// values do not share a bin with ordinary ones. `rows` are all that have a value.
std::vector<Edge> choose_edges(const datasets::ColumnProfile& column, std::uint64_t rows,
                               std::size_t count);

// A number from `below` to before `above` that is about midway, and short to write.
double midway(double below, double above);

// Whether a value above the threshold would be at or below it, if both were floats.
inline bool is_blurred(double threshold, double above) {
  return above > threshold && static_cast<float>(above) <= static_cast<float>(threshold);
}

}  // namespace tessera::tree
