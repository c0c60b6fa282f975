#include "core/environment.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace tessera {

std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string this_kernel() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  return boot;
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string slurm_job() {
  const std::string task = environment_value("SLURM_ARRAY_TASK_ID");
  return task.empty() ? environment_value("SLURM_JOB_ID")
                      : environment_value("SLURM_ARRAY_JOB_ID") + "_" + task;
}

}  // namespace tessera
