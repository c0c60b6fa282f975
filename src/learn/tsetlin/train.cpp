// `tessera train tsetlin`.
#include <fmt/core.h>
#include "learn/train_job.hpp"
#include "learn/tsetlin/model.hpp"
#include "learn/tsetlin/result.hpp"
#include "learn/tsetlin/run.hpp"
#include "learn/tsetlin/seeds.hpp"

namespace tessera::tsetlin {
namespace {

void tell_of_idle_ranks(const Context& context, int classes, std::int64_t ranks) {
  if (ranks <= classes) return;
  context.notice(fmt::format(
      "{} only {} of the {} ranks can train; the others speed up reading and scoring, but not "
      "training. More --threads or a GPU can, and --seeds uses every rank",
      classes == 1 ? "in regression" : "each class trains on one rank, so", classes, ranks));
}

Data prepare(Context& context, const Parameters& given) {
  const Cluster& cluster = context.cluster();
  Data data = load_data(context, given, std::nullopt);
  tell_of_idle_ranks(context, data.machine.classes(), cluster.size());
  context.offer_gpu(gpu_pays(data, given, cluster.size(), 1, context.device().threads),
                    bytes_needed(data, cluster.size(), true, 1));
  return data;
}

class Trainer final : public Learner {
 public:
  using Parameters = tsetlin::Parameters;
  using Result = tsetlin::Result;
  static constexpr store::Format format = model_format;

  Trainer(Context& context, Parameters& given)
      : context_(context),
        epochs_(given.epochs),
        data_(prepare(context, given)),
        run_(context, data_, given) {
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
      tell_of_idle_ranks(context, load_data(context, given, std::nullopt).machine.classes(),
                         how.ranks);
    } else if (how.ranks > 1) {
      context.notice(
          fmt::format("each class trains on one rank, so the {} ranks all train only if there are "
                      "as many classes",
                      how.ranks));
    }
  }

  void start(const Saved* saved, Segments& /*segments*/) override {
    if (saved == nullptr) return run_.begin();
    run_.restore(saved->state);
    for (const SavedRun& part : SavedRun::all_in(*saved))
      part.visit([&](int number) { return run_.owns(number); },
                 [&](const SavedClass& one) { run_.load(one, part.entry.is_best); });
    run_.end_loading();
  }

  bool end_early() override { return run_.end_early(); }
  [[nodiscard]] bool is_trained() const override { return run_.finished(); }
  [[nodiscard]] bool in_lockstep() const override { return run_.is_scoring(); }
  void step() override { run_.step(); }
  std::vector<std::uint64_t> contribution() override { return {run_.contribution()}; }
  void on_reduced(std::span<const std::uint64_t> sums) override { run_.on_reduced(sums[0]); }

  Document save(store::Writer& file) override {
    saved_work_ = run_.work_done();
    ShardWriter shard(file);
    run_.save_classes(shard);
    shard.finish();
    return run_.state();
  }

  bool finish(const ModelWriter& writer) override {
    scores_ = run_.conclude();
    digest_ = run_.digest();
    if (!writer.is_wanted()) return true;
    const Coverage coverage = run_.coverage();
    if (!context_.cluster().is_root()) run_.write_classes(nullptr);
    writer.write(format, Document::of(result()), [&](store::Writer& file) {
      write_machine(file, data_.machine);
      run_.write_classes(&file);
      write_coverage(file, coverage);
    });
    return true;
  }

  [[nodiscard]] std::string phase() const override {
    return run_.finished() ? "store" : run_.is_scoring() ? "score" : "train";
  }

  [[nodiscard]] Progress progress() const override {
    const History& history = data_.machine.history;
    Progress progress{run_.epochs_done(), static_cast<double>(epochs_), "in the first epoch",
                      saved_work_};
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
  [[nodiscard]] Result result() const {
    const Machine& machine = data_.machine;
    Result result;
    result.digest = digest_;
    result.scores = scores_ ? *scores_ : data_.scores(machine.history.size());
    if (digest_ && run_.kept_epochs() < machine.history.size())
      result.kept_epoch = run_.kept_epochs();
    result.omissions = data_.omissions;
    if (!machine.target.is_regression()) result.classes = machine.target.classes;
    result.settings = machine.settings;
    result.columns = machine.schema.features.size();
    result.bits = machine.shape().features;
    result.epochs = machine.history.size();
    result.specificity = machine.search.centre;
    if (machine.image.is_given()) result.image = machine.image;
    return result;
  }

  Context& context_;
  int epochs_;
  Data data_;
  Run run_;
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
      {{"setup", "train", "score", "store"}, "the seeds, or else the clauses"}, load_model);
}

}  // namespace tessera::tsetlin
