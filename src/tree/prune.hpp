// Cost-complexity pruning, from Breiman et al., "Classification and regression trees".
#pragma once

#include "tree/input.hpp"
#include "tree/tree.hpp"

namespace tessera::tree {

// Collective. Takes away the weakest link again and again, scores each of those trees on the
// partition's tuning rows, and keeps the smallest of the best.
void prune(Tree& tree, Cluster& cluster, const Input& input);

}  // namespace tessera::tree
