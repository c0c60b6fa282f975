// The folds of a cross-validation. They depend on the rows and the seed alone.
#pragma once

#include <span>

#include "datasets/partition.hpp"

namespace tessera::datasets {

class Folds {
 public:
  enum class Kind : std::uint8_t { stratified, by_group, by_time };

  struct Plan {
    Kind kind = Kind::stratified;
    int count = 5;  // One fold is the last of five.
    std::uint64_t seed = 1;
    double holdout = 0;               // These rows, which a Partition chooses, are in no fold.
    bool needs_both_classes = false;  // If there are two, each fold must have both.
  };

  // `keys` has each row's group or time, if the plan needs one. A row whose label is NaN is in no
  // fold. Throws InputError if the rows cannot fill the folds.
  Folds(const Plan& plan, std::span<const double> labels, std::span<const double> keys);

  // The fold's own rows are its holdout. By time, only earlier rows are left for training. The
  // fold -1 trains on all rows.
  [[nodiscard]] FoldParts parts(int fold) const;

 private:
  using Rows = std::vector<std::uint64_t>;

  void stratify(Rows rows, std::span<const double> labels);
  void keep_groups_whole(Rows rows, std::span<const double> labels, std::span<const double> groups);
  void cut_in_order(Rows rows, std::span<const double> times);

  void require_both_classes(std::span<const double> labels) const;
  void line_up(const std::vector<std::span<const std::uint64_t>>& runs);

  Plan plan_;
  int block_count_;  // By time there is one more than there are folds, which only trains.
  std::vector<std::int16_t> blocks_;  // It is -1 for a row that is in none.
  // The groups in a random order, or the times from the latest back: their rows, and where each
  // ends.
  Rows lined_up_, ends_;
};

}  // namespace tessera::datasets
