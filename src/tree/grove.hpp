// Grows an ensemble, a few trees at a time. For each few, the rows' terms are drawn, the trees are
// grown, and their answers are added to the rows' scores.
#pragma once

#include "tree/grower.hpp"
#include "tree/ledgers.hpp"

namespace tessera::tree {

// Without trees. `sums` are all the rows'. Throws InputError if the loss does not fit the target.
Ensemble begin_ensemble(const Settings& settings, const datasets::Schema& schema,
                        const datasets::Target& target, const Scale& scale,
                        const std::vector<Sum>& sums);

// Collective. How many trees to grow at once. Throws InputError if a rank's rows do not fit.
int trees_at_once(Context& context, const Settings& settings, const datasets::Target& target,
                  std::uint64_t rows);
// The memory below which that throws.
double least_score_bytes(const Context& context, const Settings& settings,
                         const datasets::Target& target, std::uint64_t rows);

class Grove {
 public:
  // The ensemble may have trees already. `load` must then bring the scores of the first
  // `scored_trees`, whose nodes are never read; the others' answers are added first.
  Grove(Context& context, const Settings& settings, const Scale& scale, const Binning& binning,
        kernel::Backend& backend, RowStore& rows, const RowNumbers& numbers, int at_once,
        Ensemble& ensemble, int scored_trees, Seconds& seconds);

  // As a Grower's.
  [[nodiscard]] bool done() const { return pass_ == Pass::none; }
  [[nodiscard]] bool is_counting() const;
  void count_chunk();
  void settle();

  // The trees whose answers are in the scores, once the pass under way is over.
  [[nodiscard]] int scored_trees() const { return scored_.first_tree + scored_.trees; }
  // Of the trees that are growing, if any.
  [[nodiscard]] std::size_t searched_nodes() const {
    return is_planted_ ? sapling_.searched_nodes() : 0;
  }
  // Each rank saves its rows' scores, and the root also the trees that are growing.
  void save(store::Writer& shard);
  // As for store::undamaged.
  void load(std::span<const std::filesystem::path> shards);

  // On the training rows, in a forest out of bag; and on the validation rows.
  [[nodiscard]] const std::array<Standing, 2>& standings() const { return standings_; }
  // Those up to the best on the validation rows, with patience; or else all.
  [[nodiscard]] std::size_t rounds_to_keep() const;

 private:
  enum class Pass : std::uint8_t { score, draw, grow, none };

  [[nodiscard]] int rounds() const {
    return static_cast<int>(ensemble_.trees.size()) / ensemble_.trees_in_a_round();
  }
  void replay();
  void close_scoring();
  void plant();
  void harvest();
  const double* upload_values(std::vector<double> values);

  Context& context_;
  const Settings& settings_;
  const Binning& binning_;
  kernel::Backend& backend_;
  Ensemble& ensemble_;
  Seconds& seconds_;
  int at_once_;
  Ledgers ledgers_;
  Sapling sapling_;
  std::unique_ptr<Grower> grower_;

  Pass pass_ = Pass::score;
  std::size_t next_chunk_ = 0;
  bool is_planted_ = false;
  int growing_ = 0;
  Planted scored_;
  kernels::Buffer<kernel::Route> routes_;
  kernels::Buffer<double> values_;
  std::array<Standing, 2> standings_;
};

}  // namespace tessera::tree
