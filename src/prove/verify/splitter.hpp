// Bounds subproblems that split neurons, on a rank's threads or its GPU, and decides what becomes
// of each. A row stands for both parts of a subproblem: it has the parent's record, and names the
// neuron to split. Its `origin` is its term, and its `miss` the parent's bound.
#pragma once

#include <deque>

#include "mpi/context.hpp"
#include "prove/verify/root.hpp"
#include "prove/verify/tree.hpp"

namespace tessera::prove::verify {

// The members that take rows or targets work for well under a second on those at the end, and say
// how many that were. They may throw Interrupted, or InputError if memory is short.
class Splitter {
 public:
  // It uses the device that the context has at each call.
  Splitter(const Context& context, const Query& query, const Root& root,
           std::shared_ptr<const DeviceGraph> graph);

  // Appends pairs of a target and the bits of its lower bound.
  std::size_t tighten(std::span<const std::uint64_t> targets, Words& bounds);
  std::size_t bound(Boxes rows, int iterations, std::vector<Outcome>& outcomes);
  // Appends, for each row, a box that is one point: the solution of its parent's relaxation.
  std::size_t solve(Boxes rows, int iterations, Words& points);

  // Puts rows that take the same steps together. `bound` and `solve` need theirs so, and any run
  // of them stays so.
  void group(Words& words) const;
  // The row of a term's root.
  void append_root(std::uint64_t term, Words& to) const;

 private:
  struct Engine {
    Engine(std::shared_ptr<const DeviceGraph> graph, int threads);

    DeviceLayers layers;
    std::deque<BetaCrown> crowns;  // one for each thread, or one for a GPU
  };

  // Calls `work(crown, thread, first, count, halt)` for parts of the last items, each of which has
  // at most `columns` columns in a batch like `shape`. Returns how many items those are.
  template <class Work>
  std::size_t share(std::size_t items, std::size_t columns, const BetaCrown::Batch& shape,
                    const Work& work);
  [[nodiscard]] BetaCrown::Batch batch_of(Boxes rows, int iterations, bool splits) const;
  void decide(Boxes rows, BetaCrown& crown, int iterations, const volatile int* halt,
              Outcome& outcome) const;

  const Context& context_;
  const Query& query_;
  const Root& root_;
  Engine cpu_;
  std::optional<Engine> gpu_;
};

}  // namespace tessera::prove::verify
