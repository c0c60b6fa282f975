// The parameters of `train tree`, `train forest` and `train boost`, as given and as resolved.
#pragma once

#include "kernels/tree/backend.hpp"
#include "learn/parameters.hpp"
#include "learn/tree/trained.hpp"

namespace tessera::tree {

namespace kernel = kernels::tree;
using kernel::Sum;

enum class Kind : std::uint8_t { tree, forest, boost };

struct Bins {
  static Bins parse(const std::string& text);
  [[nodiscard]] std::string text() const {
    return count == 0 ? "streaming" : std::to_string(count);
  }
  int count = kernel::max_bins;  // It is 0 for streaming histograms.
};

struct ColumnShare {
  static ColumnShare parse(const std::string& text);
  [[nodiscard]] std::string text() const;
  double share = 1;  // It is 0 for the square root of their number.
};

struct Parameters : TrainParameters {
  explicit Parameters(Kind own = Kind::tree);

  void declare(Declarer& d);
  void check() const;
  [[nodiscard]] bool is_streaming() const { return bins ? bins->count == 0 : reads_pipe(); }
  [[nodiscard]] bool is_constrained() const { return !increasing.empty() || !decreasing.empty(); }

  Kind kind;
  std::optional<kernel::Criterion> criterion;
  std::optional<int> max_depth, centroids, at_once;
  std::optional<std::int64_t> max_leaves;
  std::int64_t min_leaf = 1;
  double min_gain = 0, category_penalty = 1.5;
  std::optional<Bins> bins;
  std::string scratch;
  bool prunes = false, scatters = true;
  std::optional<double> prune_share, row_share;
  int trees = 100;
  std::optional<ColumnShare> column_share;
  std::vector<std::string> increasing, decreasing;
  std::optional<Loss> loss;
  std::optional<double> quantile;
  double learning_rate = 0.1, l2 = 1, min_hessian = 0.001;

 private:
  void declare_ensemble(Declarer& d);
  void declare_growth(Declarer& d);
};

template <Kind Own>
struct ParametersOf : Parameters {
  ParametersOf() : Parameters(Own) {}
};

// What growing needs, with every default filled in.
struct Settings {
  explicit Settings(const Parameters& parameters);

  // Throws InputError if the criterion that was given is for the other task.
  [[nodiscard]] kernel::Criterion criterion_for(bool regression) const;
  // The number of columns that each node of a forest, or each boosted tree, samples; 0 for all.
  [[nodiscard]] int picks_among(std::size_t columns, bool regression) const;

  const Parameters& given;
  Kind kind = given.kind;
  bool is_first_revision = given.reading.is_first_revision;
  std::optional<datasets::Task> task = given.task;  // The criterion or the loss may imply it.
  bool streaming = given.is_streaming();
  int bins;
  int max_depth;
  std::int64_t max_leaves = given.max_leaves.value_or(0);  // It is 0 for any number.
  std::int64_t min_leaf = given.min_leaf;
  bool chooses_size;    // A trial tree is then pruned on rows that are set aside.
  double tuning_share;  // The fraction of the rows that is set aside for pruning.
  std::uint64_t seed = given.seed.value_or(1);
  int rounds = kind == Kind::tree ? 1 : given.trees;  // Each has one tree, or one for each class.
  double row_share = kind == Kind::tree ? 1 : given.row_share.value_or(0.8);
  double quantile = given.quantile.value_or(0.5);
  double l2 = kind == Kind::boost ? given.l2 : 0;
  double min_hessian = kind == Kind::boost ? given.min_hessian : 0;
};

}  // namespace tessera::tree
