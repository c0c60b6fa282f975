// Job files: a command and its options in TOML, for `run`, `submit` and `scale`.
#pragma once

#include <filesystem>

#include "api/commands.hpp"

namespace tessera {

// What those commands do with a file's command, given the options of both.
struct JobFileUse {
  const char* name;
  const char* summary;
  const char* example;
  // Its own options, in groups. A group named after a section takes its values from there.
  std::vector<OptionGroup> (*groups)();
  // Null to run the file's command as it is.
  Report (*run)(const Frontend& frontend, const Command& command, const Options& options);
};

JobFileUse submit_use();
JobFileUse scale_use();
std::vector<Option> study_options();

// The three as they are before a file is named.
std::vector<Command> job_file_commands();

// One of them with the flags of the file's command, and the file's values as presets.
// Throws InputError, with the file's line.
Command with_job_file(const std::string& name, const std::filesystem::path& path);

// The job file's path with another extension.
std::filesystem::path beside_job_file(const Options& options, const std::string& extension);

}  // namespace tessera
