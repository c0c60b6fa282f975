#include "slurm/queue.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>

#include "core/child.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "slurm/status_file.hpp"

namespace tessera::slurm {
namespace {

using Words = std::vector<std::string>;

constexpr double min_wait = 2;  // for one call

// A failure is final if its message has one of the `refusals`.
Printed call(const Words& command, const Words& settings, double patience, const Words& refusals) {
  const Stopwatch waited;
  for (double pause = 0.25;; pause = std::min(2 * pause, 8.0)) {
    Printed answer =
        run_program(command, settings, std::max(patience - waited.seconds(), min_wait));
    const auto is_said = [&](const std::string& words) {
      return answer.err.find(words) != std::string::npos;
    };
    if (answer.status == 0 || std::ranges::any_of(refusals, is_said) ||
        waited.seconds() + pause > patience)
      return answer;
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
  }
}

// A user's profile may set these variables, and they then hide jobs even from --jobs.
std::string squeue(Words flags, double patience) {
  const std::string forgotten = "Invalid job id";
  flags.insert(flags.begin(), {"squeue", "--noheader"});
  const Printed answer = call(flags,
                              {"SQUEUE_ACCOUNT", "SQUEUE_LICENSES", "SQUEUE_NAMES",
                               "SQUEUE_PARTITION", "SQUEUE_QOS", "SQUEUE_USERS"},
                              patience, {forgotten});
  if (answer.status != 0 && answer.err.find(forgotten) == std::string::npos)
    throw Error("squeue failed: " + answer.err);
  return answer.out;
}

// sbatch hands all of its environment to the job, where Slurm overwrites only what applies to that
// job. The rest would pass for the job's own: a task of an array, memory, threads, GPUs or a rank.
bool describes_an_allocation(const std::string& name) {
  static const std::set<std::string> of_the_site{"SLURM_CONF",     "SLURM_CONF_SERVER",
                                                 "SLURM_CLUSTERS", "SLURM_JWT",
                                                 "SLURM_SACK_KEY", "SLURM_SACK_JWKS"};
  if (of_the_site.contains(name)) return false;
  for (const char* start : {"SLURM_", "SLURMD_", "SRUN_", "PMI_", "PMIX_", "OMPI_COMM_WORLD_"}) {
    if (name.starts_with(start)) return !name.starts_with("PMIX_MCA_");
  }
  return name == status_variable;
}

// The variables that the job of this script is not to have.
Words withheld_from(const std::string& script) {
  Words names;
  for (char** setting = environ; *setting != nullptr; ++setting) {
    const std::string name = split(*setting, '=')[0];
    if (describes_an_allocation(name)) names.push_back(name);
  }
  if (!slurm_job().empty())
    names.insert(names.end(), {"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "TMPDIR"});
  // sbatch lets its variables win over a script's own lines.
  const std::string text = read_file(script);
  for (const auto& [flag, variable] : {std::pair{"account=", "ACCOUNT"},
                                       {"partition=", "PARTITION"},
                                       {"time=", "TIMELIMIT"},
                                       {"gres=", "GRES"},
                                       {"mem=", "MEM_PER_NODE"},
                                       {"output=", "OUTPUT"},
                                       {"job-name=", "JOB_NAME"},
                                       {"qos=", "QOS"}}) {
    if (text.find(std::string("\n#SBATCH --") + flag) != std::string::npos)
      names.push_back(std::string("SBATCH_") + variable);
  }
  return names;
}

std::string number_in(const Printed& answer, const std::string& script) {
  if (answer.status != 0)
    throw InputError("Slurm refused " + script + ": " + join(split(answer.err, '\n'), "; "));
  // A site may print lines of its own first, and a cluster's name may follow.
  return split(split(answer.out, '\n').back(), ';').front();
}

}  // namespace

bool JobState::is_queued() const {
  return state.ends_with("ING") || state.starts_with("REQUEUE") || state == "SUSPENDED" ||
         state == "STOPPED" || state == "RESV_DEL_HOLD" || state == "SPECIAL_EXIT";
}

std::optional<JobState> job_state_of(const std::string& job, double patience) {
  const Words fields = split(
      squeue({"--states=all", "--jobs=" + job,
              "--Format=State:|,TimeLeft:|,Requeue:|,RestartCnt:|,PreemptTime:|,Reason:|,JobID:|"},
             patience),
      '|');
  if (fields.size() < 7) return std::nullopt;
  return JobState{fields[0],
                  seconds_in(fields[1]),
                  fields[2] != "0",
                  static_cast<int>(parse_integer(fields[3]).value_or(0)),
                  fields[4].find_first_of("0123456789") != std::string::npos,
                  fields[5] == "TimeLimit",
                  fields[0] == "NODE_FAIL" || fields[5] == "NodeDown",
                  fields[6]};
}

std::vector<QueuedJob> queued_jobs() {
  std::vector<QueuedJob> jobs;
  for (const std::string& line :
       split(squeue({"--all", "--me", "--states=PD,CF,R,S,ST,RQ,RH,SE", "--format=%i %o"},
                    usual_patience),
             '\n')) {
    const std::size_t space = line.find(' ');
    if (space != std::string::npos) jobs.push_back({line.substr(0, space), line.substr(space + 1)});
  }
  return jobs;
}

// A count of threads that was set within an allocation is that allocation's.
std::string submit(const std::string& script) {
  Words withheld = withheld_from(script);
  if (!slurm_job().empty()) withheld.emplace_back("OMP_NUM_THREADS");
  return number_in(run_program({"sbatch", "--parsable", script}, withheld), script);
}

// A call that failed may have queued the job all the same. Of two successors, one then finds the
// checkpoint folder in use, and ends.
std::string submit_successor(const std::string& script, double patience) {
  Words command{"sbatch", "--parsable", "--dependency=afterany:" + slurm_job()};
  const std::string task = environment_value("SLURM_ARRAY_TASK_ID");
  if (!task.empty()) command.push_back("--array=" + task);
  command.push_back(script);
  const Printed answer =
      call(command, withheld_from(script), patience, {"Invalid", "denied", "violates"});
  return number_in(answer, script) + (task.empty() ? "" : "_" + task);
}

std::string requeue(const std::string& job, double patience) {
  const Printed answer = call({"scontrol", "requeue", job}, {}, patience,
                              {"Invalid", "denied", "disabled", "Only batch"});
  return answer.status == 0 ? "" : "scontrol says: " + answer.err;
}

void cancel(const std::string& job, double patience) {
  call({"scancel", job}, {}, patience, {"Invalid", "denied", "already"});
}

std::optional<double> seconds_in(const std::string& time) {
  const std::vector<std::string> halves = split(time, '-');
  std::vector<std::string> parts = split(halves.back(), ':');
  if (halves.size() > 2 || parts.size() > 3) return std::nullopt;
  if (halves.size() == 1 && parts.size() < 3) parts.insert(parts.begin(), "0");
  parts.insert(parts.begin(), halves.size() == 2 ? halves[0] : "0");
  double seconds = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].empty() || parts[i].find_first_not_of("0123456789") != std::string::npos)
      return std::nullopt;
    seconds += parse_real(parts[i]).value_or(0) * std::array{86400, 3600, 60, 1}.at(i);
  }
  return seconds;
}

}  // namespace tessera::slurm
