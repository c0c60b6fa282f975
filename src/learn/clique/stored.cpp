#include "learn/clique/stored.hpp"

#include <bit>

#include "store/padded.hpp"

namespace tessera::clique {

using kernels::BitWord;

void Contents::add(std::uint64_t order, std::uint64_t clusters) {
  ++messages;
  full += order == clusters ? 1 : 0;
  min_order = std::min(min_order, order);
  max_order = std::max(max_order, order);
}

Contents Contents::merged(Cluster& cluster) const {
  std::array count{messages, full};
  std::array extremes{UINT32_MAX - std::min<std::uint64_t>(min_order, UINT32_MAX), max_order};
  cluster.all_reduce(host_view(count), Reduction::sum);
  cluster.all_reduce(host_view(extremes), Reduction::max);
  return {count[0], count[1], UINT32_MAX - extremes[0], extremes[1]};
}

void write_links(store::Writer& file, std::span<const BitWord> links, int fanals) {
  store::write_padded(file, "links", links, (fanals + 63) / 64, kernels::words_for(fanals));
}

std::vector<BitWord> read_links(const store::Reader& file, int fanals) {
  return store::read_padded(file, "links", {0ULL + fanals, (fanals + 63ULL) / 64},
                            kernels::words_for(fanals));
}

std::vector<BitWord> merged_links(Context& context, const kernel::Network& network) {
  std::vector<BitWord> links = context.device().download(network.bits());
  context.cluster().all_reduce(host_view(links), Reduction::bit_or);
  return links;
}

void write_short_messages(store::Writer& file, std::span<const std::uint64_t> hashes) {
  file.add_table("short_messages", 1, store::Element::uint64);
  if (!hashes.empty()) file.append("short_messages", hashes);
}

std::optional<std::vector<std::uint64_t>> read_short_messages(const store::Reader& file) {
  if (!file.has("short_messages")) return std::nullopt;
  return file.rows("short_messages", 0, file.shape("short_messages").rows);
}

double density(std::uint64_t connections, const std::vector<int>& starts) {
  double pairs = 0;
  for (std::size_t i = 1; i < starts.size(); ++i)
    pairs += static_cast<double>(starts[i] - starts[i - 1]) * starts[i - 1];
  return static_cast<double>(connections) / std::max(pairs, 1.0);
}

std::uint64_t count_connections(std::span<const BitWord> links) {
  std::uint64_t ends = 0;
  for (const BitWord word : links) ends += word == 0 ? 0 : std::popcount(word);
  return ends / 2;
}

}  // namespace tessera::clique
