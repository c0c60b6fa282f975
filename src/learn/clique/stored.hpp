// A clique network in a file or a checkpoint, and across ranks.
#pragma once

#include "learn/clique/alphabet.hpp"
#include "learn/memory.hpp"
#include "mpi/context.hpp"
#include "store/file.hpp"

namespace tessera::clique {

inline constexpr store::Format memory_format{"clique network", 1};

// The messages that have been stored. An order is a message's number of cells.
struct Contents {
  std::uint64_t messages = 0;
  std::uint64_t full = 0;  // those that use every cluster
  std::uint64_t min_order = UINT64_MAX, max_order = 0;

  void fields(Archive& a) {
    a("messages", messages)("full", full).at("order")("least", min_order)("most", max_order);
  }
  void add(std::uint64_t order, std::uint64_t clusters);
  // Collective. Combines the contents of all ranks.
  [[nodiscard]] Contents merged(Cluster& cluster) const;
};

// These hold kernel::Network's bits on the host.
void write_links(store::Writer& file, std::span<const kernels::BitWord> links, int fanals);
std::vector<kernels::BitWord> read_links(const store::Reader& file, int fanals);
// Collective. The union of all ranks' connections.
std::vector<kernels::BitWord> merged_links(Context& context, const kernel::Network& network);

// The hashes, in order, of the stored rows that have missing cells. The connections alone cannot
// tell such a row from a longer one with cells erased.
void write_short_messages(store::Writer& file, std::span<const std::uint64_t> hashes);
// Returns nothing for an older file, which has no such list.
std::optional<std::vector<std::uint64_t>> read_short_messages(const store::Reader& file);

// The fraction of all pairs of fanals in different clusters that are connected.
double density(std::uint64_t connections, const std::vector<int>& starts);
std::uint64_t count_connections(std::span<const kernels::BitWord> links);

kernel::Method method_of(const CliqueScoring& scoring, std::uint64_t seed);
std::unique_ptr<Memory> open_memory(const std::filesystem::path& path);

}  // namespace tessera::clique
