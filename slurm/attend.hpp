// What a batch script does around a long job: it stops it before the time limit, and has it go on
// in another allocation until it is done.
#pragma once

#include <atomic>
#include <functional>

#include "core/error.hpp"
#include "core/parameters.hpp"

namespace tessera::slurm {

// The options that a batch script hands on to `attend`.
struct Patience {
  void declare(Declarer& d);

  std::optional<double> warning;
  int retries = 3;
};

struct AttendParameters : Patience {
  void declare(Declarer& d);

  std::string checkpoint, script;
  std::vector<std::string> launch;
};

struct Attendance {
  const std::atomic<bool>& stop;      // A signal to the batch script sets it.
  std::function<double()> progress;   // How far the newest checkpoint has come.
  std::function<bool()> is_finished;  // Whether that checkpoint is of a finished job.
  // Takes the folder from what is left of an earlier job, if one is named. Throws InputError if any
  // other has it.
  std::function<void(const std::string& job)> free_folder;
  std::function<void(const std::string&)> tell;
};

// Runs within a batch job. Returns `stopped` if the job is to go on.
Status attend(const AttendParameters& parameters, const Attendance& attendance);

// The numbers of the last job that attended that checkpoint folder, and of its successor.
std::vector<std::string> attending_jobs(const std::string& folder);

}  // namespace tessera::slurm
