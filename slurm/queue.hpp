// Slurm, through its own commands. A busy controller often fails to answer, so a call that takes a
// `patience` is tried again and again for so many seconds.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tessera::slurm {

struct JobState {
  std::string state;  // such as PENDING, RUNNING or COMPLETING
  std::optional<double> seconds_left = std::nullopt;
  bool may_requeue = false;
  int restarts = 0;
  bool preempted = false, timed_out = false, lost_node = false;
  std::string number = {};  // its own, also if it is a task of an array

  [[nodiscard]] bool is_queued() const;
};

inline constexpr double usual_patience = 30;

// Returns nothing if Slurm has forgotten the job. Throws Error if it does not answer.
std::optional<JobState> job_state_of(const std::string& job, double patience = usual_patience);

struct QueuedJob {
  std::string number, script;
};
// This user's jobs that wait or run. Throws Error if Slurm does not answer.
std::vector<QueuedJob> queued_jobs();

// These return the job's number, and throw InputError with Slurm's reason. The job inherits nothing
// of an allocation that the caller is in.
std::string submit(const std::string& script);
// Queues a job that starts once the calling batch job has ended.
std::string submit_successor(const std::string& script, double patience);
// Returns Slurm's reason if it refuses.
std::string requeue(const std::string& job, double patience);
void cancel(const std::string& job, double patience);

// Parses a time as Slurm writes it: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
std::optional<double> seconds_in(const std::string& time);

}  // namespace tessera::slurm
