// A trained ART network, in a file or a checkpoint.
#pragma once

#include <map>

#include "art/encoder.hpp"
#include "store/file.hpp"

namespace tessera::art {

inline constexpr store::Format model_format{"art network", 2};

// Counts of rows, by category and class.
using RowCounts = std::map<std::pair<int, int>, std::uint64_t>;

// What one vigilance has learnt. Categories are numbered in the order of their founding.
struct Learnt {
  kernel::RowStore templates;
  std::vector<std::uint64_t> founded;  // after so many rows, counting on through the epochs
  RowCounts rows;                      // in the last epoch; the class is -1 for none
};

// The tables' names end in `suffix`.
void write_learnt(store::Writer& file, const Learnt& learnt, const Encoder& encoder,
                  const std::string& suffix = "");
Learnt read_learnt(const store::Reader& file, const Encoder& encoder,
                   const std::string& suffix = "");
// As for store::undamaged: it names no class beyond so many.
void require_classes(const Learnt& learnt, std::size_t classes, bool supervised);
// Collective. From that rank to all.
void broadcast(Cluster& cluster, Learnt& learnt, int from);

// Collective. The sums over all ranks.
RowCounts sum_over_ranks(Cluster& cluster, const RowCounts& own);

struct Network {
  datasets::Schema schema;
  Encoder encoder;
  kernel::Law law;
  bool supervised = false;
  std::vector<std::string> classes;
  std::uint64_t rows_seen = 0;  // over all epochs
  Learnt learnt;
  // The training rows that choose each category once learning is over, if they were counted.
  RowCounts wins = {};

  // The class that each category predicts: the commonest among its wins. Its own wins a tie.
  [[nodiscard]] std::vector<int> predicted_classes() const;
  [[nodiscard]] store::Format format() const { return {model_format.kind, wins.empty() ? 1 : 2}; }
  [[nodiscard]] std::string digest() const;
};

void write_network(store::Writer& file, const Network& network);
Network read_network(const std::filesystem::path& path);

}  // namespace tessera::art
