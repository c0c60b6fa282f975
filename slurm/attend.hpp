// What a batch script does around a long job: it stops it before the time limit, and has it go on
// in another allocation until it is done.
#pragma once

#include <atomic>
#include <functional>

#include "core/error.hpp"
#include "core/options.hpp"

namespace tessera::slurm {

// --warning and --retries, which a script hands on to `attend`.
std::vector<Option> patience_options();
std::vector<Option> attend_options();

struct Attendance {
  const std::atomic<bool>& stop;      // set by a signal to the batch script
  std::function<double()> progress;   // that the newest checkpoint keeps
  std::function<bool()> is_finished;  // by that checkpoint
  // Takes the folder from what is left of an earlier job, if one is named. Throws InputError if any
  // other has it.
  std::function<void(const std::string& job)> free_folder;
  std::function<void(const std::string&)> tell;
};

// Within a batch job. Returns `stopped` if the job is to go on.
Status attend(const Options& options, const Attendance& attendance);

// The numbers of the last job that attended that checkpoint folder, and of any that is to follow
// it.
std::vector<std::string> attending_jobs(const std::string& folder);

}  // namespace tessera::slurm
