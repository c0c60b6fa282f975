// The options of `train tree`.
#pragma once

#include <optional>

#include "core/options.hpp"
#include "kernels/tree/split_rule.hpp"

namespace tessera::tree {

namespace kernel = kernels::tree;
using kernel::Sum;

std::vector<Option> train_options();

struct Settings {
  // Throws InputError.
  explicit Settings(const Options& options);

  // Throws InputError if the one that was given is for the other task.
  [[nodiscard]] kernel::Criterion criterion_for(bool regression) const;

  std::string criterion;
  int max_depth;
  std::int64_t max_leaves;  // 0 for any number
  std::int64_t min_leaf;
  double min_gain;
  bool from_pipe = false;
  std::int64_t batch_rows;
  bool streaming;  // with sketches, and not fixed bins
  int bins = 0;
  bool scatters;
  double holdout, prune_share;
  std::uint64_t seed;
  std::string scratch;
};

}  // namespace tessera::tree
