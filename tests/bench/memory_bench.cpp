// Batches of queries to the associative memories.
#include <climits>

#include "core/stopwatch.hpp"
#include "datasets/messages.hpp"
#include "kernels/clique/network.hpp"
#include "kernels/hopfield/network.hpp"
#include "tests/bench/bench.hpp"

namespace tessera::bench {
namespace {

// The mean of a few runs, after one that allocates.
double time_of(int repeats, const std::function<void()>& run) {
  run();
  const Stopwatch taken;
  for (int i = 0; i < repeats; ++i) run();
  return taken.seconds() / repeats;
}

// From fanals in host memory to fanals in host memory, on two threads.
double recall_messages(benchmark::State& state, const std::string& name,
                       const kernels::clique::Method& method, int erasures) {
  using namespace kernels::clique;
  constexpr int count = 500;
  const datasets::RandomMessages source(1, 64, 724, 56);
  Messages messages, queries;
  for (int i = 0; i < count; ++i) {
    source.append(i, messages.fanals);
    messages.close();
    source.append_erased(i, i, erasures, queries.fanals);
    queries.close();
  }
  std::vector<int> starts;
  for (int cluster = 0; cluster <= source.clusters; ++cluster)
    starts.push_back(cluster * source.symbols);
  kernels::Device device = open_device(name);
  device.threads = 2;
  Network network(device, starts);
  network.store(messages);
  Endings endings;
  const double seconds = time_of(10, [&] { endings = network.recall(queries, method, 0); });
  for (int i = 0; i < count; ++i)
    state.counters["right"] += std::ranges::equal(endings.active(i), messages[i]) ? 1.0 / count : 0;
  return seconds;
}

// At a load of 0.1, with a tenth of the bits flipped. The probes are on the device and stay there.
double recall_patterns(benchmark::State& state, const std::string& name, int neurons) {
  using namespace kernels::hopfield;
  using kernels::BitWord;
  constexpr int count = 10000;
  const std::size_t words = kernels::words_for(neurons);
  std::vector<BitWord> patterns(neurons / 10 * words), probes(count * words);
  const Random random{1};
  for (std::size_t at = 0; at < patterns.size(); ++at) {
    const auto draw = random(Purpose::messages, 0, at);
    patterns[at] = BitWord{draw.v[0]} << 32U | draw.v[1];
  }
  for (std::size_t at = 0; at < probes.size(); ++at) {
    const std::uint32_t key = random(Purpose::damage, 0, at).v[0];
    probes[at] = patterns[at % patterns.size()];
    for (int bit = 0; bit < 64; ++bit)
      probes[at] ^= below(spread(key, bit), 10) == 0 ? kernels::bit_of(bit) : 0;
  }
  const kernels::Device device = open_device(name);
  BinaryNetwork network(device, neurons, patterns);
  const kernels::Buffer<BitWord> given(device, probes), states(device, probes.size());
  View<Ending> endings;
  const double seconds = time_of(device.gpu ? 10 : 1, [&] {
    device.copy(states.view(), given.view());
    endings = network.settle(states.view(), {}, 0);
    benchmark::DoNotOptimize(device.download(endings.slice(0, 1)));
  });
  for (const Ending& ending : device.download(endings)) {
    state.counters["steps"] += 1.0 * ending.steps / count;
    state.counters["wrong_bits"] += ending.distance / count;
  }
  return seconds;
}

}  // namespace

void add_memories() {
  using kernels::clique::Selection;
  add_timed("clique/gwsta", {"cpu", "cuda"}, [](auto& state, const std::string& device) {
    return recall_messages(state, device, {.selection = Selection::gwsta, .winners = 56}, 54);
  });
  add_timed("clique/glsko", {"cpu", "cuda"}, [](auto& state, const std::string& device) {
    return recall_messages(state, device,
                           {.selection = Selection::glsko, .winners = 56, .steps = INT_MAX}, 2);
  });
  add_timed("hopfield/1024", {"cpu", "cuda"}, [](auto& state, const std::string& device) {
    return recall_patterns(state, device, 1024);
  });
  add_timed("hopfield/16384", {"cuda"}, [](auto& state, const std::string& device) {
    return recall_patterns(state, device, 16384);
  });
}

}  // namespace tessera::bench
