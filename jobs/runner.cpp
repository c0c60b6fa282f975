#include "jobs/runner.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "core/text.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/record.hpp"
#include "mpi/ballot.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

constexpr double default_interval = 60;

bool has_named_folder(const Options& options, const Options& runner) {
  return runner.has("checkpoint") && !options.flag("estimate");
}

// A job that was given no folder still needs one for a stop, and for its segments.
fs::path choose_folder(Cluster& cluster, const Options& options, const Options& runner) {
  if (has_named_folder(options, runner)) return runner.text("checkpoint");
  const fs::path beside =
      options.has("output") ? fs::path(options.text("output")).parent_path() : "";
  return beside /
         cluster.broadcast(fmt::format("tessera-{}-{}.checkpoint", std::time(nullptr), getpid()));
}

void check_folder(const fs::path& folder) {
  try {
    store::make_folder(folder);
  } catch (const Error& error) {
    throw InputError(fmt::format("--checkpoint: {}; choose another folder", error.what()));
  }
  if (access(folder.c_str(), W_OK) != 0) {
    throw InputError(
        fmt::format("--checkpoint: {} is read-only; choose another folder", folder.string()));
  }
}

class Runner {
 public:
  Runner(Context& context, const JobKind& kind, const Options& options, const Options& runner,
         const Supervision& supervision)
      : context_(context),
        cluster_(context.cluster()),
        runner_(runner),
        supervision_(supervision),
        named_folder_(has_named_folder(options, runner)),
        checkpoints_(context, choose_folder(cluster_, options, runner)) {
    seconds_["start"] = supervision.since_launch.seconds();
    if (runner.has("checkpoint-every") && !runner.has("checkpoint")) {
      throw InputError("--checkpoint-every needs --checkpoint DIR");
    }
    record_ = make_record(cluster_, kind.command, options);
    const std::optional<Manifest> found = checkpoints_.find([&](const Manifest& manifest) {
      const std::string differs = difference(record_, manifest.record, options.declared());
      if (differs.empty()) return;
      throw InputError(fmt::format(
          "{} holds another job: {}. Put that right, or start this one in another folder",
          checkpoints_.folder().string(), differs));
    });
    if (cluster_.is_root()) check_places(options);
    job_ = make_job(kind, options);

    if (found) {
      interval_ = found->settings.value("checkpoint-every", interval_);
      context.notice(fmt::format("resuming from checkpoint {} in {}", found->number,
                                 checkpoints_.folder().string()));
    }
    if (runner.has("checkpoint-every")) interval_ = runner.real("checkpoint-every");
    checkpoints_.begin(*job_, record_, found);
    charge("setup");
  }

  Report run() {
    try {
      if (named_folder_ && !checkpoints_.can_resume()) save(false);
      const bool finished = work();
      if (named_folder_ || !finished) {
        save(finished);
      } else {
        checkpoints_.remove();
      }
      return report(finished);
    } catch (const DiskFull& error) {
      if (!checkpoints_.can_resume()) throw with_result(error);
      throw Error(fmt::format("{}. Make room, then go on with: {}", error.what(), resume_command()),
                  Status::stopped);
    }
  }

 private:
  enum Vote : std::uint8_t { stop, checkpoint, runner_votes };

  // Bad input leaves no empty checkpoint folder behind.
  std::unique_ptr<Job> make_job(const JobKind& kind, const Options& options) {
    try {
      return kind.make(context_, options);
    } catch (const Error&) {
      if (made_folder_) rmdir(checkpoints_.folder().c_str());
      throw;
    }
  }

  // The output may lie in the checkpoint folder, so that is made first.
  void check_places(const Options& options) {
    if (named_folder_) {
      made_folder_ = !fs::exists(checkpoints_.folder());
      check_folder(checkpoints_.folder());
    } else if (runner_.has("max-time") && !options.has("output") && access(".", W_OK) != 0) {
      throw InputError(
          "--max-time needs --checkpoint DIR here, as the working folder is read-only");
    }
    require_new_output(options);
  }

  // There is no checkpoint, so what was found so far is told with the error.
  [[nodiscard]] Error with_result(const Error& error) const {
    std::error_code ignored;
    if (!named_folder_) fs::remove_all(checkpoints_.folder(), ignored);
    std::string message =
        fmt::format("{}. Nothing could be saved; the result so far is:", error.what());
    for (const auto& [label, text] : job_->report().lines)
      message += fmt::format("\n  {}: {}", label, text);
    return Error(message);
  }

