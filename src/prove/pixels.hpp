// Where boxes lie on the cells of a picture, and a paving of a slice that is as fine as those.
#pragma once

#include <functional>
#include "core/figure.hpp"
#include "prove/problem.hpp"

namespace tessera::prove {

// A side's ends, in cells of the map.
Enclosed span_of(const Variable& variable, std::uint64_t code);

// The lines of the map's grid just outside a span, or just inside.
std::pair<int, int> grid_span(Enclosed span, bool inside);

// Paves the slice of a problem in which its domain has these values, and hands over each box, which
// has a side for each variable without one. It halves a box until it is decided or lies within one
// cell, unless the function is so costly that this would take more than a few seconds.
void pave_slice(
    const Problem& problem, const std::vector<std::optional<double>>& values, int threads,
    const std::function<void(std::span<const std::uint64_t>, kernels::BoxStatus)>& take);

}  // namespace tessera::prove
