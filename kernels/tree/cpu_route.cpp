// Nearly all dense rows take one step or none, at random, so nothing here branches on that.
#include "kernels/tree/cpu_route.hpp"

#include <algorithm>
#include <bit>

namespace tessera::kernels::tree {
namespace {

constexpr int goes_on = -2;  // in place of the slot of a child that is no leaf
constexpr int prefetched_bytes = 2048;

Counted* list_if_counted(int row, int slot, Counted* next) {
  *next = {row, slot};
  return next + (static_cast<unsigned>(~slot) >> 31U);
}

Counted* route_dense(const Rows& rows, const Route* __restrict__ routes, int tree, int first,
                     int end, Counted* __restrict__ next) {
  int* __restrict__ nodes = rows.nodes + std::size_t{1} * tree * rows.count;
  const std::size_t width = rows.width;
  const std::uint8_t* own = rows.bins + first * width;
  for (int row = first; row < end; ++row, own += width) {
    __builtin_prefetch(own + prefetched_bytes);
    const int flip = nodes[row] >> 31;
    const int node = dense_leaf_below(nodes[row] ^ flip, own, routes);
    nodes[row] = node ^ flip;
    next = list_if_counted(row, routes[node].slot | flip, next);
  }
  return next;
}

}  // namespace

void Router::prepare(const Rows& rows, const Route* routes, const Feature* features) {
  constexpr int max_nodes = 2048, rows_for_a_node = 16;
  routes_ = routes;
  features_ = features;
  steps_.clear();
  if (rows.bins == nullptr || rows.nodes == nullptr) return;
  const int most = std::min(max_nodes, rows.count / rows_for_a_node);
  int count = rows.trees;
  for (int node = 0; node < count && count <= most; ++node)
    count = routes[node].feature < 0 ? count : std::max(count, routes[node].left + 2);
  if (count > most) return;
  steps_.resize(2 * std::size_t{1} * count);
  for (int node = 0; node < count; ++node) {
    const Route& route = routes[node];
    Step &counted = steps_[count + node], &other = steps_[count + ~node];
    counted.goes_left = other.goes_left = std::bit_cast<decltype(Step::goes_left)>(route.goes_left);
    counted.column = other.column = std::max(route.feature, 0);
    for (int side = 0; side < 2; ++side) {
      const int child = route.feature < 0 ? node : route.left + 1 - side;
      const bool is_leaf = routes[child].feature < 0;
      counted.children[side] = child;
      counted.slots[side] = is_leaf ? routes[child].slot : goes_on;
      other.children[side] = ~child;
      other.slots[side] = is_leaf ? -1 : goes_on;
    }
  }
}

Counted* Router::route(const Rows& rows, int tree, int first, int end, Counted* next) const {
  if (rows.bins == nullptr || rows.nodes == nullptr) {
    for (int row = first; row < end; ++row)
      next = list_if_counted(row, route_row(rows, tree, row, routes_, features_), next);
    return next;
  }
  int* __restrict__ nodes = rows.nodes + std::size_t{1} * tree * rows.count;
  if (routes_[tree].feature < 0) {
    for (int row = first, slot = routes_[tree].slot; row < end; ++row)
      next = list_if_counted(row, slot | nodes[row] >> 31, next);
    return next;
  }
  if (steps_.empty()) return route_dense(rows, routes_, tree, first, end, next);
  // The list's addresses depend on the whole of each step, so it is written in a loop of its own.
  constexpr int run = 256;
  std::array<int, run> slots{};
  const Step* __restrict__ steps = steps_.data() + steps_.size() / 2;
  const std::size_t width = rows.width;
  const std::uint8_t* own = rows.bins + first * width;
  for (; first < end; first += run) {
    const std::ptrdiff_t count = std::min(run, end - first);
    for (std::ptrdiff_t i = 0; i < count; ++i, own += width) {
      __builtin_prefetch(own + prefetched_bytes);
      int node = nodes[first + i];
      do {
        const Step& step = steps[node];
        const std::size_t bin = own[step.column], side = step.goes_left[bin / 64] >> bin % 64 & 1U;
        node = step.children[side];
        slots[i] = step.slots[side];
      } while (__builtin_expect(static_cast<int>(slots[i] == goes_on), 0) != 0);
      nodes[first + i] = node;
    }
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) next = list_if_counted(first + i, slots[i], next);
  }
  return next;
}

}  // namespace tessera::kernels::tree
