// Trees from 1,000,000 rows of 50 floats in memory, `generate classification`'s, through the
// library's public calls. They use all the cores that they may.
#include "api/tessera/tessera.hpp"
#include "datasets/generate.hpp"
#include "learn/tree/files.hpp"
#include "tests/bench/bench.hpp"

namespace tessera::bench {
namespace {

constexpr std::size_t table_rows = 1000000;

struct Arrays {
  std::vector<float> values, labels;
};

const Arrays& generated() {
  static const Arrays arrays = [] {
    const datasets::Generator generator(
        {.kind = datasets::GeneratorParameters::Kind::classification,
         .features = 50,
         .noise = 0.1});
    const datasets::Batch batch = generator.rows(0, table_rows, 2);
    return Arrays{{batch.values.begin(), batch.values.end()},
                  {batch.labels.begin(), batch.labels.end()}};
  }();
  return arrays;
}

Rows borrowed_rows() {
  Rows own = Rows::of(generated().values.data(), table_rows, 50);
  own.labels = {Numbers(generated().labels.data())};
  return own;
}

// Those of the root, and of the smaller of two children that may be split.
double cells_to_count(const std::vector<TreeNode>& nodes, int deepest) {
  std::vector<int> depths(nodes.size());
  std::uint64_t counted = nodes[0].rows;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].is_leaf()) continue;
    const int left = nodes[i].left;
    depths[left] = depths[left + 1] = depths[i] + 1;
    if (depths[left] < deepest) counted += std::min(nodes[left].rows, nodes[left + 1].rows);
  }
  return 50 * static_cast<double>(counted);
}

// The time is that from the floats to the trees. `call_ms` is that of the whole call, which also
// writes the model.
double train(benchmark::State& state, const std::string& command, Arguments arguments) {
  arguments.insert(arguments.end(),
                   {{"data", borrowed_rows()}, {"output", scratch_file("made.h5")}});
  const Stopwatch taken;
  const Json result = Json::parse(Session().run(command, arguments).json);
  state.counters["call_ms"] = 1e3 * taken.seconds();
  const Json& seconds = result["seconds"];
  for (const auto& [phase, spent] : seconds.items())
    state.counters[phase + "_ms"] = 1e3 * spent.get<double>();
  state.counters["accuracy"] = result["training_accuracy"].get<double>();
  return seconds["read"].get<double>() + seconds["bin"].get<double>() +
         seconds["grow"].get<double>();
}

double grow(benchmark::State& state, const std::string& device) {
  const double seconds = train(state, "train tree", {{"device", device}, {"max-depth", 10}});
  state.counters["cells"] = cells_to_count(tree::read_model(scratch_file("made.h5")).nodes(), 10);
  return seconds;
}

double boost(benchmark::State& state, const std::string& device) {
  const double seconds =
      train(state, "train boost",
            {{"device", device}, {"max-depth", 8}, {"trees", 100}, {"row-share", 1}});
  for (const auto& nodes : tree::read_model(scratch_file("made.h5")).trees)
    state.counters["cells"] += cells_to_count(nodes, 8);
  return seconds;
}

}  // namespace

void add_trees() {
  add_timed("tree", {"cpu", "cuda"}, grow);
  add_timed("boost", {"cpu", "cuda"}, boost);
}

}  // namespace tessera::bench
