// Cost-complexity pruning, from Breiman et al., "Classification and regression trees".
#pragma once

#include "learn/tree/input.hpp"

namespace tessera::tree {

// Collective. Takes away the weakest link again and again, scores each of those trees on the
// partition's tuning rows, or else on the validation rows, and keeps the smallest of the best.
void prune(TrainedTrees& tree, Cluster& cluster, const Input& input);

// Collective. The same search on a trial tree, for the least gain per leaf that a branch of a tree
// from all rows should bring. Also sets the trial tree's `pruning`, and cuts it back to that.
double choose_leaf_cost(TrainedTrees& trial, Cluster& cluster, const Input& input);

// Takes away the branches that gain no more than that for each leaf that they add.
void prune_at(TrainedTrees& tree, double leaf_cost);

}  // namespace tessera::tree
