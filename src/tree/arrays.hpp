// Trees from rows that lie in memory as floats.
#pragma once

#include "tree/grove.hpp"

namespace tessera::tree {

// On one rank. `values` has a row of numbers for each label, and a label is its class's number or
// the target. It gives the nodes that a file of those rows would. `seconds` gains each phase.
std::vector<Node> grow_from_arrays(Context& context, const Options& options,
                                   const datasets::Target& target, View<const float> values,
                                   View<const float> labels, Seconds& seconds);
Ensemble ensemble_from_arrays(Context& context, const Options& options, Kind kind,
                              const datasets::Target& target, View<const float> values,
                              View<const float> labels, Seconds& seconds);

}  // namespace tessera::tree
