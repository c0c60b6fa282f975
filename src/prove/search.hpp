// One pass over the domain, shared among the ranks by work stealing. It is over when the settled
// boxes fill the domain exactly, so no rank need know what the others hold.
#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <span>

#include "kernels/sivia/frontier.hpp"
#include "mpi/context.hpp"
#include "mpi/stealing.hpp"
#include "prove/bounding.hpp"
#include "prove/parameters.hpp"
#include "prove/tally.hpp"
#include "store/file.hpp"

namespace tessera::prove {

class Search {
 public:
  Search(Context& context, const Problem& problem, const Settings& settings);

  // Follows a change of the settings, before a pass.
  void plan(const Problem& problem);
  // Collective. Goes on with the pass on the device that the context has now.
  void move(const Problem& problem);
  // Starts from the whole domain, or from an earlier paving.
  void begin(kernels::Pass pass);
  // Collective. Goes on from a tally and the shards of any number of ranks.
  void resume(kernels::Pass pass, Tally settled, const std::vector<std::filesystem::path>& shards);

  // Settles boxes for a moment, and returns the leaves if the pass keeps them.
  kernels::Leaves step();

  // This rank's part of `Counts`, to be summed over the ranks and given to `settled`.
  [[nodiscard]] const Counts& own_leaves() const { return own_leaves_; }
  [[nodiscard]] Counts settled(std::span<const std::uint64_t> sums) const;

  // Collective. The tally of all ranks; no message is in flight afterwards.
  const Tally& gather();
  // Collective. Also writes this rank's pending boxes.
  const Tally& save(store::Writer& shard);

 private:
  void prepare(kernels::Pass pass, Tally settled);
  void feed();
  kernels::Cells give_away();
  void keep(const kernels::Cells& boxes) {
    reserve_.insert(reserve_.end(), boxes.begin(), boxes.end());
  }
  void visit_pending(const std::function<void(kernels::Cells&)>& look);
  // Collective. Checks that no box is lost or doubled, and returns the bits that this rank's need.
  int check_pending();

  Context& context_;
  const Settings& settings_;
  std::size_t variables_, width_;  // a pending box has a word more than its codes
  std::unique_ptr<kernels::Frontier> frontier_;
  WorkStealing stealing_;
  kernels::Pass pass_;
  std::vector<int> grid_sides_;  // on a grid, the side to halve at each depth until boxes fan out
  std::deque<std::uint64_t> reserve_;  // pending boxes that the frontier has not yet asked for
  Tally gathered_;
  Counts own_leaves_;
};

}  // namespace tessera::prove
