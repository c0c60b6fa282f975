#include "jobs/runner.hpp"

#include <fmt/core.h>

#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "jobs/input_watch.hpp"
#include "jobs/record.hpp"
#include "jobs/saver.hpp"
#include "mpi/async_allreduce.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

constexpr double news_interval = 2;

// Work is cut short only once a stop has waited this long for it.
constexpr double interrupt_after = 0.25;

// Stands in for a job that was stopped during its set-up, and keeps what the checkpoint held.
class UnstartedJob final : public Job {
 public:
  void start(const Document& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    if (saved != nullptr) result_ = saved->result;
  }
  void step() override {}
  Next on_reduced(std::span<const std::uint64_t> /*sums*/) override { return Next::go_on; }
  [[nodiscard]] Stage stage() const override { return Stage::restoring; }
  Document save(store::Writer& /*shard*/) override { return {}; }
  [[nodiscard]] std::string phase() const override { return "setup"; }
  [[nodiscard]] Progress progress() const override { return {}; }
  [[nodiscard]] Report report() const override {
    return {result_, {{{"note", "the stop came during the set-up, so this run did no work"}}}};
  }

 private:
  Document result_{Json::object()};
};

class Runner {
 public:
  // The output may lie in the checkpoint folder, so the saver makes that first.
  Runner(Context& context, const JobKind& kind, const Options& options,
         const CheckpointParameters& runner, const Supervision& supervision, Launch launch)
      : cluster_(context.cluster()),
        context_(context),
        runner_(runner),
        resolved_(options),
        only_reads_(launch == Launch::so_far),
        supervision_(supervision),
        seconds_({{"start", supervision.since_launch.seconds()}}),
        saver_(context, options, runner, supervision, launch) {
    if (cluster_.is_root()) {
      context.notices(require_new_output(options.output(), options.input_files(), kind.writes));
      inputs_.emplace(options, [this, &options] { return has_recorded_inputs(options); });
    }
    PendingRecord pending(cluster_, kind.help.name, options, hashing());
    const auto record = [&]() -> const Json& {
      if (record_.is_null()) record_ = pending.get();
      return record_;
    };
    saver_.inspect(record);
    // The job opens its inputs while they are digested, so an autosave is found only after that.
    Json resolved = make_job(kind, options);
    saver_.look_further(record());
    if (saver_.found() && saver_.found()->settings.resolved.json() != resolved)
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
  // The runner's requests come before the job's numbers in each allreduce.
  enum Request : std::uint8_t { stop, checkpoint, request_count };

  // Returns the values that it has for the options that were left out.
  Json make_job(const JobKind& kind, const Options& options) {
    const std::optional<Manifest>& found = saver_.found();
    job_.reset();
    resolved_ = options;
    if (found) {
      store::check_intact(saver_.folder(), [&] {
        resolved_ = with_resolved(options, found->settings.resolved.json());
      });
      if (revision_of(found->record) == 1) resolved_.context.is_first_revision = true;
    }
    if (resolved_.context.is_first_revision && kind.rereading != nullptr && !only_reads_)
      require_same_table(kind.rereading(context_, resolved_));
    job_ = kind.is_made_alone && !only_reads_ ? make_interruptibly(kind)
                                              : kind.make(context_, resolved_);
    return found ? found->settings.resolved.json() : resolved_options(options, resolved_);
  }

  std::unique_ptr<Job> make_interruptibly(const JobKind& kind) {
    std::unique_ptr<Job> job;
    try {
      const InterruptScope scope = interrupt_scope();
      job = kind.make(context_, resolved_);
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): The job stays null.
    }
    std::array is_made{job ? 1 : 0};
    cluster_.all_reduce(host_view(is_made), Reduction::min);
    return is_made[0] > 0 ? std::move(job) : std::make_unique<UnstartedJob>();
  }

  [[nodiscard]] Hashing hashing() const {
    return {(context_.device().threads + 1) / 2, runner_.asks_to_save()};
  }

  [[nodiscard]] bool wants_to_stop() const {
    if (supervision_.poll) supervision_.poll();
    return (supervision_.stop != nullptr && supervision_.stop->load()) ||
           (runner_.max_time && supervision_.since_launch.seconds() >= *runner_.max_time);
  }

  InterruptScope interrupt_scope() {
    return InterruptScope([this] {
      if (since_poll_.seconds() > 0.01) {
        since_poll_.lap();
        if (!since_stop_ && wants_to_stop()) since_stop_.emplace();
      }
      return since_stop_ && since_stop_->seconds() > interrupt_after;
    });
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
    const Json now = make_record(alone, record_.at("command"), options, hashing());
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
    for (const auto& [label, text, kind] : job_->report().lines.all)
      message += fmt::format("\n  {}: {}", label, text);
    return Error(message);
  }

