// A point that is proved to lie in a set.
#pragma once

#include <span>

#include "core/json.hpp"
#include "sivia/problem.hpp"

namespace tessera::sivia {

// The `point`, and for a network the bounds on its `outputs` there. It has the fewest decimals that
// are proved to lie in the middle half of the inner box. If the box is too small for that, it is a
// double beside it at which the condition is proved; if there is none, the result is null.
Json witness_in(const Problem& problem, std::span<const std::uint64_t> box);
// For a box with a proved share that cannot be halved into an inner one: some doubles across it are
// tried one by one.
Json witness_across(const Problem& problem, std::span<const std::uint64_t> box);

}  // namespace tessera::sivia
