// What a training job says of its trees.
#pragma once

#include "jobs/kind.hpp"
#include "learn/tree/input.hpp"

namespace tessera::tree {

struct Result : TrainResult {
  void fields(Archive& a);
  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const {
    return {static_cast<double>(scores.rows[Set::training].value_or(0)), blocks};
  }

  // Collective. Adds the scores on held-out and test rows, and what else is known of the trees.
  void complete(Context& context, Input& input, const std::shared_ptr<const TrainedTrees>& model);

  std::optional<std::size_t> trees;  // A single tree has no such count.
  std::size_t nodes = 0;             // A single tree reports these while it grows.
  std::size_t leaves = 0, columns = 0, rounds = 0, kept_rounds = 0;
  std::size_t blocks = 0;  // of rows, with streaming histograms
  int depth = 0;
  bool is_weighted = false;
  std::uint64_t skipped_lines = 0;
  std::vector<PruningStep> pruning;
  std::optional<std::uint64_t> scratch_bytes;  // A model's file does not keep it.
};

// Collective. Gives the trees the threshold that --decision-threshold asks for, if it does.
void choose_decision(Context& context, Input& input, const std::shared_ptr<TrainedTrees>& model);

}  // namespace tessera::tree
