// `tessera sweep`: each kind of job has a sweep, which is a kind of job too.
#pragma once

#include "commands/commands.hpp"

namespace tessera {

// These return null unless the name is "sweep" and then that of a job.
const JobKind* sweep_named(const std::string& name);
const Command* sweep_command_named(const std::string& name);
// The options that a sweep adds to those of that job.
std::vector<Option> options_for_sweeping(const JobKind& job);
// Moves the paths that --vary lists to --varied-file, where they are inputs like any other: a
// checkpoint knows them by their content, and finds them when they have moved.
void anchor_varied_paths(const JobKind& job, Options& options);

}  // namespace tessera
