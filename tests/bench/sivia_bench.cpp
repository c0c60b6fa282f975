// Time to a goal, start-up excluded: the `search` phase of the command's own code.
#include "tests/bench/bench.hpp"

namespace tessera::bench {
namespace {

Flags network(Flags flags) {
  flags.insert(
      flags.end(),
      {{"problem", "datasets/vertebral-6-30-2.onnx"}, {"domain", "-1:1"}, {"where", "y0 >= 0.8"}});
  return flags;
}

void add(const std::string& name, const Flags& flags, const std::vector<std::string>& devices) {
  add_timed(name, devices, [flags](benchmark::State& state, const std::string& device) {
    const Json result = run_command("invert", flags, device);
    state.counters["boxes"] = result["boxes_evaluated"].get<double>();
    state.counters["gap"] = result["gap"].get<double>();
    return result["seconds"]["search"].get<double>();
  });
}

}  // namespace

void add_inversions() {
  add("network/gap=0.0184", network({{"gap", "0.0184"}}), {"cpu", "cuda"});
  add("network/gap=1e-3", network({{"gap", "1e-3"}}), {"cuda"});
  add("network/gap=1e-3,linear", network({{"gap", "1e-3"}, {"enclosure", "linear"}}), {"cuda"});
  add("network/gap=1e-4", network({{"gap", "1e-4"}}), {"cuda"});
  add("network/grid,eps=0.125", network({{"eps", "0.125"}, {"strategy", "grid"}}), {"cpu", "cuda"});
  add("network/grid,eps=0.0625", network({{"eps", "0.0625"}, {"strategy", "grid"}}), {"cuda"});
  add("griewank/eps=1e-5", {{"problem", "datasets/griewank.mbx"}, {"eps", "1e-5"}},
      {"cpu", "cuda"});
  add("ring/eps=1e-5", {{"problem", "datasets/ring.mbx"}, {"eps", "1e-5"}}, {"cpu", "cuda"});
}

}  // namespace tessera::bench
