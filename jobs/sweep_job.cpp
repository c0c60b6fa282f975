#include "jobs/sweep_job.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "jobs/record.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

struct RefitState {
  void fields(Archive& a) { a("setting", setting)("resolved", resolved)("state", state); }
  std::size_t setting = 0;
  Document resolved = {}, state = {};
};

// Once the runs are over, it has their outcomes in the pool's own form, and no shards of the
// pool's.
struct SweepState {
  void fields(Archive& a) {
    a("outcomes", outcomes);
    a.optional("runs_are_over", runs_are_over).optional("refit", refit);
  }
  std::vector<TrialOutcome> outcomes;
  bool runs_are_over = false;
  std::optional<RefitState> refit = {};
};

class SweepJob final : public Job {
 public:
  SweepJob(Context& context, std::shared_ptr<SweepRuns> runs, SweepTools tools)
      : context_(context), runs_(std::move(runs)), tools_(std::move(tools)) {
    // A fault in a table that only the refit reads should show before the runs.
    if (runs_->refit_scores() && context.cluster().is_root()) runs_->check(context, {});
  }

  void start(const Document& record, Segments& segments, const Saved* saved) override {
    segments_ = &segments;
    const SweepState state = saved != nullptr ? saved->state.as<SweepState>() : SweepState();
    const auto is_kept = [&](const TrialOutcome& outcome) { return runs_->keeps(outcome); };
    const bool retries = !context_.cluster()
                              .broadcast(std::ranges::all_of(state.outcomes, is_kept) ? "" : "yes")
                              .empty();
    if (saved == nullptr || !state.runs_are_over || retries) {
      pool_ = std::make_unique<TrialPool>(context_, runs_);
      if (saved == nullptr || !state.runs_are_over) return pool_->start(record, segments, saved);
      const Saved without_shards{saved->state, {}, {}, saved->revision};
      return pool_->start(record, segments, &without_shards);
    }
    for (const TrialOutcome& outcome : state.outcomes) outcomes_[outcome.number] = outcome;
    result_ = runs_->result_of(outcomes_);
    store::expect(result_.digest.has_value());
    if (!state.refit || state.refit->setting != result_.best || !runs_->wants_refit()) return;
    refit_state_ = *state.refit;
    const Saved own{refit_state_.state, saved->shards, saved->result.as<SweepResult>().refit,
                    saved->revision};
    begin_refit(&own);
  }

  void end_early() override {
    if (!refit_) throw no_model_yet();
    has_written_ = true;
    refit_->end_early();
  }

  void step() override {
    std::optional<Timed> loading;
    if (refit_ && refit_->phase() == "load") loading.emplace(load_seconds_);
    if (Job* own = inner()) own->step();
  }