  // Returns whether the job finished.
  bool work() {
    Ballot ballot(cluster_);
    const Stopwatch working;
    const double done_before = job_->progress().done;
    for (;;) {
      ballot.cast(votes());
      const std::string phase = job_->phase();
      const Ballot::Votes sums = step_until_counted(ballot);
      const Job::Next next = job_->agree(std::span(sums).subspan(runner_votes));
      charge(phase);
      if (next == Job::Next::finish) return true;
      if (sums[stop] > 0) return false;
      if (sums[checkpoint] > 0 || next == Job::Next::checkpoint) save(false);
      if (supervision_.show && cluster_.is_root()) show(done_before, working.seconds());
    }
  }

  Ballot::Votes step_until_counted(Ballot& ballot) {
    for (;;) {
      job_->step();
      if (auto sums = ballot.count(job_->in_lockstep())) return *sums;
    }
  }

  Ballot::Votes votes() {
    const bool asked = supervision_.stop != nullptr && supervision_.stop->load();
    const bool late =
        runner_.has("max-time") && supervision_.since_launch.seconds() >= runner_.real("max-time");
    const bool due = named_folder_ && since_checkpoint_.seconds() >= interval_;
    Ballot::Votes all = job_->ballot();
    all.insert(all.begin(), {asked || late ? 1U : 0U, due ? 1U : 0U});
    return all;
  }

  void show(double done_before, double seconds) const {
    const Progress progress = job_->progress();
    std::optional<double> left;
    if (progress.total > progress.done && progress.done > done_before) {
      left = (progress.total - progress.done) * seconds / (progress.done - done_before);
    }
    supervision_.show(progress, left);
  }

  void save(bool finished) {
    Manifest manifest{};
    manifest.record = record_;
    manifest.settings = {{"checkpoint-every", interval_}};
    manifest.finished = finished;
    checkpoints_.commit(*job_, std::move(manifest));
    since_checkpoint_.lap();
    charge("checkpoint");
  }

  void charge(const std::string& phase) {
    seconds_[phase] = seconds_.value(phase, 0.0) + phase_.lap();
  }

  [[nodiscard]] std::string resume_command() const {
    return "tessera resume " + shell_word(checkpoints_.folder().string());
  }

  Report report(bool finished) {
    Report report = job_->report();
    seconds_.update(job_->timings());
    seconds_["total"] = supervision_.since_launch.seconds();
    report.values["finished"] = finished;
    report.values["device"] = context_.device_name();
    report.values["ranks"] = cluster_.size();
    report.values["seconds"] = seconds_;
    const kernels::Device& device = context_.device();
    report.say("time",
               fmt::format("{} on {} x {}", format_duration(seconds_["total"]), cluster_.size(),
                           device.gpu ? device.gpu->info().name
                                      : fmt::format("CPU with {} thread{}", device.threads,
                                                    device.threads == 1 ? "" : "s")));
    if (!finished) {
      report.status = Status::stopped;
      report.values["checkpoint"] = checkpoints_.folder().string();
      report.say("stopped", "go on with: " + resume_command());
    }
    return report;
  }

  Context& context_;
  Cluster& cluster_;
  const Options& runner_;
  const Supervision& supervision_;
  bool named_folder_;
  bool made_folder_ = false;
  Checkpoints checkpoints_;
  Json record_;
  std::unique_ptr<Job> job_;
  double interval_ = default_interval;
  Stopwatch since_checkpoint_, phase_;
  Json seconds_ = Json::object();
};

}  // namespace

void require_new_output(const Options& options) {
  if (!options.has("output")) return;
  store::require_writable(options.text("output"));
  for (const Option& option : options.declared()) {
    std::error_code absent;
    const auto is_output = [&](const std::string& path) {
      return fs::equivalent(path, options.text("output"), absent);
    };
    if (option.is_input() && std::ranges::any_of(options.texts(option.name), is_output)) {
      throw InputError(
          fmt::format("-o {} would replace an input; choose another path", options.text("output")));
    }
  }
}

std::vector<Option> runner_options() {
  return {
      {"checkpoint", OptionType::path, "DIR",
       "keep checkpoints here, and resume from one that is there"},
      {"checkpoint-every", OptionType::positive, "SECONDS",
       fmt::format("time between checkpoints (default: {}, or what the job had)",
                   default_interval)},
      {"max-time", OptionType::positive, "SECONDS", "stop with a checkpoint after this long"},
  };
}

Report run_job(Context& context, const JobKind& kind, const Options& options, const Options& runner,
               const Supervision& supervision) {
  return Runner(context, kind, options, runner, supervision).run();
}

}  // namespace tessera
