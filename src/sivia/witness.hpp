// A point of the set, taken from an inner box.
#pragma once

#include <span>

#include "core/json.hpp"
#include "sivia/problem.hpp"

namespace tessera::sivia {

// The `point`, in the fewest decimals that are proved to lie in the middle half of the box, and for
// a network the bounds on its `outputs` there. Null if the box is too small to hold such a point.
Json witness_in(const Problem& problem, std::span<const std::uint64_t> box);

}  // namespace tessera::sivia
