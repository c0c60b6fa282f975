// Slurm, through its own commands.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tessera::slurm {

struct Standing {
  std::string state;  // such as PENDING, RUNNING or COMPLETING
  std::optional<double> seconds_left;
  bool may_requeue = false;
  int restarts = 0;
  bool preempted = false, timed_out = false, lost_node = false;

  [[nodiscard]] bool is_queued() const;
};

// Nothing if Slurm has forgotten the job. Throws Error if it does not answer.
std::optional<Standing> standing_of(const std::string& job);

// The number of a job of this user's that waits or runs with that script; empty if there is none.
std::string job_with(const std::string& script);

// Returns the job's number. Throws InputError with Slurm's reason.
std::string submit(const std::string& script, const std::vector<std::string>& flags = {});
// Returns Slurm's reason if it refuses.
std::string requeue(const std::string& job);
void cancel(const std::string& job);

// Of a time as Slurm writes it: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
std::optional<double> seconds_in(const std::string& time);

}  // namespace tessera::slurm
