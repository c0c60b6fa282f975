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
constexpr double brief_patience =
    10;  // with Slurm, where the job's time is running and it can do without

// What one attempt leaves for the next. It is written at the start, as a node may fail at any time.
struct Ledger {
  std::string job = "0", successor = "0";
  double progress = 0;
  int idle = 0;  // attempts in a row before this one that made none

  static Ledger read(const fs::path& path) {
    Ledger found;
    return std::ifstream(path) >> found.job >> found.successor >> found.progress >> found.idle
               ? found
               : Ledger();
  }
  // Returns whether it could.
  bool write(const fs::path& path) const {
    const fs::path draft = path.string() + ".partial";
    return std::ofstream(draft) << fmt::format("{} {} {} {}\n", job, successor, progress, idle)
                                << std::flush &&
           std::rename(draft.c_str(), path.c_str()) == 0;
  }
};

// Nothing if Slurm does not answer. A job that it has forgotten has no state.
std::optional<Standing> ask_about(const std::string& job, double patience) {
  try {
    return standing_of(job, patience).value_or(Standing{});
  } catch (const InputError&) {
    throw;
  } catch (const Error&) {
    return std::nullopt;
  }
}

// What a job can tell of itself without Slurm's controller.
Standing presumed_standing(const std::string& script) {
  Standing standing{"RUNNING", std::nullopt, true};
  standing.restarts =
      static_cast<int>(parse_integer(environment_value("SLURM_RESTART_COUNT")).value_or(0));
  const std::string limit = "#SBATCH --time=";
  for (const std::string& line : split(read_file(script), '\n')) {
    if (line == "#SBATCH --no-requeue") standing.may_requeue = false;
    if (line.starts_with(limit)) standing.seconds_left = seconds_in(line.substr(limit.size()));
  }
  if (standing.seconds_left == 0) standing.seconds_left.reset();
  if (const auto end = parse_integer(environment_value("SLURM_JOB_END_TIME")))
    standing.seconds_left = static_cast<double>(*end - std::time(nullptr));
  return standing;
}

class Attendant {
 public:
  Attendant(const Options& options, const Attendance& attendance)
      : options_(options), attendance_(attendance), folder_(options.text("checkpoint")) {
    if (job_.empty()) throw InputError("attend is for batch scripts; see tessera submit --dry-run");
    first_ = presumed_standing(options.text("script"));
    deadline_ = first_.seconds_left.value_or(INFINITY);
    first_ = standing(brief_patience).value_or(first_);
  }

  Status run() {
    const Ledger before = Ledger::read(folder_ / "attempts");
    const bool goes_on = before.successor == job_ || (before.job == job_ && first_.restarts > 0);
    if (const auto last =
            before.successor == job_ ? ask_about(before.job, patience()) : std::nullopt;
        last && last->state == "CANCELLED")
      return end(Status::failed, fmt::format("job {} was cancelled", before.job));
    attendance_.free_folder(goes_on ? before.job : "");
    ledger_ = {job_, "0", attendance_.progress(), 0};
    if (goes_on)
      ledger_ = {job_, "0", std::max(ledger_.progress, before.progress),
                 ledger_.progress > before.progress ? 0 : before.idle + 1};
    if (ledger_.idle > options_.integer("retries")) return give_up(ledger_.idle);

    std::error_code left_to_the_job;
    fs::create_directories(folder_, left_to_the_job);
    // Without requeueing, only a job that waits already can follow a failed node.
    if (!first_.may_requeue) chain(brief_patience);
    counts_attempts_ = ledger_.write(folder_ / "attempts");
    attendance_.tell(fmt::format("job {} {}", job_, goes_on ? "goes on" : "starts"));
    try {
      return decide(launch());
    } catch (const InputError& error) {
      return end(Status::bad_input, error.what());
    }
  }

 private:
  // Nothing if Slurm does not answer. An answer also renews the deadline, since the limit may have
  // been raised, or the job suspended.
  std::optional<Standing> standing(double patience) {
    std::optional<Standing> now = ask_about(job_, patience);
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
    return options_.real_or("warning", std::min(default_warning, deadline_ / 4));
  }

  // When in doubt about the limit, the job stops in time for the one that was last known.
  void wait_for_a_reason_to_stop(Child& launcher) {
    for (double asked = running_.seconds(); !launcher.status(false) && !attendance_.stop;) {
      std::this_thread::sleep_for(50ms);
      if (running_.seconds() < deadline_ - warning() &&
          (has_answer_ || running_.seconds() < asked + brief_patience))
        continue;
      standing(std::min(brief_patience, warning() / 8));
      asked = running_.seconds();
      is_late_ = deadline_ - warning() - asked < 2;
      if (is_late_)
        return attendance_.tell("the time limit is near, so the job stops with a checkpoint");
    }
  }

