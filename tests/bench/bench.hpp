// What the benchmarks share. Each is named DEVICE/NAME, and is run five times.
#pragma once

#include <benchmark/benchmark.h>

#include "commands/commands.hpp"
#include "core/json.hpp"

namespace tessera::bench {

using Flags = std::vector<std::pair<std::string, std::string>>;

// Its JSON, on one thread. `device` may be empty.
Json run_command(const std::string& name, const Flags& flags, const std::string& device);

kernels::Device open_device(const std::string& name);

// A path in a folder that lasts until the program ends.
std::string scratch_file(const std::string& name);

// `run` returns its own time in seconds. A device that is absent is left out.
using TimedRun = std::function<double(benchmark::State&, const std::string& device)>;
void add_timed(const std::string& name, const std::vector<std::string>& devices,
               const TimedRun& run);

void add_ceilings();
void add_inversions();
void add_memories();
void add_networks();
void add_products();
void add_reading();
void add_trees();
void add_tsetlin();
void add_vote_counting();

}  // namespace tessera::bench
