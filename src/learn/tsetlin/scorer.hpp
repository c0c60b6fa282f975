// Scores a machine whose classes lie on several ranks, some rows at a time. Each rank finds its
// own classes' best votes, and the ranks take the maximum, through NCCL on GPUs.
#pragma once

#include "kernels/tsetlin/voter.hpp"
#include "learn/metrics.hpp"
#include "learn/tsetlin/data.hpp"
#include "learn/tsetlin/voting.hpp"

namespace tessera::tsetlin {

// Each class has one owner. Ranks beyond the number of classes own none, and each shares one
// class's rows with its owner when they are scored. A coalesced bank counts as one class here.
struct ClassPartition {
  int classes = 1;
  int ranks = 1;

  [[nodiscard]] kernels::tsetlin::ClassRange owned_by(int rank) const {
    if (ranks >= classes) return {rank, rank < classes ? 1 : 0};
    const auto edge = [&](std::int64_t at) { return static_cast<int>(classes * at / ranks); };
    return {edge(rank), edge(rank + 1) - edge(rank)};
  }
  [[nodiscard]] int owner_of(int number) const {
    return ranks >= classes ? number
                            : static_cast<int>((std::int64_t{ranks} * (number + 1) - 1) / classes);
  }
  [[nodiscard]] int max_owned() const { return (classes + ranks - 1) / ranks; }

  // A rank scores the `part`th of `parts` of the rows.
  [[nodiscard]] int part(int rank) const { return ranks > classes ? rank / classes : 0; }
  [[nodiscard]] int parts(int rank) const {
    return ranks > classes ? (ranks - 1 - rank % classes) / classes + 1 : 1;
  }
};

// Collective.
void broadcast_clauses(Context& context, kernel::Clauses& clauses, int owner);

using DeviceSets = std::array<View<const kernel::Word>, set_count>;

// Making one and `step` are collective.
class Scorer {
 public:
  // How far the scoring has come, which is the same on all ranks.
  struct State {
    void fields(Archive& a) { a("set", set)("row", row)("sums", sums)("scores", scores); }
    std::size_t set = 0, row = 0;
    Metrics::ScoreSums sums;
    std::array<std::optional<double>, set_names.size()> scores;
  };

  // `trainer` is null on a rank that owns no class.
  Scorer(Context& context, const Data& data, const DeviceSets& rows,
         const kernel::Trainer* trainer);

  void step();
  [[nodiscard]] bool done() const { return set_ == set_count; }
  [[nodiscard]] const auto& scores() const { return scores_; }

  [[nodiscard]] State state() const {
    return {set_, row_, row_ > 0 ? metrics_->sums : Metrics::ScoreSums{}, scores_};
  }
  // It must be called within store::undamaged.
  void restore(const State& state);
  [[nodiscard]] double share() const;

  // Takes a whole set at once, with all classes' votes. Every rank gets the result.
  Metrics measure(Set set, int positive);
  // Returns all classes' votes for every `stride`th row of a set, row by row, to every rank.
  std::vector<double> votes(Set set, std::size_t stride);

 private:
  View<const kernel::Word> bits_of(std::size_t set, std::size_t first, std::size_t count);
  // Collective. It takes at most `rows_at_once_`.
  BatchPredictions predict(std::size_t set, std::size_t first, std::size_t count);
  void add_to(Metrics& metrics, std::size_t set, std::size_t first, std::size_t count);
  void add_winners(std::size_t count);

  Context& context_;
  const Data& data_;
  DeviceSets rows_;
  ClassPartition partition_;
  Voting voting_;
  kernel::Voter voter_;
  std::size_t rows_at_once_;
  kernels::Buffer<kernel::Word> narrowed_;  // some sparse rows
  kernels::Buffer<std::int64_t> winners_;
  std::size_t set_ = 0, row_ = 0;
  std::unique_ptr<Metrics> metrics_;
  SetValues scores_{};
};

}  // namespace tessera::tsetlin
