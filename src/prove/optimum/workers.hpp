// Shares a rank's boxes among its threads or its GPU, and makes their children.
#pragma once

#include "mpi/context.hpp"
#include "prove/optimum/bounder.hpp"

namespace tessera::prove::optimum {

using verify::Boxes;
using verify::BoxWord;
using verify::Words;

// What has come of some boxes. Outcomes add up alike in any order. A box's word `miss` is its
// lower bound.
struct Outcome {
  void add(const Outcome& other);
  void offer(double own_value, std::uint64_t own_id, Numbers own_point);

  Words children;
  std::uint64_t hash = 0;
  double floor = HUGE_VAL;  // bounds the objective on all that has been dropped
  // This is the best point that seems feasible, with the id of its box.
  double value = HUGE_VAL;
  std::uint64_t id = 0;
  Numbers point;
};

// The members that take boxes work for well under a second on those at the end, and say how many
// that were.
class Workers {
 public:
  // It uses the device that the context has at each call. Throws InputError if memory is short.
  Workers(const Context& context, const Block& block);

  std::size_t bound(Boxes boxes, double cutoff, Outcome& outcome);
  std::size_t search_from(Boxes boxes, Outcome& outcome);
  Bounder& on_cpu(int thread = 0);

 private:
  void branch(Boxes boxes, const kernels::optimum::BoxBatch& batch, int first_column,
              Outcome& outcome) const;
  // Calls `work(thread, part, outcome)` for each part.
  template <class Work>
  void on_threads(Boxes boxes, std::size_t each, Outcome& outcome, const Work& work);

  const Context& context_;
  const Block& block_;
  std::vector<std::unique_ptr<Bounder>> cpu_;
  std::unique_ptr<Bounder> gpu_;
};

}  // namespace tessera::prove::optimum
