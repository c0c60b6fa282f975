#include "kernels/device/tasks.hpp"

#include <omp.h>

namespace tessera::kernels {

Teams Teams::for_tasks(const Device& device, long long width, std::size_t bytes) {
  if (!device.gpu) return {device.threads, 1};
  constexpr std::size_t resident_threads = 1 << 17;
  constexpr std::size_t scratch_bytes = 1 << 28;
  const auto threads = static_cast<int>(std::clamp((width + 31) / 32 * 32, 32LL, 256LL));
  const std::size_t count = std::min(resident_threads / threads, scratch_bytes / (bytes + 1) + 1);
  return {static_cast<int>(count), threads};
}

void share_among_threads(int threads, long long tasks,
                         const std::function<void(int, long long, long long)>& run) {
  if (threads == 1 || tasks < 2) return run(0, 0, tasks);
  const long long parts = std::min(tasks, 8LL * threads);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (long long part = 0; part < parts; ++part)
    run(omp_get_thread_num(), tasks * part / parts, tasks * (part + 1) / parts);
}

}  // namespace tessera::kernels
