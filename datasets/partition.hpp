// Which rows of a table are trained on and which are held out, by the seed alone.
#pragma once

#include <cmath>
#include <cstdint>

#include "core/random.hpp"

namespace tessera::datasets {

enum class Part : std::uint8_t { training, holdout, tuning };

class Partition {
 public:
  // `holdout` is a share of all rows, and `tuning` of those left.
  Partition(std::uint64_t seed, std::uint64_t rows, double holdout, double tuning)
      : order_({seed}, Purpose::partition, 0, rows),
        holdout_end_(share_of(rows, holdout)),
        tuning_end_(holdout_end_ + share_of(rows - holdout_end_, tuning)) {}

  static Partition all_for_training(std::uint64_t rows) { return {0, rows, 0, 0}; }

  Part operator()(std::uint64_t row) const {
    if (tuning_end_ == 0) return Part::training;
    const std::uint64_t place = order_(row);
    return place < holdout_end_  ? Part::holdout
           : place < tuning_end_ ? Part::tuning
                                 : Part::training;
  }

 private:
  static std::uint64_t share_of(std::uint64_t rows, double share) {
    return static_cast<std::uint64_t>(std::round(static_cast<double>(rows) * share));
  }

  Permutation order_;
  std::uint64_t holdout_end_, tuning_end_;
};

}  // namespace tessera::datasets
