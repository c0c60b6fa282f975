// Independent tasks, each done by a team: a CPU thread with its vectors, or a block of GPU threads.
// A step is written once, as
//
//     template <class Team> TESSERA_RULE void operator()(Team& team, long long task) const;
//
// and built by TESSERA_SOLO_STEP (solo.hpp) and TESSERA_BLOCK_STEP (block.cuh).
#pragma once

#include <algorithm>
#include <functional>

#include "kernels/device/device.hpp"

namespace tessera::kernels {

// How many teams work at once, each with its own scratch space, and how large one is on a GPU.
struct Teams {
  int count = 1;
  int threads = 1;

  // Sizes the teams for tasks that can use `width` threads each, and need `bytes` of scratch space.
  static Teams for_tasks(const Device& device, long long width, std::size_t bytes = 0);
};

TESSERA_FOR_EACH_ISA(template <class Step>
                     void run_solo(const Step& step, int slot, long long first, long long end);)
template <class Step>
void run_in_blocks(const Gpu& gpu, Teams teams, long long tasks, const Step& step);

// Calls `run(slot, first, end)` for ranges that cover the tasks.
void share_among_threads(int threads, long long tasks,
                         const std::function<void(int, long long, long long)>& run);

// On a GPU this only queues the tasks.
template <class Step>
void run_tasks(const Device& device, Teams teams, long long tasks, const Step& step) {
  if (!device.gpu) {
    share_among_threads(teams.count, tasks, [&](int slot, long long first, long long end) {
      TESSERA_PICK_ISA(device.isa, run_solo<Step>)(step, slot, first, end);
    });
  } else if constexpr (has_cuda) {
    run_in_blocks(*device.gpu, teams, tasks, step);
  }
}

}  // namespace tessera::kernels
