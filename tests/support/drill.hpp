// Jobs that keep their checkpoints in the scratch folder's `run`, and are killed.
#pragma once

#include "tests/support/process.hpp"

namespace tessera::test {

inline const Words in_run{"--checkpoint", "run"};
inline const Words often{"--checkpoint-every", "0.01"};
inline const Words resume{"resume", "run", "--json"};

// Those that have a manifest, or those that have none; oldest first.
std::vector<fs::path> checkpoints(const Scratch& scratch, bool committed = true);
fs::path newest(const Scratch& scratch);

// Kills the job again and again, each time on other ranks, and then lets it end. Every other kill
// waits for a checkpoint to be half written.
Outcome run_with_kills(const Scratch& scratch, const Words& job, const std::vector<Words>& devices,
                       unsigned seed);

}  // namespace tessera::test
