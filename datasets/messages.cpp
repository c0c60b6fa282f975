#include "datasets/messages.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace tessera::datasets {
namespace {

constexpr std::int64_t max_fanals = 1 << 30;

}  // namespace

RandomMessages::RandomMessages(std::uint64_t seed, std::int64_t cluster_count,
                               std::int64_t symbol_count, std::int64_t cells)
    : random{seed},
      clusters(static_cast<int>(cluster_count)),
      symbols(static_cast<int>(symbol_count)),
      order(static_cast<int>(cells)) {
  if (symbol_count > max_fanals / cluster_count)
    throw InputError(
        fmt::format("the clusters must have at most {} fanals in all", format_count(max_fanals)));
  if (cells < 2 || cells > cluster_count)
    throw InputError(fmt::format("--order must be from 2 to the number of clusters, {}, not {}",
                                 cluster_count, cells));
}

// The clusters are drawn by Floyd's method.
void RandomMessages::append(std::uint64_t message, std::vector<int>& fanals) const {
  const auto first = std::ssize(fanals);
  for (int last = clusters - order; last < clusters; ++last) {
    const auto draw = random(Purpose::messages, last, message);
    const auto cluster = static_cast<int>(below(draw.v[0], last + 1));
    const auto symbol = static_cast<int>(below(draw.v[1], symbols));
    const auto place = std::lower_bound(fanals.begin() + first, fanals.end(), cluster * symbols);
    if (place != fanals.end() && *place / symbols == cluster) {
      fanals.push_back(last * symbols + symbol);
    } else {
      fanals.insert(place, cluster * symbols + symbol);
    }
  }
}

void RandomMessages::append_erased(std::uint64_t message, std::uint64_t query, int erasures,
                                   std::vector<int>& fanals) const {
  append(message, fanals);
  for (int left = order; left > order - erasures; --left)
    fanals.erase(fanals.end() - 1 - below(random(Purpose::damage, left, query).v[0], left));
}

std::uint64_t RandomMessages::pick(std::uint64_t query, std::uint64_t load) const {
  const auto draw = random(Purpose::damage, 0, query);
  return (std::uint64_t{draw.v[0]} << 32U | draw.v[1]) % load;
}

}  // namespace tessera::datasets
