// Time to a goal, start-up excluded: the `search` phase of the command's own code.
#include <benchmark/benchmark.h>

#include "api/commands.hpp"

namespace tessera {
namespace {

using Flags = std::vector<std::pair<std::string, std::string>>;

void invert(benchmark::State& state, const Flags& flags, const std::string& device) {
  const Command& command = *std::ranges::find(commands(), "invert", &Command::name);
  Options options = command.defaults();
  options.set("device", device).set("threads", "1");
  for (const auto& [name, value] : flags) options.set(name, value);
  Cluster cluster;
  for ([[maybe_unused]] const auto iteration : state) {
    try {
      const Json result = command.run({cluster}, options).values;
      state.SetIterationTime(result["seconds"]["search"]);
      state.counters["boxes"] = result["boxes_evaluated"].get<double>();
      state.counters["gap"] = result["gap"].get<double>();
    } catch (const Error& error) {
      state.SkipWithError(error.what());
      break;
    }
  }
}

Flags network(Flags flags) {
  flags.insert(
      flags.end(),
      {{"problem", "datasets/vertebral-6-30-2.onnx"}, {"domain", "-1:1"}, {"where", "y0 >= 0.8"}});
  return flags;
}

void add(const std::string& name, const Flags& flags, const std::vector<std::string>& devices) {
  for (const std::string& device : devices) {
    if (device == "cuda" && kernels::survey_gpus().visible.empty()) continue;
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the library owns it
    benchmark::RegisterBenchmark((device + "/").append(name).c_str(), invert, flags, device)
        ->UseManualTime()
        ->Iterations(1)
        ->Repetitions(5)
        ->ReportAggregatesOnly()
        ->Unit(benchmark::kMillisecond);
  }
}

}  // namespace
}  // namespace tessera

// Run it from the top of the source tree.
int main(int count, char** arguments) {
  using namespace tessera;
  add("network/gap=0.0184", network({{"gap", "0.0184"}}), {"cpu", "cuda"});
  add("network/gap=1e-3", network({{"gap", "1e-3"}}), {"cuda"});
  add("network/grid,eps=0.125", network({{"eps", "0.125"}, {"strategy", "grid"}}), {"cpu", "cuda"});
  add("network/grid,eps=0.0625", network({{"eps", "0.0625"}, {"strategy", "grid"}}), {"cuda"});
  add("griewank/eps=1e-5", {{"problem", "datasets/griewank.mbx"}, {"eps", "1e-5"}},
      {"cpu", "cuda"});
  add("ring/eps=1e-5", {{"problem", "datasets/ring.mbx"}, {"eps", "1e-5"}}, {"cpu", "cuda"});
  benchmark::Initialize(&count, arguments);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
