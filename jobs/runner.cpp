#include "jobs/runner.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <ctime>

#include "core/text.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/claim.hpp"
#include "jobs/record.hpp"
#include "mpi/ballot.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

constexpr double default_interval = 60;
constexpr double news_interval = 2;

bool has_named_folder(const Options& options, const Options& runner) {
  return runner.has("checkpoint") && !options.flag("estimate");
}

// A job that was given no folder still needs one for a stop, and for its segments.
fs::path choose_folder(Cluster& cluster, const Options& options, const Options& runner,
                       const Supervision& supervision) {
  if (has_named_folder(options, runner)) return runner.text("checkpoint");
  const fs::path beside = !supervision.scratch.empty() ? supervision.scratch
                          : options.has("output") ? fs::path(options.text("output")).parent_path()
                                                  : "";
  return beside /
         cluster.broadcast(fmt::format("tessera-{}-{}.checkpoint", std::time(nullptr), getpid()));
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
        checkpoints_(context, choose_folder(cluster_, options, runner, supervision)) {
    seconds_["start"] = supervision.since_launch.seconds();
    if (runner.has("checkpoint-every") && !runner.has("checkpoint")) {
      throw InputError("--checkpoint-every needs --checkpoint DIR");
    }
    if (cluster_.is_root()) check_places(options, kind.writes);
    PendingRecord pending(cluster_, kind.command, options);
    const std::optional<Manifest> found = store::undamaged(checkpoints_.folder(), [&] {
      return checkpoints_.find([&](const Manifest& manifest) {
        if (record_.is_null()) record_ = pending.get();
        require_same_job(record_, manifest.record, options.declared(), checkpoints_.folder());
      });
    });
    job_ = kind.make(context_, options);
    if (record_.is_null()) record_ = pending.get();

    if (found) {
      interval_ = found->settings.value("checkpoint-every", interval_);
      context.notice(fmt::format("resuming from checkpoint {} in {}", found->number,
                                 checkpoints_.folder().string()));
    }
    if (runner.has("checkpoint-every")) interval_ = runner.real("checkpoint-every");
    if (claim_) claim_->confirm();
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

  // The output may lie in the checkpoint folder, so that is made first.
  void check_places(const Options& options, Written writes) {
    if (named_folder_) {
      claim_ = std::make_unique<Claim>(checkpoints_.folder());
    } else if (runner_.has("max-time") && !options.has("output") && supervision_.scratch.empty() &&
               access(".", W_OK) != 0) {
      throw InputError(
          "--max-time needs --checkpoint DIR here, as the working folder is read-only");
    }
    context_.notices(require_new_output(options, writes));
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
      if (cluster_.is_root()) show(done_before, working.seconds());
    }
  }

  Ballot::Votes step_until_counted(Ballot& ballot) {
    for (;;) {
      job_->step();
      if (auto sums = ballot.count(job_->in_lockstep())) return *sums;
    }
  }

  Ballot::Votes votes() {
    if (supervision_.poll) supervision_.poll();
    const bool asked = supervision_.stop != nullptr && supervision_.stop->load();
    const bool late =
        runner_.has("max-time") && supervision_.since_launch.seconds() >= runner_.real("max-time");
    const bool due = named_folder_ && since_checkpoint_.seconds() >= interval_;
    Ballot::Votes all = job_->ballot();
    all.insert(all.begin(), {asked || late ? 1U : 0U, due ? 1U : 0U});
    return all;
  }

  void show(double done_before, double seconds) {
    const Progress progress = job_->progress();
    std::optional<double> left;
    if (progress.total > progress.done && progress.done > done_before) {
      left = (progress.total - progress.done) * seconds / (progress.done - done_before);
    }
    if (supervision_.show) supervision_.show(progress, left);
    if (!claim_ || since_news_.seconds() < news_interval) return;
    claim_->confirm();
    claim_->publish({{"job", record_},
                     {"result", job_->report().values},
                     {"ranks", cluster_.size()},
                     {"progress",
                      {{"share", progress.total > 0 ? Json(progress.share()) : Json()},
                       {"seconds_left", left ? Json(*left) : Json()},
                       {"text", progress.line(left)}}}});
    since_news_.lap();
  }

  void save(bool finished) {
    if (claim_) claim_->confirm();
    Manifest manifest{};
    manifest.record = record_;
    const Progress progress = job_->progress();
    manifest.settings = {{"checkpoint-every", interval_},
                         {"progress", progress.kept.value_or(progress.done)}};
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
    std::array total{cluster_.bytes_sent()};
    std::array most = total;
    cluster_.all_reduce(host_view(total), Reduction::sum);
    cluster_.all_reduce(host_view(most), Reduction::max);
    report.values["bytes_sent"] = {{"total", total[0]}, {"most", most[0]}};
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
  std::unique_ptr<Claim> claim_;  // on the root
  Checkpoints checkpoints_;
  Json record_;
  std::unique_ptr<Job> job_;
  double interval_ = default_interval;
  Stopwatch since_checkpoint_, since_news_, phase_;
  Json seconds_ = Json::object();
};

}  // namespace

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
