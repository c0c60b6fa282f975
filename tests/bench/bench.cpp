#include "tests/bench/bench.hpp"

#include <unistd.h>

namespace tessera::bench {
namespace {

std::filesystem::path scratch_folder() {
  return std::filesystem::temp_directory_path() / ("tessera-bench-" + std::to_string(getpid()));
}

}  // namespace

Json run_command(const std::string& name, const Flags& flags, const std::string& device) {
  const Command& command = command_named(name);
  Options options(command.options);
  options.set("threads", "1");
  if (!device.empty()) options.set("device", device);
  for (const auto& [flag, value] : flags) options.set(flag, value);
  Cluster cluster;
  return command.run({cluster}, options).values.json();
}

kernels::Device open_device(const std::string& name) {
  return {.gpu = name == "cuda" ? kernels::Gpu::open(0) : nullptr};
}

std::string scratch_file(const std::string& name) {
  std::filesystem::create_directories(scratch_folder());
  return scratch_folder() / name;
}

void add_timed(const std::string& name, const std::vector<std::string>& devices,
               const TimedRun& run) {
  for (const std::string& device : devices) {
    if (device == "cuda" && kernels::scan_gpus().visible.empty()) continue;
    const auto measure = [=](benchmark::State& state) {
      for ([[maybe_unused]] const auto iteration : state) {
        try {
          state.SetIterationTime(run(state, device));
        } catch (const Error& error) {
          state.SkipWithError(error.what());
          break;
        }
      }
    };
    benchmark::RegisterBenchmark((device + "/").append(name).c_str(), measure)
        ->UseManualTime()
        ->Iterations(1)
        ->Repetitions(5)
        ->Unit(benchmark::kMillisecond);
  }
}

}  // namespace tessera::bench

// Run it from the top of the source tree.
int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  using namespace tessera::bench;
  add_ceilings();
  add_inversions();
  add_memories();
  add_networks();
  add_products();
  add_reading();
  add_trees();
  add_tsetlin();
  add_vote_counting();
  benchmark::Initialize(&count, arguments);
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  std::filesystem::remove_all(scratch_folder());
}
