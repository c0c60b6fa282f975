// Takes rows down to their leaves on a CPU, and lists those that have a slot.
#pragma once

#include <array>
#include <vector>

#include "kernels/tree/rule.hpp"

namespace tessera::kernels::tree {

struct Counted {
  int row, slot;
};

class Router {
 public:
  // The routes must stay as they are until the next call.
  void prepare(const Rows& rows, const Route* routes, const Feature* features);
  // Threads may call it at once. It returns the list's new end, and may write one entry past that.
  Counted* route(const Rows& rows, int tree, int first, int end, Counted* next) const;

 private:
  // All that a row needs at a node, in a cache line. A leaf is its own child.
  struct alignas(64) Step {
    std::array<std::uint64_t, 4> goes_left;
    std::size_t column;
    std::array<int, 2> children, slots;  // the right one, and then the left
  };

  const Route* routes_ = nullptr;
  const Feature* features_ = nullptr;
  // For small trees. The middle one is node 0, and those before it serve rows that are not counted.
  std::vector<Step> steps_;
};

}  // namespace tessera::kernels::tree
