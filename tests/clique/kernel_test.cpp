// Each device's recall equals the plain one.
#include <climits>
#include <random>

#include "tests/reference/clique.hpp"
#include "tests/support/devices.hpp"

namespace tessera::test {
namespace {

using namespace kernels::clique;

class CliqueKernel : public OnEachDevice {
 protected:
  // Each cluster is used with that chance.
  void add_message(const std::vector<int>& starts, double share, Messages& to) {
    for (std::size_t i = 1; i < starts.size(); ++i) {
      if (starts[i] > starts[i - 1] && std::bernoulli_distribution(share)(random))
        to.fanals.push_back(starts[i - 1] +
                            static_cast<int>(random() % (starts[i] - starts[i - 1])));
    }
    to.close();
  }

  void compare(int clusters, int widest, double share, int load) {
    std::vector<int> starts{0};
    for (int i = 0; i < clusters; ++i)
      starts.push_back(starts.back() + (i == 2 ? 0 : 1 + static_cast<int>(random() % widest)));
    Messages messages, queries;
    reference::CliqueNetwork plain(starts);
    for (int i = 0; i < load; ++i) {
      add_message(starts, share, messages);
      plain.store(messages[i]);
    }
    device.threads = 2;
    Network network(device, starts);
    network.store(messages);

    queries.close();
    add_message(starts, share, queries);
    for (int i = 0; i < 6; ++i) {
      std::ranges::copy_if(messages[i], std::back_inserter(queries.fanals),
                           [&](int) { return random() % 6 <= 0U + i; });
      queries.close();
    }
    const auto order = static_cast<int>(share * clusters);
    for (const Method& method : std::vector<Method>{
             {.gamma = 1},
             {.sum_of_max = false, .gamma = 0, .steps = 3},
             {.selection = Selection::gwsta, .winners = order},
             {.selection = Selection::gwsta, .sum_of_max = false, .gamma = 1000, .winners = order},
             {.selection = Selection::gwsta, .gamma = 0, .winners = INT_MAX, .steps = 1},
             {.selection = Selection::glsko,
             .winners = order,
             .steps = INT_MAX,
             .outnumbers_known = true},
             {.selection = Selection::glsko,
             .sum_of_max = false,
             .one_loser = true,
             .winners = order,
             .steps = 12,
             .seed = 5}}) {
      const Endings found = network.recall(queries, method, 40);
      for (std::size_t i = 0; i < queries.size(); ++i) {
        std::vector active(queries[i].begin(), queries[i].end());
        ASSERT_EQ(found.of_queries[i].steps, plain.recall(active, method, 40 + i));
        ASSERT_TRUE(std::ranges::equal(found.active(i), active));
        const std::vector<int> support = plain.scores(active, true, 1);
        int least = active.empty() ? 0 : INT_MAX;
        for (const int fanal : active) least = std::min(least, support[fanal]);
        ASSERT_EQ(found.of_queries[i].support, least);
      }
    }
  }

  std::mt19937 random{1};
};

TEST_P(CliqueKernel, RecallsFullMessagesAsThePlainNetwork) { compare(8, 70, 1, 150); }
TEST_P(CliqueKernel, RecallsSparseMessagesAsThePlainNetwork) { compare(50, 24, 0.2, 900); }
TEST_P(CliqueKernel, RecallsLongMessagesAsThePlainNetwork) { compare(40, 12, 0.9, 30); }

TESSERA_ON_EACH_DEVICE(CliqueKernel);

}  // namespace
}  // namespace tessera::test
