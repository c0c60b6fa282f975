// The one loop that runs any job: progress, stops, checkpoints and resuming.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "core/options.hpp"
#include "core/stopwatch.hpp"
#include "jobs/job.hpp"
#include "mpi/context.hpp"

namespace tessera {

// What an engine registers. An option named "output" is the file that its job writes, and
// a flag named "estimate" makes a trial that leaves the checkpoint folder alone.
struct JobKind {
  std::string command;
  std::string summary;
  std::string example;
  std::vector<Option> (*options)();
  // Reads and checks the inputs. Throws InputError.
  std::unique_ptr<Job> (*make)(Context& context, const Options& options);
  // Adds the lines that say what a stored result holds.
  void (*describe)(const Json& result, Report& report);
};

// How a front end watches and stops a run.
struct Supervision {
  // Set on any rank, from anywhere, to stop all ranks with a checkpoint.
  const std::atomic<bool>* stop = nullptr;
  // Called often, on the root.
  std::function<void(const Progress&, std::optional<double> seconds_left)> show = nullptr;
  // --max-time and the total count from here.
  Stopwatch since_launch = {};
};

// Throws InputError if the option "output" is given, and cannot be written or is one of the inputs.
void require_new_output(const Options& options);

// --checkpoint, --checkpoint-every and --max-time.
std::vector<Option> runner_options();

// Collective. Resumes the job if its checkpoint folder holds it. The report's status is `stopped`
// if the job is not finished.
Report run_job(Context& context, const JobKind& kind, const Options& options, const Options& runner,
               const Supervision& supervision = {});

}  // namespace tessera
