// Seeks a good feasible point. It proves nothing, but the bound from above rests on what it finds.
#pragma once

#include "prove/optimum/bounder.hpp"

namespace tessera::prove::optimum {

// It starts from a point of the box that its id chooses, and works for a fraction of a second.
// Returns the best point that it takes to be feasible, or nothing.
Numbers search_locally(const Block& block, Bounder& bounder, verify::Box start);

}  // namespace tessera::prove::optimum
