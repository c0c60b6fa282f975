// The derivative of a graph, as a graph.
#pragma once

#include <optional>

#include "ir/graph.hpp"

namespace tessera {

// Its outputs are the partial derivatives of the graph's outputs before the link, by one input. At
// a kink they lie between those on its two sides. It is nothing if the graph has a function that
// may jump, or whose derivative is not known here.
std::optional<Graph> derivative_of(const Graph& graph, int input);

}  // namespace tessera
