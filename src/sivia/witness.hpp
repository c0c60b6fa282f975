// What shows a set to be there: its largest inner boxes, and a point of one.
#pragma once

#include <span>

#include "core/json.hpp"
#include "sivia/problem.hpp"

namespace tessera::sivia {

// Roughly, on a model's own grid.
double share_of(const Domain& domain, std::span<const std::uint64_t> box);

// Makes `kept` the `most` largest of its own boxes and `more`, in an order that only they decide.
void keep_largest(const Domain& domain, std::size_t most, std::span<const std::uint64_t> more,
                  std::vector<std::uint64_t>& kept);

// The `most` largest, after joining those that make a larger box.
Json list_boxes(const Domain& domain, const std::vector<std::uint64_t>& codes, std::size_t most);

// The `point`, in the fewest decimals that are proved to lie in the middle half of the box, and for
// a network the bounds on its `outputs` there. Null if the box is too small to hold such a point.
Json witness_in(const Problem& problem, std::span<const std::uint64_t> box);

}  // namespace tessera::sivia
