// What a process can learn of where it runs.
#pragma once

#include <string>

namespace tessera {

std::string this_program();
std::string host_name();
// Returns a word that differs between machines, and from one boot to the next.
std::string this_kernel();
// Returns nothing if the variable is not set.
std::string environment_value(const char* name);
// Returns the job's number as Slurm's commands take it, or nothing outside a job. One task of an
// array has the array's own number, so a task goes by ARRAY_TASK.
std::string slurm_job();

}  // namespace tessera
