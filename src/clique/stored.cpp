#include "clique/stored.hpp"

#include <bit>
#include <nlohmann/json.hpp>

#include "store/padded.hpp"

namespace tessera::clique {

using kernels::BitWord;

void Contents::add(std::uint64_t order, std::uint64_t clusters) {
  ++messages;
  full += order == clusters ? 1 : 0;
  least_order = std::min(least_order, order);
  most_order = std::max(most_order, order);
}

Contents Contents::merged(Cluster& cluster) const {
  std::array count{messages, full};
  std::array extremes{UINT32_MAX - std::min<std::uint64_t>(least_order, UINT32_MAX), most_order};
  cluster.all_reduce(host_view(count), Reduction::sum);
  cluster.all_reduce(host_view(extremes), Reduction::max);
  return {count[0], count[1], UINT32_MAX - extremes[0], extremes[1]};
}

Json to_json(const Contents& contents) {
  return {{"messages", contents.messages},
          {"full", contents.full},
          {"order", {{"least", contents.least_order}, {"most", contents.most_order}}}};
}

Contents contents_from(const Json& json) {
  return {json.at("messages"), json.at("full"), json.at("order").at("least"),
          json["order"].at("most")};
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

bool has_short_messages(const store::Reader& file) { return file.has("short_messages"); }

std::vector<std::uint64_t> read_short_messages(const store::Reader& file) {
  if (!has_short_messages(file) || file.shape("short_messages").rows == 0) return {};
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
