// Seeded random formulas and networks, each with its value at a point by MPFR.
#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "tests/reference/exact.hpp"
#include "tests/support/network.hpp"

namespace tessera::reference {

using Point = std::vector<Exact>;
using Random = std::mt19937_64;

inline double uniform(Random& random, double lo, double hi) {
  return lo + (hi - lo) * static_cast<double>(random() >> 11U) * 0x1p-53;
}

struct Expression {
  std::string text;  // in the variables x0, x1, ...
  std::function<Exact(const Point&)> value;
};

Expression random_expression(Random& random, int variables, int depth);

// `widths` starts with the inputs. Weights are doubles that floats do not hold. A ReLU in the
// second layer of more than four leaks.
Network random_network(Random& random, const std::vector<int>& widths,
                       const std::vector<Activation>& activations);

Point evaluate(const Network& network, Point values, bool with_last_activation);

// The share of [-1, 1]^n where the sum of slope_i t_i is at most `height`.
Exact share_below(const std::vector<double>& slopes, const Exact& height);

}  // namespace tessera::reference
