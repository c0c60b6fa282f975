// A batch script for a command line that has been checked.
#pragma once

#include <filesystem>

#include "core/options.hpp"

namespace tessera::slurm {

// Those of a job file's [slurm] section.
std::vector<Option> script_options();

struct Batch {
  std::string name;
  std::filesystem::path log;
  std::vector<std::string> command;  // the program, and its arguments
  std::string checkpoint = {};       // with one, the job is attended
  std::string printed = {};          // a file for standard output, if that is not the log
  std::int64_t ranks = 0;            // in all, in place of the options' nodes
};

// Throws InputError.
std::string script_for(const Batch& batch, const Options& options);

// The words of --launcher, or of `otherwise`, and the flags that Tessera needs of it.
std::vector<std::string> launcher_of(const Options& options, const std::string& otherwise);

}  // namespace tessera::slurm
