// What a checkpoint's manifest holds of ART's training. Its shard has what was learnt.
#pragma once

#include "learn/art/feed.hpp"

namespace tessera::art {

// What all ranks know of a network.
struct NetworkState {
  void fields(Archive& a) {
    a("categories", categories)("epochs", epochs)("changed", changed)("runaway_row", runaway_row);
  }

  std::uint64_t categories = 0, epochs = 0;
  std::uint64_t changed = 0;      // whether its latest epoch changed it
  std::uint64_t runaway_row = 0;  // It counts from 1, and is 0 within --max-categories.
};

struct TrainingState {
  void fields(Archive& a) {
    a("input", input)("epoch", epoch)("epoch_rows", epoch_rows)("networks", networks);
  }

  Feed::Bookmark input;
  std::uint64_t epoch = 0, epoch_rows = 0;
  // There is one, except that Tessera 0.1.0 had one for each vigilance of a list.
  std::vector<NetworkState> networks{1};
};

// The names of a network's tables in a shard end in this.
inline std::string shard_suffix(std::size_t network = 0) { return " " + std::to_string(network); }

}  // namespace tessera::art
