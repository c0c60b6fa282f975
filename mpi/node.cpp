#include "mpi/node.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "core/environment.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

// The leading number of a variable, or 0.
std::int64_t number_in(const char* variable) {
  return parse_integer(split(environment_value(variable), ',').front()).value_or(0);
}

// The tightest limit on the way from this process's control group to the root.
std::size_t within_control_group(std::size_t bytes) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t older = line.find(":memory:/");  // in version 1
    const bool is_older = older != std::string::npos;
    if (!is_older && !line.starts_with("0::/")) continue;
    const std::filesystem::path root = is_older ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
    for (std::filesystem::path group = line.substr(is_older ? older + 9 : 4);;
         group = group.parent_path()) {
      std::size_t limit = 0;
      if (std::ifstream(root / group / (is_older ? "memory.limit_in_bytes" : "memory.max")) >>
          limit)
        bytes = std::min(bytes, limit);
      if (group.empty()) break;
    }
  }
  return bytes;
}

}  // namespace

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

int fair_threads(Cluster& cluster) {
  cpu_set_t mine;
  CPU_ZERO(&mine);
  sched_getaffinity(0, sizeof mine, &mine);
  const auto masks = cluster.all_gather({reinterpret_cast<const char*>(&mine), sizeof mine});
  int sharers = 0;
  for (const int neighbour : cluster.neighbours()) {
    cpu_set_t common;
    std::memcpy(&common, masks[neighbour].data(), sizeof common);
    CPU_AND(&common, &common, &mine);
    sharers += CPU_COUNT(&common) > 0 ? 1 : 0;
  }
  const std::int64_t asked = number_in("OMP_NUM_THREADS");
  if (asked > 0) return static_cast<int>(std::min<std::int64_t>(asked, max_threads));
  const int share = std::max(1, CPU_COUNT(&mine) / std::max(sharers, 1));
  // A site need not bind tasks to the cores that it gave them.
  const std::int64_t given = number_in("SLURM_CPUS_PER_TASK");
  return given > 0 && given < share ? static_cast<int>(given) : share;
}

std::size_t fair_host_memory(const Cluster& cluster) {
  std::size_t bytes = within_control_group(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const std::int64_t mebibytes :
       {number_in("SLURM_MEM_PER_NODE"),
        number_in("SLURM_MEM_PER_CPU") * number_in("SLURM_CPUS_ON_NODE"),
        number_in("SLURM_MEM_PER_GPU") * number_in("SLURM_GPUS_ON_NODE")}) {
    if (mebibytes > 0) bytes = std::min(bytes, static_cast<std::size_t>(mebibytes) << 20U);
  }
  bytes /= cluster.neighbours().size();
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0)
    bytes = std::min<std::size_t>(bytes, space.rlim_cur);
  return bytes / 5 * 4;
}

}  // namespace tessera
