// Which rows of a table are trained on and which are set aside, by the seed alone.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/random.hpp"

namespace tessera::datasets {

// Tuning rows steer a search or pruning, and validation rows decide early stopping and thresholds.
enum class Part : std::uint8_t { training, holdout, tuning, validation, unused };

// One fold of a cross-validation.
struct Fold {
  std::vector<Part> parts;
  // With groups or times, training rows are set aside in this order, and not at random. Each has a
  // place from 0 to below 1, which it shares with the rows that must stay with it.
  std::vector<float> places = {};
  // The job's own held-out rows are unused. They come first in its order, so a fold needs another.
  bool has_own_order = false;
};
using FoldParts = std::shared_ptr<const Fold>;

class Partition {
 public:
  // Each is a fraction of the rows that those before it leave.
  struct Shares {
    double holdout = 0, validation = 0, tuning = 0;
  };

  // With a `fold`, the shares divide only its training rows.
  Partition(std::uint64_t seed, std::uint64_t rows, Shares shares, FoldParts fold = nullptr)
      : order_({seed}, Purpose::partition, fold && fold->has_own_order ? 2 : 0, rows),
        holdout_end_(share_of(rows, shares.holdout)),
        validation_end_(holdout_end_ + share_of(rows - holdout_end_, shares.validation)),
        tuning_end_(validation_end_ + share_of(rows - validation_end_, shares.tuning)),
        fold_(std::move(fold)) {}

  static Partition all_for_training(std::uint64_t rows) { return {0, rows, {}}; }

  [[nodiscard]] bool is_all_training() const { return !fold_ && tuning_end_ == 0; }

  Part operator()(std::uint64_t row) const {
    if (fold_ && fold_->parts[row] != Part::training) return fold_->parts[row];
    if (tuning_end_ == 0) return Part::training;
    const std::uint64_t place =
        fold_ && !fold_->places.empty()
            ? static_cast<std::uint64_t>(fold_->places[row] *
                                         static_cast<double>(fold_->places.size()))
            : order_(row);
    return place < holdout_end_      ? Part::holdout
           : place < validation_end_ ? Part::validation
           : place < tuning_end_     ? Part::tuning
                                     : Part::training;
  }

 private:
  static std::uint64_t share_of(std::uint64_t rows, double share) {
    return static_cast<std::uint64_t>(std::round(static_cast<double>(rows) * share));
  }

  Permutation order_;
  std::uint64_t holdout_end_, validation_end_, tuning_end_;
  FoldParts fold_;
};

}  // namespace tessera::datasets