  // The runs are saved before anything that could still fail.
  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (pool_) {
      if (pool_->on_reduced(sums) != Next::finish) return Next::go_on;
      pool_->land();
      outcomes_ = pool_->outcomes();
      load_seconds_ = timings().at("load");
      pool_.reset();
      result_ = runs_->result_of(outcomes_);
      return runs_->wants_refit() || lacks_metric() ? Next::checkpoint : Next::go_on;
    }
    if (!std::exchange(has_written_, true)) write_files();
    if (refit_) return refit_->on_reduced(sums);
    require_metric();
    if (!runs_->wants_refit()) return Next::finish;
    refit_state_ = {result_.best.value()};
    segments_->clear();
    begin_refit(nullptr);
    return Next::go_on;
  }

  Document save(store::Writer& shard) override {
    SweepState state{{}, pool_ == nullptr};
    if (pool_) return Document::of(state).with(pool_->save(shard));
    for (const auto& [number, outcome] : outcomes_) state.outcomes.push_back(outcome);
    if (refit_) state.refit = {refit_state_.setting, refit_state_.resolved, refit_->save(shard)};
    return Document::of(state);
  }

  [[nodiscard]] bool in_lockstep() const override {
    return inner() == nullptr || inner()->in_lockstep();
  }
  [[nodiscard]] bool is_interruptible() const override {
    return inner() != nullptr && inner()->is_interruptible();
  }
  std::vector<std::uint64_t> contribution() override {
    return inner() != nullptr ? inner()->contribution() : std::vector<std::uint64_t>();
  }
  void land() override {
    if (Job* own = inner()) own->land();
  }
  [[nodiscard]] Stage stage() const override { return refit_ ? refit_->stage() : Stage::working; }
  [[nodiscard]] bool writes_segments() const override { return runs_->plan().may_write_segments; }
  void seal_segments() override {
    if (refit_) refit_->seal_segments();
  }
  [[nodiscard]] std::string phase() const override {
    return !pool_ && runs_->wants_refit() ? "refit" : "trials";
  }

  // A resumed run goes on only once it has loaded its rows, so an allocation must be longer.
  [[nodiscard]] Seconds timings() const override {
    return {{"load", load_seconds_ + (pool_ ? pool_->timings()["load"] : 0)}};
  }

  // The refit counts as one more run.
  [[nodiscard]] Progress progress() const override {
    const auto runs = static_cast<double>(runs_->plan().count);
    Progress own = pool_ ? pool_->progress() : Progress{runs, runs, "all runs are done", runs};
    own.total += runs_->wants_refit() ? 1 : 0;
    if (!refit_) return own;
    const Progress refit = refit_->progress();
    return {runs + refit.share(), own.total, "refitting the best: " + refit.text,
            runs + 1 + refit.kept.value_or(refit.done)};
  }

  [[nodiscard]] Report report() const override {
    if (pool_) return pool_->report();
    SweepResult result = result_;
    if (refit_) result.refit = refit_->report().values;
    return {Document::of(result), describe_sweep(runs_->job(), result)};
  }

 private:
  [[nodiscard]] Job* inner() const { return pool_ ? pool_.get() : refit_.get(); }
  [[nodiscard]] bool lacks_metric() const { return !result_.best && !result_.metric.empty(); }

  void require_metric() const {
    if (!lacks_metric()) return;
    std::vector<std::string> names;
    const auto good = std::ranges::find(result_.settings, "", &SweepResult::Setting::error);
    for (const auto& [name, spread] : good->metrics) names.push_back(name);
    throw InputError(
        fmt::format("no setting has {} in all its runs, so none is the best; they have {}",
                    quoted_text(result_.metric), join(names, ", ")));
  }

  void write_files() {
    const std::optional<Chart> chart = runs_->given.plot.empty() ? std::nullopt : result_.chart();
    result_.table_file = runs_->given.table;
    if (chart) result_.plot_file = runs_->given.plot;
    if (!chart && !runs_->given.plot.empty())
      context_.notice("no number differs among the settings, so there is no plot");
    if (!context_.cluster().is_root()) return;
    if (chart) store::write_file(result_.plot_file, tools_.draw(*chart, result_.plot_file));
    if (result_.table_file.empty()) return;
    Page::Table table = result_.table(false);
    table.rows.insert(table.rows.begin(), table.header);
    std::string text;
    for (std::vector<std::string>& row : table.rows) {
      for (std::string& cell : row) cell = cell.empty() ? cell : tools_.csv_cell(cell);
      text += join(row, ",") + '\n';
    }
    store::write_file(result_.table_file, text);
  }

  // The output carries the record of a plain job with the best options, and the sweep's table.
  void begin_refit(const Saved* saved) {
    const JobKind& job = runs_->job();
    const Options options = runs_->options_for(refit_state_.setting);
    Json record = portable_record(
        make_record(context_.cluster(), job.help.name, options, {context_.device().threads}),
        job.options);
    SweepResult kept = result_;
    kept.table_file = kept.plot_file = "";
    for (SweepResult::Setting& setting : kept.settings) {
      for (SweepResult::Run& run : setting.runs) run.error = run.error.empty() ? "" : "failed";
      setting.error = setting.error.empty() ? "" : "failed";
    }
    record["sweep"] = Document::of(kept).json();
    refit_ = make_resolved(options, refit_state_.resolved,
                           [&](Options& own) { return runs_->make_refit(context_, own); });
    refit_->start(Document(std::move(record)), *segments_, saved);
  }

  Context& context_;
  std::shared_ptr<SweepRuns> runs_;
  SweepTools tools_;
  Segments* segments_ = nullptr;
  std::unique_ptr<TrialPool> pool_;  // until the runs are over
  TrialOutcomes outcomes_;
  SweepResult result_;
  bool has_written_ = false;
  double load_seconds_ = 0;
  RefitState refit_state_;
  std::unique_ptr<Job> refit_;
};

}  // namespace

std::unique_ptr<Job> make_sweep_job(Context& context, std::shared_ptr<SweepRuns> runs,
                                    const SweepTools& tools) {
  return std::make_unique<SweepJob>(context, std::move(runs), tools);
}

Lines describe_sweep(const JobKind& job, const SweepResult& result) {
  Lines lines = result.describe();
  if (result.refit.is_null()) return lines;
  lines.say("refit",
            result.folds > 0 ? "the best setting, on the rows of all folds" : "the best setting");
  for (const Line& line : job.describe(result.refit).all)
    lines.item(line.kind == Line::Kind::fact ? line.label : "  " + line.label, line.text);
  return lines;
}

}  // namespace tessera
