#include "jobs/runner.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "jobs/input_watch.hpp"
#include "jobs/record.hpp"
#include "jobs/resolved.hpp"
#include "jobs/saver.hpp"
#include "mpi/ballot.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

constexpr double news_interval = 2;

class Runner {
 public:
  // The output may lie in the checkpoint folder, so the saver makes that first.
  Runner(Context& context, const JobKind& kind, const Options& options, const Options& runner,
         const Supervision& supervision, Launch launch)
      : cluster_(context.cluster()),
        context_(context),
        runner_(runner),
        resolved_(options),
        only_reads_(launch == Launch::so_far),
        supervision_(supervision),
        seconds_({{"start", supervision.since_launch.seconds()}}),
        saver_(context, options, runner, supervision, launch) {
    if (cluster_.is_root()) {
      context.notices(require_new_output(options, kind.writes));
      inputs_.emplace(options, [this, &options] { return has_recorded_inputs(options); });
    }
    PendingRecord pending(cluster_, kind.command, options);
    const auto record = [&]() -> const Json& {
      if (record_.is_null()) record_ = pending.get();
      return record_;
    };
    saver_.inspect(record);
    // The job opens its inputs while they are digested, so an autosave is found only after that.
    Json resolved = make_job(kind, options);
    saver_.look_further(record());
    if (saver_.found() && resolved_options(*saver_.found()) != resolved)
      resolved = make_job(kind, options);
    if (only_reads_) {
      saver_.begin_to_read(*job_);
      job_->end_early();
    } else {
      saver_.begin(*job_, resolved);
    }
    check_inputs();
    charge("setup");
  }

  Report run() {
    if (only_reads_) return report(work());
    try {
      saver_.save_at_start();
      charge_checkpoint();
      const bool finished = work();
      check_inputs();
      finished ? saver_.finish() : saver_.save_for_stop();
      charge_checkpoint();
      return report(finished);
    } catch (const DiskFull& error) {
      if (!saver_.can_resume()) throw with_result(error);
      throw Error(
          fmt::format("{}. Make room, then go on with: {}", error.what(), saver_.resume_command()),
          Status::stopped);
    } catch (const store::WriteFailed& error) {
      if (!saver_.can_resume() && error.status() != Status::bad_input) throw with_result(error);
      throw;
    }
  }

 private:
  enum Vote : std::uint8_t { stop, checkpoint, runner_votes };

  // Returns the values that it has for the options that were left out.
  Json make_job(const JobKind& kind, const Options& options) {
    const std::optional<Manifest>& found = saver_.found();
    job_.reset();
    resolved_ = options;
    if (found) {
      store::blame(saver_.folder(),
                   [&] { resolved_ = with_resolved(options, resolved_options(*found)); });
      if (revision_of(found->record) == 1) resolved_.mark_first_revision();
    }
    if (resolved_.is_first_revision() && kind.rereading != nullptr && !only_reads_)
      require_same_table(kind.rereading(context_, resolved_));
    job_ = kind.make(context_, resolved_);
    return found ? resolved_options(*found) : resolved_options(options, job_->resolved());
  }

  void require_same_table(const std::string& difference) const {
    if (difference.empty()) return;
    const std::string folder = shell_word(saver_.folder());
    throw InputError(fmt::format(
        "{0} holds a job of Tessera 0.1.0, whose table is now read differently: {1}. The folder is "
        "left as it is. Train anew in another folder; to have the model so far, run: tessera "
        "resume {0} --so-far -o model.h5",
        folder, difference));
  }

  [[nodiscard]] bool has_recorded_inputs(const Options& options) const {
    Cluster alone;
    const Json now = make_record(alone, record_.at("command"), options);
    return now.at("inputs") == record_.at("inputs") &&
           now.value("linked", Json()) == record_.value("linked", Json());
  }

  void check_inputs() {
    if (inputs_) inputs_->check();
  }

  // There is no checkpoint, so what was found so far is told with the error.
  [[nodiscard]] Error with_result(const Error& error) const {
    saver_.discard();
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
      const bool may_pause = job_->stage() != Job::Stage::publishing && !only_reads_;
      if (may_pause && sums[stop] > 0) return false;
      if ((may_pause && sums[checkpoint] > 0) || (next == Job::Next::checkpoint && !only_reads_)) {
        saver_.save();
        charge("checkpoint");
      }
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
    Ballot::Votes all = job_->ballot();
    all.insert(all.begin(), {asked || late ? 1U : 0U, saver_.is_due() ? 1U : 0U});
    return all;
  }

  void show(double done_before, double seconds) {
    const Progress progress = job_->progress();
    std::optional<double> left;
    if (progress.total > progress.done && progress.done > done_before) {
      left = (progress.total - progress.done) * seconds / (progress.done - done_before);
    }
    if (supervision_.show) supervision_.show(progress, left);
    if (since_news_.seconds() < news_interval) return;
    since_news_.lap();
    check_inputs();
    if (!saver_.takes_news()) return;
    saver_.publish({{"job", record_},
                    {"result", job_->report().values},
                    {"ranks", cluster_.size()},
                    {"progress",
                     {{"share", progress.total > 0 ? Json(progress.share()) : Json()},
                      {"seconds_left", left ? Json(*left) : Json()},
                      {"text", progress.line(left)}}}});
  }

  // A run that saves nothing has no such phase.
  void charge_checkpoint() {
    if (saver_.can_resume()) charge("checkpoint");
  }

  void charge(const std::string& phase) {
    seconds_[phase] = seconds_.value(phase, 0.0) + phase_.lap();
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
      report.values["checkpoint"] = saver_.folder().string();
      report.say("stopped", "go on with: " + saver_.resume_command());
    }
    return report;
  }

  Cluster& cluster_;
  Context& context_;
  const Options& runner_;
  Options resolved_;  // as the job has them
  bool only_reads_;
  const Supervision& supervision_;
  Json seconds_;
  Stopwatch since_news_, phase_;
  Saver saver_;
  Json record_;
  std::optional<InputWatch> inputs_;  // on the root
  std::unique_ptr<Job> job_;
};

}  // namespace

std::vector<Option> runner_options() {
  return {
      {"checkpoint", OptionType::path, "DIR",
       "keep checkpoints here, and resume from one that is there (default: a folder that is named "
       "after the job, and removed when it is done)"},
      {"checkpoint-every", OptionType::positive, "SECONDS",
       fmt::format("time between checkpoints (default: {}, or what the job had)",
                   default_checkpoint_interval)},
      {"no-autosave", OptionType::flag, "",
       "without --checkpoint, start afresh, and save only if the job is stopped"},
      {"max-time", OptionType::positive, "SECONDS", "stop with a checkpoint after this long"},
  };
}

Report run_job(Context& context, const JobKind& kind, const Options& options, const Options& runner,
               const Supervision& supervision, Launch launch) {
  return Runner(context, kind, options, runner, supervision, launch).run();
}

}  // namespace tessera
