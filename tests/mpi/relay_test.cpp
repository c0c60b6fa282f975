// The stages by which a sum is scattered, followed here for all ranks at once.
#include "mpi/relay.hpp"

#include <gtest/gtest.h>

namespace tessera::test {
namespace {

struct Route {
  std::size_t max_partners = 0;
  int crossings = 0;  // of an item, from one host to another
};

// Checks that each rank ends with its own items, summed over each rank once.
Route follow(const std::vector<int>& hosts, int items) {
  const auto ranks = static_cast<int>(hosts.size());
  const auto first_item = [&](int part, int parts) { return items * part / parts; };
  std::vector<std::vector<RelayStage>> stages;
  std::vector<std::vector<std::int64_t>> sums;
  for (int rank = 0; rank < ranks; ++rank) {
    stages.push_back(relay_stages(hosts, rank, first_item));
    sums.emplace_back(items, 1000000 + rank);
  }
  Route route;
  for (std::size_t number = 0; number < stages[0].size(); ++number) {
    std::vector next(ranks, std::vector<std::int64_t>(items));
    std::size_t sent = 0, expected = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const RelayStage& stage = stages[rank].at(number);
      route.max_partners =
          std::max({route.max_partners, stage.targets.size(), stage.sources.size()});
      sent += stage.targets.size();
      expected += stage.sources.size();
      for (const RelayStage::Partner& target : stage.targets) {
        EXPECT_TRUE(std::ranges::any_of(stages[target.rank].at(number).sources, [&](auto source) {
          return source.rank == rank && source.items.first == target.items.first &&
                 source.items.end == target.items.end;
        }));
        for (int item = target.items.first; item < target.items.end; ++item)
          next[target.rank][item] += sums[rank][item];
        route.crossings += hosts[rank] != hosts[target.rank] ? target.items.size() : 0;
      }
    }
    EXPECT_EQ(sent, expected);
    sums = next;
  }
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<std::int64_t> own(items);
    std::fill(own.begin() + first_item(rank, ranks), own.begin() + first_item(rank + 1, ranks),
              std::int64_t{1000000} * ranks + ranks * (ranks - 1) / 2);
    EXPECT_EQ(sums[rank], own) << "rank " << rank << " of " << ranks;
  }
  return route;
}

std::vector<int> in_blocks(int hosts, int each) {
  std::vector<int> all;
  for (int host = 0; host < hosts; ++host) all.insert(all.end(), each, host);
  return all;
}

TEST(Relay, SumsEachItemOnceOnUnevenHosts) {
  std::vector<int> uneven = in_blocks(1, 30);
  uneven.insert(uneven.end(), {1, 2, 1, 0, 2, 3});
  for (const int items : {1, 7, 100}) {
    for (const auto& hosts : {in_blocks(1, 2), in_blocks(3, 1), {0, 1, 2, 0, 1}, uneven})
      follow(hosts, items);
  }
}

TEST(Relay, SendsAnItemOverTheNetworkOnceFromEachOtherHost) {
  EXPECT_EQ(follow(in_blocks(4, 16), 50).crossings, 3 * 50);
  EXPECT_EQ(follow(in_blocks(2, 64), 500).crossings, 500);
}

TEST(Relay, GivesNoRankManyPartners) {
  for (const auto& [hosts, each] : {std::pair{1, 256}, {256, 1}, {128, 8}, {8, 128}})
    EXPECT_LE(follow(in_blocks(hosts, each), 2000).max_partners, 48) << hosts << " x " << each;
}

}  // namespace
}  // namespace tessera::test