  // Returns whether the job finished.
  bool work() {
    AsyncAllreduce allreduce(cluster_);
    const Stopwatch working;
    const double done_before = job_->progress().done;
    for (;;) {
      allreduce.start(contribution());
      const std::string phase = job_->phase();
      const AsyncAllreduce::Sums sums = step_until_reduced(allreduce);
      const Job::Next next = job_->on_reduced(std::span(sums).subspan(request_count));
      if (next == Job::Next::finish ||
          (!only_reads_ && (sums[stop] + sums[checkpoint] > 0 || next == Job::Next::checkpoint)))
        job_->land();
      charge(phase);
      if (next == Job::Next::finish) return true;
      if (!only_reads_ && sums[stop] > 0) return false;
      if (!only_reads_ && (sums[checkpoint] > 0 || next == Job::Next::checkpoint)) {
        saver_.save();
        charge("checkpoint");
      }
      if (cluster_.is_root()) show(done_before, working.seconds());
    }
  }

  AsyncAllreduce::Sums step_until_reduced(AsyncAllreduce& allreduce) {
    for (;;) {
      try {
        const InterruptScope scope =
            job_->is_interruptible() ? interrupt_scope() : InterruptScope(nullptr);
        job_->step();
      } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): The next allreduce stops.
      }
      if (auto sums = allreduce.result(job_->in_lockstep())) return *sums;
    }
  }

  AsyncAllreduce::Sums contribution() {
    const bool stops = wants_to_stop();
    AsyncAllreduce::Sums all = job_->contribution();
    all.insert(all.begin(), {stops ? 1U : 0U, saver_.is_due() ? 1U : 0U});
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
    saver_.publish(
        Document::of(News{Document(record_), job_->report().values, cluster_.size(),
                          progress.total > 0 ? std::optional(progress.share()) : std::nullopt, left,
                          progress.line(left)})
            .json());
  }

  // A run that saves nothing has no such phase.
  void charge_checkpoint() {
    if (saver_.can_resume()) charge("checkpoint");
  }

  void charge(const std::string& phase) { seconds_[phase] += phase_.lap(); }

  Report report(bool finished) {
    Report report = job_->report();
    for (const auto& [phase, seconds] : job_->timings()) seconds_[phase] = seconds;
    seconds_["total"] = supervision_.since_launch.seconds();
    const Traffic own = cluster_.traffic();
    std::array total{own.bytes};
    std::array max{own.bytes, own.messages, own.collectives, own.steal_attempts, own.waits};
    cluster_.all_reduce(host_view(total), Reduction::sum);
    cluster_.all_reduce(host_view(max), Reduction::max);
    RunSummary summary{finished, context_.device_name(), cluster_.size(), seconds_, total[0],
                       max[0]};
    if (cluster_.size() > 1) {
      summary.traffic = {max[1], max[2], max[3], max[4]};
      summary.hosts = std::ranges::max(cluster_.hosts()) + 1;
    }
    const kernels::Device& device = context_.device();
    report.lines.say(
        "time", fmt::format("{} on {} x {}", format_duration(seconds_["total"]), cluster_.size(),
                            device.gpu ? device.gpu->info().name
                                       : "CPU with " + counted(device.threads, "thread")));
    if (!finished) {
      report.status = Status::stopped;
      report.lines.say("stopped", how_to_go_on(summary));
    }
    report.values = report.values.with(Document::of(summary));
    return report;
  }

  std::string how_to_go_on(RunSummary& summary) const {
    if (supervision_.is_called && !runner_.asks_to_save()) {
      if (cluster_.is_root()) std::filesystem::remove_all(saver_.folder());
      return "nothing is kept; give a checkpoint to go on later";
    }
    summary.checkpoint = saver_.folder();
    return supervision_.is_called ? "call again with the same checkpoint to go on"
                                  : "go on with: " + saver_.resume_command();
  }

  Cluster& cluster_;
  Context& context_;
  const CheckpointParameters& runner_;
  Options resolved_;  // These are the options as the job has them.
  bool only_reads_;
  const Supervision& supervision_;
  Seconds seconds_;
  Stopwatch since_news_, phase_, since_poll_;
  std::optional<Stopwatch> since_stop_;
  Saver saver_;
  Json record_;
  std::optional<InputWatch> inputs_;  // Only the root watches them.
  std::unique_ptr<Job> job_;
};

}  // namespace

void CheckpointParameters::declare(Declarer& d) {
  d.group("Checkpoints");
  d("checkpoint", folder, "DIR",
    "Keep checkpoints in this folder, and resume from one that is already there. By default a job "
    "saves to a folder that is named after it, and removes that when it is done.")
      .as(OptionType::path);
  declare_limits(d);
  d.flag("no-autosave", no_autosave,
         "Without --checkpoint, ignore any automatic checkpoint, and save only if the job is "
         "stopped.");
}

void CheckpointParameters::declare_limits(Declarer& d) {
  d.group("Checkpoints");
  d("checkpoint-every", interval, "SECONDS",
    "Time between checkpoints. The default is 60, or for a resumed job what it had before.")
      .positive();
  d("max-time", max_time, "SECONDS", "Stop after this long, with a checkpoint and exit status 75.")
      .positive();
}

Report run_job(Context& context, const JobKind& kind, const Options& options,
               const CheckpointParameters& runner, const Supervision& supervision, Launch launch) {
  return Runner(context, kind, options, runner, supervision, launch).run();
}

}  // namespace tessera
