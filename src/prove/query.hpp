// Questions to a stored paving: where points lie, how far the set extends, and the boxes' ends.
#pragma once

#include "prove/paving.hpp"
#include "prove/problem.hpp"

namespace tessera::prove {

enum class Place : std::uint8_t { inner, outer, undecided, outside };
inline constexpr std::array<const char*, 4> place_names{"inner", "outer", "undecided", "outside"};

// `points` has a row for each. A point is inner or outer only if it is proved to lie in such boxes,
// or else if the paving's `problem` is given, by the bounds at the point itself.
std::vector<Place> locate(const PavingReader& paving, const std::optional<Problem>& problem,
                          const std::vector<double>& points, int threads);

using Hull = std::vector<Enclosed>;

// The set's own hull holds `inner`, and lies within `outer`. Each is empty if it has no box,
// and the inner also if it holds no double.
struct Hulls {
  Hull inner, outer;
};

Hulls hulls_of(const PavingReader& paving);

// Hands over the boxes of one status with their sides in doubles, rounded inward if they are
// proved, and else outward. A proved box that is too narrow for that goes with the boundary ones.
void visit_in_doubles(const PavingReader& paving, kernels::BoxStatus status,
                      const std::function<void(std::span<const Enclosed>)>& take);

}  // namespace tessera::prove
