// A batch script for a command line that has been checked.
#pragma once

#include <filesystem>

#include "slurm/attend.hpp"

namespace tessera::slurm {

// The options of a job file's [slurm] section.
struct ScriptParameters {
  void declare(Declarer& d);
  // The part of them that a scaling study takes too.
  void declare_allocation(Declarer& d);
  [[nodiscard]] int node_ranks() const {
    return ranks_per_node.value_or(gpus_per_node.value_or(1));
  }

  std::int64_t nodes = 1;
  std::optional<int> gpus_per_node, ranks_per_node, cpus_per_rank;
  std::optional<std::int64_t> mem;
  std::string gpu_type, time, partition, account, launcher, name, log;
  std::vector<std::string> modules, env, sbatch;
  bool chain = false;
  Patience patience;
};

struct Batch {
  std::string name;
  std::filesystem::path log;
  std::vector<std::string> command;  // the program, and its arguments
  std::string checkpoint = {};       // with one, the job is attended
  std::string printed = {};          // a file for standard output, if that is not the log
  std::int64_t ranks = 0;            // in all, in place of the options' nodes
};

// Throws InputError.
std::string script_for(const Batch& batch, const ScriptParameters& given);

// The words of --launcher, or of `otherwise`, and the flags that Tessera needs of it.
std::vector<std::string> launcher_of(const std::string& given, const std::string& otherwise);

}  // namespace tessera::slurm
