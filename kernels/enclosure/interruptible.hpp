// Bounds a batch in such a way that a stop need not wait for a large network.
#pragma once

#include <chrono>
#include <future>
#include "core/interrupt.hpp"
#include "kernels/enclosure/batch.hpp"

namespace tessera::kernels {

// Beyond this many operations for a box, a batch may take a CPU a tenth of a second.
inline constexpr double slow_on_cpu = 2e7;

// Calls `work(halt)` on another thread, and meanwhile watches for an interrupt on this one. Throws
// Interrupted after setting `halt`, once the work has returned.
template <class Work>
void run_interruptibly(const Work& work) {
  volatile int halt = 0;
  std::future<void> running = std::async(std::launch::async, [&] { work(&halt); });
  try {
    while (running.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready)
      check_interrupt();
  } catch (...) {
    halt = 1;
    running.wait();
    throw;
  }
  running.get();
}

// For a kernel on the CPU.
template <class T>
void bound_interruptibly(const EnclosureKernel<T>& kernel, Batch<T> batch) {
  if (kernel.shape().operations < slow_on_cpu) return kernel.bound(batch);
  run_interruptibly([&](const volatile int* halt) {
    batch.halt = halt;
    kernel.bound(batch);
  });
}

}  // namespace tessera::kernels
