// Trees from 1,000,000 rows of 50 floats in memory: `generate classification`'s.
#include "datasets/generate.hpp"
#include "tests/bench/bench.hpp"
#include "tree/arrays.hpp"
#include "tree/model.hpp"

namespace tessera::bench {
namespace {

constexpr std::size_t rows = 1000000;

struct Arrays {
  std::vector<float> values, labels;
};

const Arrays& generated() {
  static const Arrays arrays = [] {
    const datasets::Generator generator(Options(datasets::generator_options())
                                            .set("kind", "classification")
                                            .set("features", "50")
                                            .set("noise", "0.1"));
    const datasets::Batch batch = generator.rows(0, rows, 2);
    return Arrays{{batch.values.begin(), batch.values.end()},
                  {batch.labels.begin(), batch.labels.end()}};
  }();
  return arrays;
}

// With all the cores that it may use. CUDA has started, and its kernels are loaded.
double grow(benchmark::State& state, const std::string& device) {
  const Arrays& arrays = generated();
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

// A hundred rounds at depth 8, after a first run of one.
double boost(benchmark::State& state, const std::string& device) {
  const Arrays& arrays = generated();
  Cluster alone;
  Context context(alone, Options(Context::options()).set("device", device));
  Options options(tree::train_options(tree::Kind::boost));
  tree::Seconds seconds;
  Stopwatch taken;
  for (const char* rounds : {"1", "100"}) {
    seconds.clear();
    taken.lap();
    state.counters["accuracy"] =
        tree::ensemble_from_arrays(context, options.set("max-depth", "8").set("trees", rounds),
                                   tree::Kind::boost, {{"0", "1"}}, host_view(arrays.values),
                                   host_view(arrays.labels), seconds)
            .history.back()[1];
  }
  for (const auto& [phase, spent] : seconds) state.counters[phase + "_ms"] = 1e3 * spent;
  return taken.seconds();
}

// Such a model, from a tenth of the rows, answers for those: from host memory to host memory.
double answer(benchmark::State& /*state*/, const std::string& device) {
  constexpr std::size_t few = rows / 10;
  const View<const float> values = host_view(generated().values).slice(0, 50 * few);
  Cluster alone;
  Context context(alone, Options(Context::options()).set("device", device));
  tree::Seconds seconds;
  const auto model = tree::make_model(
      std::make_shared<tree::Ensemble>(tree::ensemble_from_arrays(
          context, Options(tree::train_options(tree::Kind::boost)).set("max-depth", "8"),
          tree::Kind::boost, {{"0", "1"}}, values, host_view(generated().labels).slice(0, few),
          seconds)),
      "", context.device());
  const datasets::Batch batch{0, few, 50, {values.data, values.data + values.size}, {}, {}, {}, {}};
  model->predict(batch, true);
  const Stopwatch taken;
  model->predict(batch, true);
  return taken.seconds();
}

}  // namespace

void add_trees() {
  add_timed("answers", {"cpu", "cuda"}, answer);
  add_timed("tree", {"cpu", "cuda"}, grow);
  add_timed("boost", {"cpu", "cuda"}, boost);
}

}  // namespace tessera::bench
