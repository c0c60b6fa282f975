// A trained ART network, in a file or a checkpoint.
#pragma once

#include <map>

#include "learn/art/encoder.hpp"
#include "store/file.hpp"

namespace tessera::art {

inline constexpr store::Format model_format{"art network", 2};

// Counts of rows, by category and class.
using RowCounts = std::map<std::pair<int, int>, std::uint64_t>;

// What one vigilance has learnt. Categories are numbered in the order of their founding.
struct Learnt {
  kernel::RowStore templates;
  std::vector<std::uint64_t> founded;  // The rows seen, over all epochs, at each founding.
  RowCounts rows;                      // It counts the last epoch. Unlabelled is class -1.
};

// The tables' names end in `suffix`.
void write_learnt(store::Writer& file, const Learnt& learnt, const Encoder& encoder,
                  const std::string& suffix = "");
Learnt read_learnt(const store::Reader& file, const Encoder& encoder,
                   const std::string& suffix = "");
// Within store::undamaged, checks that all class numbers are below `classes`.
void require_classes(const Learnt& learnt, std::size_t classes, bool supervised);
// Collective.
void broadcast(Cluster& cluster, Learnt& learnt, int from);

// Collective. The sums over all ranks.
RowCounts sum_over_ranks(Cluster& cluster, const RowCounts& own);

struct Network {
  datasets::Schema schema;
  Encoder encoder;
  kernel::Parameters parameters;
  bool supervised = false;
  std::vector<std::string> classes;
  std::uint64_t rows_seen = 0;  // over all epochs
  Learnt learnt;
  // The training rows that choose each category once learning is over, if they were counted.
  RowCounts wins = {};

  // The class that each category predicts: the commonest among its wins. Its own wins a tie.
  [[nodiscard]] std::vector<int> predicted_classes() const;
  // Lists the parameters of learning, and the classes.
  void fields(Archive& a);
  [[nodiscard]] std::string digest() const;
};

void write_network(store::Writer& file, const Network& network);
Network read_network(const std::filesystem::path& path);

}  // namespace tessera::art
