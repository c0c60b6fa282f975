// Scores a machine whose classes lie on several ranks, some rows at a time. Each rank finds its
// own classes' best votes, and the ranks take the maximum, through NCCL on GPUs.
#pragma once

#include "kernels/tsetlin/voter.hpp"
#include "model/metrics.hpp"
#include "mpi/context.hpp"
#include "tsetlin/data.hpp"
#include "tsetlin/deal.hpp"

namespace tessera::tsetlin {

using DeviceSets = std::array<View<const kernel::Word>, set_count>;

// Making one and `step` are collective.
class Scorer {
 public:
  // `trainer` is null on a rank that owns no class.
  Scorer(Context& context, const Data& data, const DeviceSets& rows,
         const kernel::Trainer* trainer);

  void step();
  [[nodiscard]] bool done() const { return set_ == set_count; }
  [[nodiscard]] const auto& scores() const { return scores_; }

  // How far it has come, which is the same on all ranks.
  [[nodiscard]] Json standing() const;
  // As for store::undamaged.
  void restore(const Json& standing);
  [[nodiscard]] double share() const;

 private:
  Context& context_;
  const Data& data_;
  DeviceSets rows_;
  Deal deal_;
  kernel::Voter voter_;
  kernels::Buffer<std::int64_t> winners_;
  std::size_t set_ = 0, row_ = 0;
  std::unique_ptr<Metrics> metrics_;
  std::array<std::optional<double>, set_count> scores_;
};

}  // namespace tessera::tsetlin
