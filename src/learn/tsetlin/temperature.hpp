// Temperature scaling, from Guo and others, "On Calibration of Modern Neural Networks": one number
// turns a machine's votes into probabilities, and leaves its predictions as they are.
#pragma once

#include "learn/tsetlin/data.hpp"

namespace tessera::tsetlin {

// The log loss of rows that a machine has not learnt, at each temperature on a fixed grid.
struct TemperatureLosses {
  static constexpr std::size_t max_rows = 4000;

  // `votes` has those of all classes, row by row, for every `stride`th row of the set. `all_rows`
  // counts the rows of all calls.
  void add(const Data& data, Set set, std::span<const double> votes, std::size_t stride,
           std::size_t all_rows);
  [[nodiscard]] double best(const Settings& settings) const;

  std::vector<double> sums;
};

}  // namespace tessera::tsetlin
