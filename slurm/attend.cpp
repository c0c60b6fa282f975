#include "slurm/attend.hpp"

#include <fmt/core.h>

#include <cmath>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/child.hpp"
#include "core/environment.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "slurm/queue.hpp"
#include "slurm/status_file.hpp"

namespace tessera::slurm {
namespace fs = std::filesystem;
using namespace std::chrono_literals;

namespace {

constexpr double default_warning = 120;
// Slurm's SIGKILL usually follows its SIGTERM after 30 s, and the job must be requeued by then.
constexpr double last_wait = 20;
// Slurm gets only this long to answer where the job's time is running and it can do without.
constexpr double brief_patience = 10;

// What one attempt leaves for the next. It is written at the start, as a node may fail at any time.
struct Attempts {
  std::string job = "0", successor = "0";
  double progress = 0;
  int idle = 0;  // attempts in a row before this one that made none

  static Attempts read(const fs::path& path) {
    Attempts found;
    return std::ifstream(path) >> found.job >> found.successor >> found.progress >> found.idle
               ? found
               : Attempts();
  }
  // Returns whether it could.
  bool write(const fs::path& path) const {
    const fs::path draft = path.string() + ".partial";
    return std::ofstream(draft) << fmt::format("{} {} {} {}\n", job, successor, progress, idle)
                                << std::flush &&
           std::rename(draft.c_str(), path.c_str()) == 0;
  }
};

// Returns nothing if Slurm does not answer. A job that it has forgotten has no state.
std::optional<JobState> ask_about(const std::string& job, double patience) {
  try {
    return job_state_of(job, patience).value_or(JobState{});
  } catch (const InputError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// What a job can tell of itself without Slurm's controller.
JobState presumed_state(const std::string& script) {
  JobState job_state{"RUNNING", std::nullopt, true};
  job_state.restarts =
      static_cast<int>(parse_integer(environment_value("SLURM_RESTART_COUNT")).value_or(0));
  const std::string limit = "#SBATCH --time=";
  for (const std::string& line : split(read_file(script), '\n')) {
    if (line == "#SBATCH --no-requeue") job_state.may_requeue = false;
    if (line.starts_with(limit)) job_state.seconds_left = seconds_in(line.substr(limit.size()));
  }
  if (job_state.seconds_left == 0) job_state.seconds_left.reset();
  if (const auto end = parse_integer(environment_value("SLURM_JOB_END_TIME")))
    job_state.seconds_left = static_cast<double>(*end - std::time(nullptr));
  return job_state;
}

class Attendant {
 public:
  Attendant(const AttendParameters& parameters, const Attendance& attendance)
      : parameters_(parameters), attendance_(attendance), folder_(parameters.checkpoint) {
    if (job_.empty()) throw InputError("attend is for batch scripts; see tessera submit --dry-run");
    first_ = presumed_state(parameters.script);
    deadline_ = first_.seconds_left.value_or(INFINITY);
    first_ = job_state(brief_patience).value_or(first_);
  }

  Status run() {
    const Attempts before = Attempts::read(folder_ / "attempts");
    const bool goes_on = before.successor == job_ || (before.job == job_ && first_.restarts > 0);
    if (const auto last =
            before.successor == job_ ? ask_about(before.job, patience()) : std::nullopt;
        last && last->state == "CANCELLED")
      return end(Status::failed, fmt::format("job {} was cancelled", before.job));
    attendance_.free_folder(goes_on ? before.job : "");
    attempts_ = {job_, "0", attendance_.progress(), 0};
    if (goes_on)
      attempts_ = {job_, "0", std::max(attempts_.progress, before.progress),
                   attempts_.progress > before.progress ? 0 : before.idle + 1};
    if (attempts_.idle > parameters_.retries) return give_up(attempts_.idle);

    std::error_code left_to_the_job;
    fs::create_directories(folder_, left_to_the_job);
    // Without requeueing, only a job that waits already can follow a failed node.
    if (!first_.may_requeue) chain(brief_patience);
    counts_attempts_ = attempts_.write(folder_ / "attempts");
    attendance_.tell(fmt::format("job {} {}", job_, goes_on ? "goes on" : "starts"));
    try {
      return decide(launch());
    } catch (const InputError& error) {
      return end(Status::bad_input, error.what());
    }
  }

 private:
  // Returns nothing if Slurm does not answer. An answer also renews the deadline, since the limit
  // may have been raised, or the job suspended.
  std::optional<JobState> job_state(double patience) {
    std::optional<JobState> now = ask_about(job_, patience);
    // A job that sbatch queued from a task of an array has that task's variables.
    if (const std::string number = environment_value("SLURM_JOB_ID");
        now && job_ != number && now->number != number) {
      for (const char* name : {"SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"}) unsetenv(name);
      now = ask_about(job_ = number, patience);
    }
    if (!now || now->state.empty()) return std::nullopt;
    deadline_ = running_.seconds() + now->seconds_left.value_or(INFINITY);
    has_answer_ = true;
    return now;
  }

  // One call may take a part of the time that is left, as others are to follow it.
  [[nodiscard]] double patience() const {
    const double left = attendance_.stop ? last_wait : deadline_ - running_.seconds();
    return std::clamp(left / 4, 2.0, 2 * usual_patience);
  }

  [[nodiscard]] double warning() const {
    return parameters_.warning.value_or(std::min(default_warning, deadline_ / 4));
  }

  // A launcher that has lost a host may wait for it long after all ranks have ended, so one that
  // outlasts its job is killed.
  bool has_ended(Child& launcher) {
    if (launcher.status(false)) return true;
    if (!since_end_ && since_look_.seconds() > 1) {
      since_look_.lap();
      if (std::error_code absent; fs::exists(status_file_, absent)) since_end_.emplace();
    }
    if (!since_end_ || since_end_->seconds() < last_wait) return false;
    attendance_.tell("the job has ended but its launcher has not, so that is killed");
    launcher.signal(SIGKILL);
    return launcher.status(true).has_value();
  }

  // When in doubt about the limit, the job stops in time for the one that was last known.
  void wait_for_a_reason_to_stop(Child& launcher) {
    for (double asked = running_.seconds(); !has_ended(launcher) && !attendance_.stop;) {
      std::this_thread::sleep_for(50ms);
      if (running_.seconds() < deadline_ - warning() &&
          (has_answer_ || running_.seconds() < asked + brief_patience))
        continue;
      job_state(std::min(brief_patience, warning() / 8));
      asked = running_.seconds();
      is_late_ = deadline_ - warning() - asked < 2;
      if (is_late_)
        return attendance_.tell("the time limit is near, so the job stops with a checkpoint");
    }
  }

  // Returns the job's status, or the launcher's if the job left none.
  int launch() {
    status_file_ = fs::absolute(folder_ / ("status-" + job_));
    const fs::path stop_file = status_file_.string() + stop_suffix;
    for (const fs::path& file : {status_file_, stop_file}) fs::remove(file);
    Child launcher(parameters_.launch,
                   {fmt::format("{}={}", status_variable, status_file_.string())});
    wait_for_a_reason_to_stop(launcher);
    std::ofstream(stop_file).close();
    launcher.signal(SIGUSR1);
    for (Stopwatch waited; !has_ended(launcher); std::this_thread::sleep_for(50ms)) {
      if (waited.seconds() < last_wait) continue;
      const std::optional<JobState> now = job_state(0);
      if (now ? now->state != "RUNNING" : running_.seconds() > deadline_) break;
      waited.lap();
    }
    int status = launcher.status(false).value_or(1);
    // srun may exit with 0 when it loses a node.
    if (status == 0 && !attendance_.is_finished()) status = 1;
    if (int left = 0; std::ifstream(status_file_) >> left) status = left;
    for (const fs::path& file : {status_file_, stop_file}) fs::remove(file);
    return status;
  }

  Status decide(int status) {
    if (status == static_cast<int>(Status::done)) return end(Status::done, "the job is done");
    if (status == static_cast<int>(Status::bad_input))
      return end(Status::bad_input, "the input must be put right");
    const std::optional<JobState> answer = job_state(patience());
    const JobState now = answer.value_or(JobState{"RUNNING"});
    if (now.restarts > first_.restarts) return go_on("Slurm has requeued the job");
    if (now.state != "RUNNING" && !now.preempted && !now.timed_out && !now.lost_node)
      return end(Status::failed, "the job was cancelled");
    if (attendance_.progress() <= attempts_.progress) {
      if (is_late_ || now.timed_out)
        return end(
            Status::failed,
            "a whole allocation brought no progress; ask for more time, or a shorter --warning");
      if (!counts_attempts_)
        return end(Status::failed,
                   "there was no progress, and " + folder_.string() + " cannot be written");
      if (attempts_.idle >= parameters_.retries) return give_up(attempts_.idle + 1);
    }
    if (status != static_cast<int>(Status::stopped))
      attendance_.tell(fmt::format("the launch ended with status {}", status));
    // While a preempted job winds up, Slurm does not show whether it was cancelled as well. A
    // successor will see that.
    // Nor can a signal be told from a cancellation without an answer.
    const bool may_be_cancelled =
        answer ? now.preempted && now.state != "RUNNING" : attendance_.stop.load();
    if (may_be_cancelled && attempts_.successor == "0") chain(patience());
    if (first_.may_requeue && attempts_.successor == "0") {
      const std::string refusal = requeue(job_, patience());
      if (refusal.empty()) return go_on("the job is requeued");
      attendance_.tell(refusal);
    }
    if (attempts_.successor == "0") chain(2 * patience());
    attempts_.write(folder_ / "attempts");
    if (attempts_.successor == "0")
      return end(Status::failed, "the job can be neither requeued nor followed by another");
    if (const auto next = ask_about(attempts_.successor, 0); next && !next->is_queued())
      return end(Status::failed,
                 fmt::format("job {}, which was to follow, was cancelled", attempts_.successor));
    return go_on("the job goes on as job " + attempts_.successor);
  }

  void chain(double patience) {
    try {
      attempts_.successor = submit_successor(parameters_.script, patience);
    } catch (const InputError& error) {
      attendance_.tell(error.what());
    }
  }

  Status go_on(const std::string& how) {
    attendance_.tell(how);
    return Status::stopped;
  }

  Status give_up(int attempts) {
    return end(Status::failed, counted(attempts, "attempt") + " in a row brought no progress");
  }

  Status end(Status status, const std::string& why) {
    if (attempts_.successor != "0") cancel(attempts_.successor, patience());
    attendance_.tell(
        status == Status::done ? why : why + ". It does not go on until it is submitted again");
    return status;
  }

  const AttendParameters& parameters_;
  const Attendance& attendance_;
  fs::path folder_, status_file_;
  std::string job_ = slurm_job();
  Stopwatch running_, since_look_;
  std::optional<Stopwatch> since_end_;
  JobState first_;
  double deadline_ = INFINITY;  // It is a reading of `running_`.
  Attempts attempts_;
  bool has_answer_ = false, is_late_ = false, counts_attempts_ = false;
};

}  // namespace

void Patience::declare(Declarer& d) {
  d("warning", warning, "SECONDS",
    "Stop with a checkpoint this long before the time limit. The default is 120, or a quarter of a "
    "limit below 8 minutes.")
      .positive();
  d("retries", retries, "N",
    "Number of times to queue the job again after an allocation in which it made no progress.")
      .at_least(0);
}

void AttendParameters::declare(Declarer& d) {
  d.group("Supervision");
  d("launch", launch, "COMMAND...", "The command that starts the job, after --.").argument();
  d("checkpoint", checkpoint, "DIR", "The job's checkpoint folder. It is required.")
      .as(OptionType::path);
  d("script", script, "FILE",
    "The path of this batch script, which is submitted again where jobs cannot be requeued. It is "
    "required.")
      .input();
  Patience::declare(d);
}

Status attend(const AttendParameters& parameters, const Attendance& attendance) {
  require(!parameters.checkpoint.empty(), "--checkpoint is required");
  require(!parameters.script.empty(), "--script is required");
  return Attendant(parameters, attendance).run();
}

std::vector<std::string> attending_jobs(const std::string& folder) {
  const Attempts attempts = Attempts::read(fs::path(folder) / "attempts");
  return {attempts.job, attempts.successor};
}

}  // namespace tessera::slurm