  // Returns the job's status, or the launcher's if the job left none.
  int launch() {
    const fs::path status_file = fs::absolute(folder_ / ("status-" + job_));
    const fs::path stop_file = status_file.string() + stop_suffix;
    for (const fs::path& file : {status_file, stop_file}) fs::remove(file);
    Child launcher(options_.texts("launch"),
                   {fmt::format("{}={}", status_variable, status_file.string())});
    wait_for_a_reason_to_stop(launcher);
    std::ofstream(stop_file).close();
    launcher.signal(SIGUSR1);
    for (Stopwatch waited; !launcher.status(false); std::this_thread::sleep_for(50ms)) {
      if (waited.seconds() < last_wait) continue;
      const std::optional<Standing> now = standing(0);
      if (now ? now->state != "RUNNING" : running_.seconds() > deadline_) break;
      waited.lap();
    }
    int status = launcher.status(false).value_or(1);
    // srun may exit with 0 when it loses a node.
    if (status == 0 && !attendance_.is_finished()) status = 1;
    if (int left = 0; std::ifstream(status_file) >> left) status = left;
    for (const fs::path& file : {status_file, stop_file}) fs::remove(file);
    return status;
  }

  Status decide(int status) {
    if (status == static_cast<int>(Status::done)) return end(Status::done, "the job is done");
    if (status == static_cast<int>(Status::bad_input))
      return end(Status::bad_input, "the input must be put right");
    const std::optional<Standing> answer = standing(patience());
    const Standing now = answer.value_or(Standing{"RUNNING"});
    if (now.restarts > first_.restarts) return go_on("Slurm has requeued the job");
    if (now.state != "RUNNING" && !now.preempted && !now.timed_out && !now.lost_node)
      return end(Status::failed, "the job was cancelled");
    if (attendance_.progress() <= ledger_.progress) {
      if (is_late_ || now.timed_out)
        return end(
            Status::failed,
            "a whole allocation brought no progress; ask for more time, or a shorter --warning");
      if (!counts_attempts_)
        return end(Status::failed,
                   "there was no progress, and " + folder_.string() + " cannot be written");
      if (ledger_.idle >= options_.integer("retries")) return give_up(ledger_.idle + 1);
    }
    if (status != static_cast<int>(Status::stopped))
      attendance_.tell(fmt::format("the launch ended with status {}", status));
    // While a preempted job winds up, Slurm does not show whether it was cancelled as well. A
    // successor will see that.
    // Nor can a signal be told from a cancellation without an answer.
    const bool may_be_cancelled =
        answer ? now.preempted && now.state != "RUNNING" : attendance_.stop.load();
    if (may_be_cancelled && ledger_.successor == "0") chain(patience());
    if (first_.may_requeue && ledger_.successor == "0") {
      const std::string refusal = requeue(job_, patience());
      if (refusal.empty()) return go_on("the job is requeued");
      attendance_.tell(refusal);
    }
    if (ledger_.successor == "0") chain(2 * patience());
    ledger_.write(folder_ / "attempts");
    if (ledger_.successor == "0")
      return end(Status::failed, "the job can be neither requeued nor followed by another");
    if (const auto next = ask_about(ledger_.successor, 0); next && !next->is_queued())
      return end(Status::failed,
                 fmt::format("job {}, which was to follow, was cancelled", ledger_.successor));
    return go_on("the job goes on as job " + ledger_.successor);
  }

  void chain(double patience) {
    try {
      ledger_.successor = submit_successor(options_.text("script"), patience);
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
    if (ledger_.successor != "0") cancel(ledger_.successor, patience());
    attendance_.tell(
        status == Status::done ? why : why + ". It does not go on until it is submitted again");
    return status;
  }

  const Options& options_;
  const Attendance& attendance_;
  fs::path folder_;
  std::string job_ = slurm_job();
  Stopwatch running_;
  Standing first_;
  double deadline_ = INFINITY;  // by `running_`
  Ledger ledger_;
  bool has_answer_ = false, is_late_ = false, counts_attempts_ = false;
};

}  // namespace

std::vector<Option> patience_options() {
  return {{"warning", OptionType::positive, "SECONDS",
           fmt::format(
               "stop this long before the time limit (default: {}, or a quarter of a short limit)",
               default_warning)},
          {"retries", OptionType::whole, "N", "after an attempt that brought no progress", "3"}};
}

std::vector<Option> attend_options() {
  std::vector<Option> options = patience_options();
  options.insert(
      options.end(),
      {{"checkpoint", OptionType::path, "DIR", "the job's checkpoint folder"},
       {"script", OptionType::input, "FILE",
        "this batch script, to submit again where jobs cannot be requeued"},
       positional("launch", OptionType::texts, "COMMAND...", "that starts the job, after --")});
  return options;
}

Status attend(const Options& options, const Attendance& attendance) {
  static_cast<void>(options.text("script"));
  return Attendant(options, attendance).run();
}

std::vector<std::string> attending_jobs(const std::string& folder) {
  const Ledger ledger = Ledger::read(fs::path(folder) / "attempts");
  return {ledger.job, ledger.successor};
}

}  // namespace tessera::slurm
