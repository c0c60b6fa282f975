// Decision trees as flat arrays, to predict with and to export.
#pragma once

#include "datasets/schema.hpp"
#include "kernels/tree/walk_rule.hpp"

namespace tessera {

// An output is its base, plus the sum of its leaves' values over the divisor.
struct PortableTrees {
  datasets::Schema schema;
  std::vector<std::string> classes;
  std::vector<double> bases;
  double divisor = 1;
  bool has_softmax = false;
  int values_each = 1;  // in a leaf

  std::vector<kernels::tree::Root> roots = {};
  std::vector<kernels::tree::Fork> forks = {};
  std::vector<double> listed = {}, values = {};
};

}  // namespace tessera
