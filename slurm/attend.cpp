#include "slurm/attend.hpp"

#include <fmt/core.h>

#include <cmath>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/child.hpp"
#include "core/environment.hpp"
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

class Attendant {
 public:
  Attendant(const Options& options, const Attendance& attendance)
      : options_(options), attendance_(attendance), folder_(options.text("checkpoint")) {}

  Status run() {
    const Ledger before = Ledger::read(folder_ / "attempts");
    const bool goes_on = before.successor == job_ || (before.job == job_ && first_.restarts > 0);
    if (const auto last = before.successor == job_ ? standing_of(before.job) : std::nullopt;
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
    if (!first_.may_requeue) chain();
    counts_attempts_ = ledger_.write(folder_ / "attempts");
    attendance_.tell(fmt::format("job {} {}", job_, goes_on ? "goes on" : "starts"));
    try {
      return decide(launch());
    } catch (const InputError& error) {
      return end(Status::bad_input, error.what());
    }
  }

 private:
  static std::string own_job() {
    std::string job = slurm_job();
    if (job.empty()) throw InputError("attend is for batch scripts; see tessera submit --dry-run");
    return job;
  }

  // A busy controller may not answer at once.
  [[nodiscard]] Standing standing() const {
    for (int tries = 1;; ++tries, std::this_thread::sleep_for(5s)) {
      try {
        return standing_of(job_).value_or(Standing{});
      } catch (const Error& error) {
        if (tries == 12 || error.status() == Status::bad_input) throw;
      }
    }
  }

  // Returns the job's status, or the launcher's if the job left none.
  int launch() {
    const fs::path status_file = fs::absolute(folder_ / ("status-" + job_));
    const fs::path stop_file = status_file.string() + stop_suffix;
    for (const fs::path& file : {status_file, stop_file}) fs::remove(file);
    Child launcher(options_.texts("launch"),
                   {fmt::format("{}={}", status_variable, status_file.string())});
    const double limit = first_.seconds_left.value_or(INFINITY);
    const double warning =
        options_.has("warning") ? options_.real("warning") : std::min(default_warning, limit / 4);
    for (double due = limit - warning; !launcher.status(false) && !attendance_.stop && !is_late_;) {
      std::this_thread::sleep_for(50ms);
      if (running_.seconds() < due) continue;
      // The limit may have been raised, or the job suspended.
      const double spare = standing().seconds_left.value_or(INFINITY) - warning;
      due = running_.seconds() + spare;
      is_late_ = spare < 2;
    }
    if (is_late_) attendance_.tell("the time limit is near, so the job stops with a checkpoint");
    std::ofstream(stop_file).close();
    launcher.signal(SIGUSR1);
    for (Stopwatch waited; !launcher.status(false); std::this_thread::sleep_for(50ms)) {
      if (waited.seconds() < last_wait) continue;
      if (standing().state != "RUNNING") break;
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
    const Standing now = standing();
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
    if (now.preempted && now.state != "RUNNING" && ledger_.successor == "0") chain();
    if (first_.may_requeue && ledger_.successor == "0") {
      const std::string refusal = requeue(job_);
      if (refusal.empty()) return go_on("the job is requeued");
      attendance_.tell(refusal);
    }
    if (ledger_.successor == "0") chain();
    ledger_.write(folder_ / "attempts");
    if (ledger_.successor == "0")
      return end(Status::failed, "the job can be neither requeued nor followed by another");
    if (const auto next = standing_of(ledger_.successor); !next || !next->is_queued())
      return end(Status::failed,
                 fmt::format("job {}, which was to follow, was cancelled", ledger_.successor));
    return go_on("the job goes on as job " + ledger_.successor);
  }

  void chain() {
    try {
      std::vector<std::string> flags{"--dependency=afterany:" + job_};
      const std::string task = environment_value("SLURM_ARRAY_TASK_ID");
      if (!task.empty()) flags.push_back("--array=" + task);
      ledger_.successor = submit(options_.text("script"), flags) + (task.empty() ? "" : "_" + task);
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
    if (ledger_.successor != "0") cancel(ledger_.successor);
    attendance_.tell(
        status == Status::done ? why : why + ". It does not go on until it is submitted again");
    return status;
  }

  const Options& options_;
  const Attendance& attendance_;
  fs::path folder_;
  std::string job_ = own_job();
  Standing first_ = standing();
  Stopwatch running_;
  Ledger ledger_;
  bool is_late_ = false, counts_attempts_ = false;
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

std::string waiting_successor(const std::string& folder) {
  const std::string job = Ledger::read(fs::path(folder) / "attempts").successor;
  return job != "0" && standing_of(job).value_or(Standing{}).is_queued() ? job : "";
}

}  // namespace tessera::slurm
