#include "core/environment.hpp"

#include <cstdlib>
#include <filesystem>

namespace tessera {

std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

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
