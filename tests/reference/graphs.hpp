// Seeded random ONNX graphs that are made of every operator, each with its value by MPFR.
#pragma once

#include <set>

#include "tests/reference/functions.hpp"

namespace tessera::reference {

struct RandomGraph {
  static constexpr int inputs = 3, outputs = 8;

  std::string bytes;
  std::set<std::string> operators;
  // The values after each operator. The last is empty where any value on the way is undefined, or
  // beyond even MPFR's range.
  std::function<std::vector<Point>(const Point&)> trace;
};

// Successive numbers take the operators in turn. Every third graph has huge, tiny and cancelling
// weights.
RandomGraph random_graph(int number);

}  // namespace tessera::reference
