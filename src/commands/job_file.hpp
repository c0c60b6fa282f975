// Job files: a command and its options in TOML, for `run`, `sweep`, `submit` and `scale`.
#pragma once

#include "commands/commands.hpp"

namespace tessera {

// What those commands do with a file's command, given the options of both.
struct JobFileUse : CommandHelp {
  std::vector<Option> options;  // Those in a group that is named after a section come from there.
  // If it is null, the file's command runs as it is.
  Report (*run)(const Frontend& frontend, const Command& command, const Options& options);
  // Rewrites the help of those options of the file's command that mean something else here.
  void (*explain)(Option& option) = nullptr;
};

JobFileUse submit_use();
JobFileUse scale_use();
std::vector<Option> study_options();

// Returns those commands as they are before a file is named.
std::vector<Command> job_file_commands();

// One of them with the flags of the file's command, and the file's values as presets.
// The file's job becomes a sweep if `sweeps` says so, or if the file has a section [sweep]. Throws
// InputError, with the file's line.
Command with_job_file(const std::string& name, const std::filesystem::path& path,
                      bool sweeps = false);

std::string job_file_of(const Options& options);
// The job file's path with another extension.
std::filesystem::path beside_job_file(const Options& options, const std::string& extension);

}  // namespace tessera
