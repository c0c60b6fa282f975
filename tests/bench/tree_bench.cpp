// One tree of depth 10 from 1,000,000 rows of 50 floats in memory: `generate classification`'s.
#include "datasets/generate.hpp"
#include "tests/bench/bench.hpp"
#include "tree/arrays.hpp"

namespace tessera::bench {
namespace {

constexpr std::size_t rows = 1000000;

struct Arrays {
  std::vector<float> values, labels;
};

Arrays generated() {
  const datasets::Generator generator(Options(datasets::generator_options())
                                          .set("kind", "classification")
                                          .set("features", "50")
                                          .set("noise", "0.1"));
  const datasets::Batch batch = generator.rows(0, rows, 2);
  return {{batch.values.begin(), batch.values.end()}, {batch.labels.begin(), batch.labels.end()}};
}

// With all the cores that it may use. CUDA has started, and its kernels are loaded.
double grow(benchmark::State& state, const std::string& device) {
  static const Arrays arrays = generated();
  Cluster alone;
  Context context(alone, Options(Context::options()).set("device", device));
  tree::Seconds seconds;
  std::vector<tree::Node> nodes;
  Stopwatch taken;
  for (int run = 0; run < 2; ++run) {
    seconds.clear();
    taken.lap();
    nodes = tree::grow_from_arrays(context, Options(tree::train_options()), {{"0", "1"}},
                                   host_view(arrays.values), host_view(arrays.labels), seconds);
  }
  const double all = taken.seconds();
  for (const auto& [phase, spent] : seconds) state.counters[phase + "_ms"] = 1e3 * spent;
  double right = 0;
  for (const tree::Node& node : nodes) right += node.is_leaf() ? std::ranges::max(node.weights) : 0;
  state.counters["accuracy"] = right / rows;
  state.counters["nodes"] = static_cast<double>(nodes.size());
  state.counters["threads"] = context.device().threads;
  return all;
}

}  // namespace

void add_trees() { add_timed("tree", {"cpu", "cuda"}, grow); }

}  // namespace tessera::bench
