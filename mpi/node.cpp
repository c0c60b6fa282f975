#include "mpi/node.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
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

// The folders of this process's control group and of those above it, in version 2 of the interface
// and under that controller of version 1.
std::vector<std::filesystem::path> control_groups(const std::string& controller) {
  std::vector<std::filesystem::path> folders;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':'), second = line.find(":/", first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), controller) == 0)
      continue;
    const std::filesystem::path root =
        controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + controller;
    for (std::filesystem::path group = line.substr(second + 2);; group = group.parent_path()) {
      folders.push_back(root / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

std::size_t within_control_group(std::size_t bytes) {
  for (const std::filesystem::path& group : control_groups("memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (std::size_t limit = 0; std::ifstream(group / name) >> limit)
        bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

// In cores; 0 if the group has no quota.
double cpu_quota_of(const std::filesystem::path& group) {
  double quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : 0;
}

// Collective. Each quota is shared among the neighbours that are under it, which know it by its
// folder's inode.
int within_cpu_quota(Cluster& cluster, int threads) {
  std::vector<std::pair<std::string, double>> quotas;
  std::string own;
  for (const std::filesystem::path& group : control_groups("cpu")) {
    struct stat facts {};
    const double cores = cpu_quota_of(group);
    if (cores == 0 || stat(group.c_str(), &facts) != 0) continue;
    own += quotas.emplace_back("<" + std::to_string(facts.st_ino) + ">", cores).first;
  }
  const std::vector<std::string> all = cluster.all_gather(own);
  for (const auto& quota : quotas) {
    const auto sharers = std::ranges::count_if(cluster.neighbours(), [&](int rank) {
      return all[rank].find(quota.first) != std::string::npos;
    });
    threads = static_cast<int>(
        std::clamp<double>(std::floor(quota.second / static_cast<double>(sharers)), 1, threads));
  }
  return threads;
}

}  // namespace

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
  const int share = within_cpu_quota(cluster, std::max(1, CPU_COUNT(&mine) / std::max(sharers, 1)));
  const std::int64_t asked = number_in("OMP_NUM_THREADS");
  if (asked > 0) return static_cast<int>(std::min<std::int64_t>(asked, max_threads));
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
