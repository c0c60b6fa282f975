// `tessera train tsetlin`.
#include <fmt/core.h>
#include "learn/train_job.hpp"
#include "learn/tsetlin/calibration.hpp"
#include "learn/tsetlin/cost.hpp"
#include "learn/tsetlin/model.hpp"
#include "learn/tsetlin/result.hpp"
#include "learn/tsetlin/seeds.hpp"

namespace tessera::tsetlin {
namespace {

void tell_of_idle_ranks(const Context& context, const Machine& machine, std::int64_t ranks) {
  if (ranks <= machine.banks()) return;
  context.notice(fmt::format(
      "{} only {} of the {} ranks can train; the others speed up reading and scoring, but not "
      "training. {}--seeds uses every rank",
      machine.target.is_regression() ? "in regression"
      : machine.settings.coalesced   ? "all classes share their clauses, so"
                                     : "each class trains on one rank, so",
      machine.banks(), ranks, machine.settings.sparse ? "" : "More --threads or a GPU can, and "));
}

Data prepare(Context& context, const Parameters& given) {
  const int ranks = context.cluster().size();
  Data data = load_data(context, given, std::nullopt, [&](const Machine& machine, RowCounts rows) {
    context.offer_gpu(gpu_pays(machine, rows, given.epochs, ranks, 1, context.device().threads),
                      bytes_needed(machine, rows, ranks, true, 1));
  });
  tell_of_idle_ranks(context, data.machine, ranks);
  Run::require_memory(context, data);
  return data;
}

// A checkpoint has this beside the state of the run that is under way.
struct Stage {
  void fields(Archive& a) {
    a.optional("calibration", calibration).optional("temperature", temperature);
  }
  std::optional<Calibration::State> calibration;
  std::optional<double> temperature;
};

// Any calibration comes first, and then the machine's own run.
class Trainer final : public Learner {
 public:
  using Parameters = tsetlin::Parameters;
  using Result = tsetlin::Result;
  static constexpr store::Format format = model_format;

  Trainer(Context& context, Parameters& given)
      : context_(context), given_(given), data_(prepare(context, given)) {
    data_.resolve(given);
  }

  static std::unique_ptr<Job> make_list(Context& context, Parameters& given) {
    return make_seeds_job(context, given, train_one<Trainer, Parameters>);
  }

  static void check(Context& context, const Parameters& given, JobCheck how) {
    if (given.seeds) {
      tell_of_ranks_without_seeds(context, *given.seeds, how.ranks);
      if (how.reads_all) load_data(context, given, given.seeds->first);
    } else if (how.reads_all) {
      tell_of_idle_ranks(context, load_data(context, given, std::nullopt).machine, how.ranks);
    } else if (how.ranks > 1) {
      context.notice(
          fmt::format("each class trains on one rank, so the {} ranks all train only if there are "
                      "as many classes",
                      how.ranks));
    }
  }

  void start(const Saved* saved, Segments& /*segments*/) override {
    const Stage stage = saved != nullptr ? saved->state.as<Stage>() : Stage();
    if (stage.temperature) data_.machine.sample_temperature = stage.temperature;
    if (saved != nullptr ? stage.calibration.has_value() : Calibration::is_needed(data_, given_)) {
      calibration_.emplace(context_, data_, given_,
                           stage.calibration.value_or(Calibration::State()));
    } else {
      run_.emplace(context_, data_, given_);
    }
    Run& own = run();
    if (saved == nullptr) return own.begin();
    own.restore(saved->state);
    for (const SavedRun& part : SavedRun::all_in(*saved))
      part.visit([&](int number) { return own.owns(number); },
                 [&](const SavedClass& one) { own.load(one, part.entry.is_best); });
    own.end_loading();
  }

  bool end_early() override { return run_ && run_->end_early(); }
  [[nodiscard]] bool is_trained() const override { return run_ && run_->finished(); }
  [[nodiscard]] bool in_lockstep() const override { return run().is_scoring(); }
  void step() override { run().step(); }
  std::vector<std::uint64_t> contribution() override { return {run().contribution()}; }

