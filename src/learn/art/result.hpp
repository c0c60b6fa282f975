// What `train art` and `train artmap` report: one network, or one for each vigilance.
#pragma once

#include "jobs/kind.hpp"
#include "learn/scores.hpp"

namespace tessera::art {

struct Result : TrainResult {
  void fields(Archive& a);
  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const;

  std::optional<double> vigilance;  // Only the result of one network has it.
  std::uint64_t epochs = 0, categories = 0, rows_read = 0;
  std::uint64_t runaway_row = 0;  // This row, counted from 1, would have passed --max-categories.
  bool is_stable = false;
  int inputs = 0;
  std::optional<double> purity;
  std::string file;
  std::vector<Result> sweep;
};

}  // namespace tessera::art
