// A trained ART network, in a file or a checkpoint.
#pragma once

#include <map>

#include "art/encoder.hpp"
#include "store/file.hpp"

namespace tessera::art {

inline constexpr store::Format model_format{"art network", 1};

// What one vigilance has learnt. Categories are numbered in the order of their founding.
struct Learnt {
  kernel::RowStore templates;
  std::vector<std::uint64_t> founded;  // after so many rows, counting on through the epochs
  // The rows of each category and class, or -1 for none, in the last epoch.
  std::map<std::pair<int, int>, std::uint64_t> rows;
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

struct Network {
  datasets::Schema schema;
  Encoder encoder;
  kernel::Law law;
  bool supervised = false;
  std::vector<std::string> classes;
  std::uint64_t rows_seen = 0;  // over all epochs
  Learnt learnt;

  [[nodiscard]] std::string digest() const;
};

void write_network(store::Writer& file, const Network& network);
Network read_network(const std::filesystem::path& path);

}  // namespace tessera::art
