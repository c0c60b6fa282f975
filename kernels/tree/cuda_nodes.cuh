// The nodes of trees that grow on a GPU, and how each gets its turn.
//
// Growing goes in passes over the rows. A pass searches the nodes that the pass before has listed,
// and lists their children for the next. A large node gets a slot for its histogram, or is found
// from its sibling's; a small one is searched by its rows. A node that finds no slot left waits.
#pragma once

#include "kernels/tree/cuda_count.cuh"
#include "kernels/tree/whole_trees.hpp"

namespace tessera::kernels::tree {

struct GrowingNode {
  int parent, depth, root, draws;
  std::uint32_t key;
  ValueBounds bounds;
  double gain;  // in the user's units
};

// The high half of a tally counts nodes and the low half their rows, so that one atomic addition
// gives a node both its place in a list and its range of the sorted rows.
struct PassTallies {
  unsigned long long slots, small;
  int waiting;
};

struct GrowthTallies {
  PassTallies passes[3];  // for this pass, for the next, and one that is being cleared
  int splits;
};

struct PassLists {
  PassTallies* tallies;
  // Slot s is counted, and slot `capacity` + s may be its sibling. A negative node is not searched.
  int *slot_nodes, *starts;
  SiblingPair* siblings;
  Sum *totals, *penalties;
  ValueBounds* bounds;
  int *small_nodes, *small_starts, *waiting;
  int* cursors;  // of the slots, and then of the small nodes
};

struct GrowingTrees {
  Growth growth;
  int capacity;        // of counted slots
  int max_small_rows;  // 0 if all nodes have histograms
  int items, roots, features, picks;
  bool is_forest, subtracts, is_constrained;
  double category_penalty;  // 0 without categories
  const Feature* all_features;
  const Edge* edges;

  GrowthTallies* tallies;
  GrowingNode* nodes;
  Route* routes;
  Sum* sums;
  MadeSplit* splits;
  Sum* lefts;
  PassLists now, next;

  [[nodiscard]] __device__ int width() const { return growth.criteria.sums.width(); }
  [[nodiscard]] __device__ Sum* sums_of(std::size_t node) const { return sums + node * width(); }
  [[nodiscard]] __device__ int rows_of(int node) const {
    return static_cast<int>(growth.criteria.sums.rows(Stored{sums_of(node)}));
  }
  [[nodiscard]] __device__ int counted_slots() const {
    return min(static_cast<int>(now.tallies->slots >> 32U), capacity);
  }
  [[nodiscard]] __device__ int small_nodes() const {
    return static_cast<int>(now.tallies->small >> 32U);
  }

  [[nodiscard]] __device__ double penalty_of(int node) const {
    if (category_penalty == 0) return 0;
    return category_penalty * growth.chance_gain(sums_of(node), [&](double variance) {
      for (int at = nodes[node].parent; at >= 0; at = nodes[at].parent)
        variance -=
            nodes[at].gain * growth.weight(sums_of(nodes[node].root)) / growth.weight(sums_of(at));
      return variance;
    });
  }

  // Place `place` of a node's current draw, found by undoing the shuffle's steps.
  [[nodiscard]] __device__ int pick(const GrowingNode& node, int place) const {
    if (picks == 0) return place;
    const std::uint32_t step = min((node.draws + 1) * picks, features) - picks + place;
    std::uint32_t at = exchanged_with(node.key, step, features);
    for (std::uint32_t i = step; i-- > 0;)
      at = exchanged_with(node.key, i, features) == at ? i : at;
    return static_cast<int>(at);
  }

  // Lists an open node for the next pass.
  __device__ void list(int node) const {
    const int rows = rows_of(node);
    if (rows > max_small_rows) {
      if (!take_slot(node, true, -1, -1)) wait(node);
      return;
    }
    const int2 place = add_to(&next.tallies->small, rows);
    next.small_nodes[place.x] = node;
    next.cursors[capacity + place.x] = next.small_starts[place.x] = items - place.y - rows;
    routes[node].slot = capacity + place.x;
  }

  // Takes the result of a node's search. `slot` has its histogram, unless it is negative.
  __device__ void settle(int number, Split split, const Sum* left, int slot) const {
    GrowingNode& node = nodes[number];
    routes[number].slot = -1;
    if (split.feature < 0) {
      // A forest's node draws again until some column can split it.
      if (!is_forest || picks == 0 || (node.draws + 1LL) * picks >= features) return;
      ++node.draws;
      return list(number);
    }
    node.gain = growth.scaled_gain(split.gain, growth.weight(sums_of(node.root)));
    if (node.gain < growth.min_gain) return;
    const Feature feature = all_features[split.feature];
    move_to_middle(split, feature, edges + feature.first);
    const std::size_t made = atomicAdd(&tallies->splits, 1);
    const int child = roots + 2 * static_cast<int>(made);
    splits[made] = {split, number};
    routes[number] = {split.feature, child, -1, split.goes_left};
    for (int k = 0; k < width(); ++k) {
      lefts[made * width() + k] = sums_of(child)[k] = left[k];
      sums_of(child + 1)[k] = sums_of(number)[k] - left[k];
    }
    bool is_open[2];
    for (int side = 0; side < 2; ++side) {
      ValueBounds bounds = node.bounds;
      if (feature.direction != 0)
        bounds = SplitSides(growth.criteria, Stored{left}, sums_of(number))
                     .bounds(side, {node.bounds, feature.direction});
      nodes[child + side] = {
          number, node.depth + 1, node.root, 0, is_forest ? forest_key(node.key, side) : node.key,
          bounds};
      routes[child + side] = {};
      is_open[side] = growth.may_split(node.depth + 1, sums_of(child + side));
    }
    const int larger = rows_of(child) > rows_of(child + 1) ? 0 : 1, smaller = 1 - larger;
    const bool is_derived =
        subtracts && slot >= 0 && is_open[larger] && rows_of(child + larger) > max_small_rows;
    if (is_derived && take_slot(child + smaller, is_open[smaller], child + larger, slot)) return;
    for (int side = 0; side < 2; ++side) {
      if (is_open[side]) list(child + side);
    }
  }

 private:
  // Returns the nodes and the rows that were there before.
  static __device__ int2 add_to(unsigned long long* tally, int rows) {
    const unsigned long long before = atomicAdd(tally, (1ULL << 32U) + rows);
    return {static_cast<int>(before >> 32U), static_cast<int>(before)};
  }

  __device__ void wait(int node) const {
    next.waiting[atomicAdd(&next.tallies->waiting, 1)] = node;
  }

  __device__ void describe(std::size_t slot, int node) const {
    for (int k = 0; k < width(); ++k) next.totals[slot * width() + k] = sums_of(node)[k];
    next.penalties[slot] = bits_as<Sum>(penalty_of(node));
    if (is_constrained) next.bounds[slot] = nodes[node].bounds;
  }

  __device__ bool take_slot(int node, bool is_open, int sibling, int parents_slot) const {
    const int rows = rows_of(node);
    const int2 place = add_to(&next.tallies->slots, rows);
    const int slot = place.x;
    if (slot >= capacity) return false;
    next.cursors[slot] = place.y;
    next.starts[slot + 1] = place.y + rows;
    next.slot_nodes[slot] = is_open ? node : ~node;
    routes[node].slot = slot;
    describe(slot, node);
    if (!subtracts) return true;
    next.slot_nodes[capacity + slot] = sibling;
    next.siblings[slot] = {parents_slot, slot};
    if (sibling >= 0) describe(capacity + slot, sibling);
    return true;
  }
};

}  // namespace tessera::kernels::tree
