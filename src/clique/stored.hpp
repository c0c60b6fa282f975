// A clique network in a file or a checkpoint, and across ranks.
#pragma once

#include "clique/alphabet.hpp"
#include "mpi/context.hpp"
#include "store/file.hpp"

namespace tessera::clique {

inline constexpr store::Format memory_format{"clique network", 1};

// The messages that have been stored. An order is a message's number of cells.
struct Contents {
  std::uint64_t messages = 0;
  std::uint64_t full = 0;  // those that use every cluster
  std::uint64_t least_order = UINT64_MAX, most_order = 0;

  void add(std::uint64_t order, std::uint64_t clusters);
  // Collective. Over all ranks.
  [[nodiscard]] Contents merged(Cluster& cluster) const;
};

Json to_json(const Contents& contents);
Contents contents_from(const Json& json);

// These hold kernel::Network's bits on the host.
void write_links(store::Writer& file, std::span<const kernels::BitWord> links, int fanals);
std::vector<kernels::BitWord> read_links(const store::Reader& file, int fanals);
// Collective. The union of all ranks' connections.
std::vector<kernels::BitWord> merged_links(Context& context, const kernel::Network& network);

// The hashes, in order, of the stored rows that have missing cells. The connections alone cannot
// tell such a row from a longer one with cells erased.
void write_short_messages(store::Writer& file, std::span<const std::uint64_t> hashes);
std::vector<std::uint64_t> read_short_messages(const store::Reader& file);
bool has_short_messages(const store::Reader& file);

// Of all pairs of fanals in different clusters.
double density(std::uint64_t connections, const std::vector<int>& starts);
std::uint64_t count_connections(std::span<const kernels::BitWord> links);

}  // namespace tessera::clique
