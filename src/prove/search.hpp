// One pass of branch and bound from some boxes, shared among the ranks by work stealing. It is over
// when the settled boxes have exactly their volume, so no rank need know what the others hold.
#pragma once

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
  // Calls no collective. Throws InputError if the memory is too little.
  Search(Context& context, const Problem& problem, const Settings& settings);

  // Follows a change of the settings or of the device. The next step then sets the bounds up again.
  // The tally must have been gathered.
  void replan();
  // Returns this rank's pending boxes, which are none, for the caller to add those that the pass
  // begins from.
  kernels::Cells& begin(kernels::Pass pass);
  // This rank's part of the whole domain, or of an earlier paving.
  [[nodiscard]] kernels::Cells roots() const;
  // Adds the pending boxes in a shard.
  void load(const store::Reader& shard);

  // Settles boxes for a moment, and returns the leaves if the pass keeps them.
  kernels::Leaves step();

  // What this rank has settled since `gather`. It has the same length on all ranks.
  [[nodiscard]] const Counts& own_leaves() const { return own_leaves_; }
  // Collective. What all ranks have settled since the last call; no message is then in flight.
  Tally gather();
  // Collective. The same once the pass is over. No box is then in flight, but an idle rank's
  // request may be, for the next pass to refuse or for `land`.
  Tally gather_at_end();
  void land() { keep(stealing_.land()); }
  // Collective, after `gather`. Checks that the pending boxes and the `settled` ones have `volume`.
  void check_pending(const Counts& settled, const Counts& volume);
  void save(store::Writer& shard);

  [[nodiscard]] double batch_size() const { return batch_size_; }
  [[nodiscard]] double operations() const { return operations_; }

 private:
  void plan();
  Tally gather_tally();
  void feed();
  kernels::Cells give_away();
  void keep(const kernels::Cells& boxes) {
    reserve_.insert(reserve_.end(), boxes.begin(), boxes.end());
  }
  void visit_pending(const std::function<void(kernels::Cells&)>& look);

  Context& context_;
  const Problem& problem_;
  const Settings& settings_;
  std::size_t variables_, width_;  // a pending box has a word more than its codes
  std::unique_ptr<kernels::Frontier> frontier_;
  double batch_size_ = 0, operations_ = 0;
  WorkStealing stealing_;
  kernels::Pass pass_{.depth = 0};
  std::vector<int> grid_sides_;  // on a grid, the side to halve at each depth until boxes fan out
  kernels::Cells reserve_;       // pending boxes that the frontier has not yet asked for
  Counts own_leaves_;
};

}  // namespace tessera::prove
