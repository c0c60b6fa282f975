// Finds, for a batch of boxes, a linear lower bound for each constraint that may still hold there.
#pragma once

#include "bounds/crown.hpp"
#include "prove/verify/boxes.hpp"
#include "prove/verify/query.hpp"

namespace tessera::prove::verify {

// Calls `visit(place)` for each constraint that is not within a refuted clause.
template <class Visit>
void each_open_constraint(const std::vector<Clause>& clauses, std::uint64_t refuted,
                          const Visit& visit) {
  for (int place = 0; place < std::ssize(clauses);) {
    const bool is_refuted = place < 64 && (refuted >> place & 1U) != 0;
    if (!is_refuted && !clauses[place].is_gate()) visit(place);
    place = is_refuted ? clauses[place].end : place + 1;
  }
}

// It holds the memory for one thread, or for a GPU.
class Planes {
 public:
  explicit Planes(const Crown& crown) : crown_(crown) {}

  void find(const Query& query, Boxes boxes, const volatile int* halt);
  // The planes of a box's open constraints follow one another (kernels::graph::PlaneWord).
  [[nodiscard]] const double* of_box(std::size_t place) const {
    return planes_.data() + firsts_[place] * crown_.plane_words();
  }

 private:
  const Crown& crown_;
  kernels::Buffer<double> memory_, found_;
  kernels::Buffer<std::int64_t> objectives_;
  std::vector<double> sides_, planes_;
  std::vector<std::int64_t> owners_, targets_;
  std::vector<std::size_t> firsts_;
};

}  // namespace tessera::prove::verify
