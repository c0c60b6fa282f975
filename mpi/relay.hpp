// The route of a sum that is scattered over the ranks. It is summed within a host before it crosses
// the network, and in further stages where a host or the hosts are many, so that no rank has more
// than a few dozen partners in a stage.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace tessera {

// The items from `first` to `end`.
struct ItemRange {
  [[nodiscard]] bool empty() const { return end <= first; }
  [[nodiscard]] int size() const { return end - first; }

  int first = 0, end = 0;
};

// In a stage, a rank hands out its sums of some items, and is given the parts of the sums of
// `held`. It is its own partner for the items that stay.
struct RelayStage {
  struct Partner {
    int rank;
    ItemRange items;
  };

  ItemRange held;
  std::vector<Partner> targets, sources;
};

// `hosts` has each rank's host, and `first_item(part, parts)` cuts the items into parts. After the
// last stage, rank r of n holds part r of n.
std::vector<RelayStage> relay_stages(std::span<const int> hosts, int rank,
                                     const std::function<int(int, int)>& first_item);

}  // namespace tessera
