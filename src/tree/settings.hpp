// The options of `train tree`, `train forest` and `train boost`.
#pragma once

#include <optional>

#include "core/options.hpp"
#include "kernels/tree/split_rule.hpp"

namespace tessera::tree {

namespace kernel = kernels::tree;
using kernel::Sum;

enum class Kind : std::uint8_t { tree, forest, boost };

std::vector<Option> train_options(Kind kind = Kind::tree);

struct Settings {
  // Throws InputError.
  explicit Settings(const Options& options, Kind own_kind = Kind::tree);

  // Throws InputError if the one that was given is for the other task.
  [[nodiscard]] kernel::Criterion criterion_for(bool regression) const;

  // How many columns each node of a forest, or each boosted tree, draws; 0 for all.
  [[nodiscard]] int picks_among(std::size_t columns, bool regression) const;

  Kind kind;
  std::string criterion, loss;
  std::string task;  // as given, or as those two imply
  int max_depth;
  std::int64_t max_leaves;  // 0 for any number
  std::int64_t min_leaf;
  double min_gain, category_penalty;
  bool chooses_size = false;  // by a trial tree, which is pruned on rows kept out
  bool from_pipe = false;
  std::int64_t batch_rows;
  bool streaming;  // with sketches, and not fixed bins
  int bins = 0;
  bool scatters;
  double holdout;
  double tuning_share = 0;  // kept out for pruning, or for validation
  std::uint64_t seed;
  std::string scratch;

  int rounds = 1;   // each of one tree, or of one for each class
  int at_once = 0;  // in a forest; 0 to choose
  double row_share = 1;
  bool is_first_revision = false;      // as in Options
  std::optional<double> column_share;  // 0 for the square root
  double learning_rate = 1, l2 = 0, min_hessian = 0;
  std::int64_t patience = 0;

 private:
  void read_ensemble(const Options& options);
};

}  // namespace tessera::tree