  void on_reduced(std::span<const std::uint64_t> sums) override {
    run().on_reduced(sums[0]);
    if (!calibration_ || !run().finished()) return;
    const std::optional<double> temperature = calibration_->end_fold();
    if (!temperature) return;
    data_.machine.sample_temperature = temperature;
    calibration_.reset();
    run_.emplace(context_, data_, given_).begin();
  }

  Document save(store::Writer& file) override {
    saved_work_ = calibration_ ? calibration_->work_done() : 1 + run().work_done();
    ShardWriter shard(file);
    run().save_classes(shard);
    shard.finish();
    Stage stage{{}, data_.machine.sample_temperature};
    if (calibration_) stage.calibration = calibration_->state();
    return stage.calibration || stage.temperature ? run().state().with(Document::of(stage))
                                                  : run().state();
  }

  bool finish(const ModelWriter& writer) override {
    scores_ = run().conclude();
    digest_ = run().digest();
    if (!writer.is_wanted()) return true;
    const Coverage coverage = run().coverage();
    if (!context_.cluster().is_root()) run().write_classes(nullptr);
    writer.write(format, Document::of(result()), [&](store::Writer& file) {
      write_machine(file, data_.machine);
      run().write_classes(&file);
      write_coverage(file, coverage);
    });
    return true;
  }

  [[nodiscard]] std::string phase() const override {
    if (calibration_) return "calibrate";
    return run().finished() ? "store" : run().is_scoring() ? "score" : "train";
  }

  [[nodiscard]] Progress progress() const override {
    const History& history = data_.machine.history;
    const auto epochs = static_cast<double>(given_.epochs);
    if (!run_) return {0, epochs, "calibrating the probabilities", saved_work_};
    Progress progress{run_->epochs_done(), epochs, "in the first epoch", saved_work_};
    if (history.size() == 0) return progress;
    const SetValues& last = history.epochs.back().scores;
    const Set set = headline_set(last);
    progress.text =
        fmt::format("after epoch {}, {} {} {}", history.size(), name_of(set),
                    name_of(history.metric), format_score(history.metric, last[set].value_or(0)));
    return progress;
  }

  [[nodiscard]] Report report() const override {
    Result whole = result();
    whole.history = data_.machine.history;
    return report_of(whole);
  }

 private:
  Run& run() { return calibration_ ? calibration_->run() : run_.value(); }
  [[nodiscard]] const Run& run() const { return calibration_ ? calibration_->run() : run_.value(); }

  [[nodiscard]] Result result() const {
    const Machine& machine = data_.machine;
    Result result;
    result.digest = digest_;
    result.scores = scores_ ? *scores_ : data_.scores(machine.history.size());
    if (digest_ && run().kept_epochs() < machine.history.size())
      result.kept_epoch = run().kept_epochs();
    result.omissions = data_.omissions;
    if (!machine.target.is_regression()) result.classes = machine.target.classes;
    result.settings = machine.settings;
    result.columns = machine.schema.features.size();
    result.bits = machine.shape().features;
    result.terms = machine.vocabulary.size();
    result.is_multi_label = machine.target.is_multi_label();
    result.epochs = machine.history.size();
    result.specificity = machine.search.centre;
    if (machine.image.is_given()) result.image = machine.image;
    return result;
  }

  Context& context_;
  Parameters given_;
  Data data_;
  std::optional<Calibration> calibration_;
  std::optional<Run> run_;
  std::optional<std::string> digest_;
  std::optional<Scores> scores_;
  double saved_work_ = 0;
};

}  // namespace

LearnerKind kind() {
  return learner_kind<Trainer>(
      {"train tsetlin",
       "Train a Tsetlin machine, whose logical clauses vote for a class or a value.",
       "tessera train tsetlin train.csv --test test.csv --label income --clauses 2000 -o tm.h5"},
      {{"setup", "calibrate", "train", "score", "store"}, "the seeds, or else the clauses"},
      load_model);
}

}  // namespace tessera::tsetlin
