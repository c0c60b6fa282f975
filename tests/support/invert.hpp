// Runs `invert` within the test's own process, on one rank.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>
#include "tests/support/flags.hpp"

namespace tessera::test {

struct Inversion {
  std::string digest, ending;
  double lower, upper, gap;
  bool reached;
  std::uint64_t inner, outer, boundary, evaluated;
  double inner_volume, boundary_volume;
  std::map<std::string, double> estimate;
  std::string verdict;
  std::vector<double> witness;
};

testing::AssertionResult holds(const Inversion& result, double volume, double gap);

// Uses the CPU unless the flags name a device. `problem` may be empty.
Inversion invert(const std::string& problem, const Flags& flags);

}  // namespace tessera::test
