#include "commands/cross_validation.hpp"

#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/scores.hpp"

namespace tessera {
namespace {

struct FoldParameters {
  void declare(Declarer& d) {
    d.group("Sweep");
    d("folds", count, "K",
      "Number of folds of the cross-validation, which are stratified by the label. With 1, a "
      "single fifth of the rows is scored on.")
        .at_most(10000);
    d("group", group, "COLUMN",
      "Keep the rows that share this column's value, such as a customer's, in one fold. The column "
      "is not learnt from, unless --include names it.");
    d("order-by", time, "COLUMN",
      "Cut the folds in the order of this column of dates or numbers, and train each only on the "
      "rows before it.");
    declare_metric(
        d, metric,
        "What the settings are ranked by, and with --patience what stops each run. With "
        "auto it is auc for two classes, accuracy for more, and the loss in regression.");
  }

  int count = 5;
  std::string group, time;
  std::optional<Metric> metric;
};

// The options of any learner that cross-validation depends on.
struct RowParameters : TrainParameters {
  void declare(Declarer& d) {
    declare_evaluation(d);
    declare_seed(d, "");
    declare_reading(d);
    validation.declare_stopping(d, "", "");
  }
};

bool declares(const JobKind& kind, const std::string& name) {
  return std::ranges::count(kind.options, name, &Option::name) > 0;
}

class CrossValidation final : public SweepSubject {
 public:
  CrossValidation(const LearnerKind& learner, const Options& options)
      : SweepSubject(learner.job, options),
        learner_(learner),
        given_(options.bind<FoldParameters>()) {
    using enum datasets::Folds::Kind;
    require(given_.group.empty() || given_.time.empty(),
            "--group and --order-by exclude each other; give one");
    const auto rows = options.bind<RowParameters>();
    folding_ = {{!given_.group.empty()  ? by_group
                 : !given_.time.empty() ? by_time
                                        : stratified,
                 given_.count, rows.seed.value_or(1), rows.holdout.value_or(0),
                 !given_.metric || given_.metric == Metric::auc ||
                     given_.metric == Metric::average_precision},
                given_.group + given_.time};
    for (const std::string& one : options.bind<SweepParameters>().vary) {
      const std::string name = split(one, '=')[0];
      has_one_loss_ = has_one_loss_ && name != "loss" && name != "quantile";
    }
    require(folding_.holdout == 0 || folding_.kind == stratified,
            "--holdout draws its rows at random, which would mix the groups or the times; put such "
            "rows in a file for --test");
  }

  [[nodiscard]] std::size_t folds() const override { return given_.count; }
  [[nodiscard]] std::vector<std::string> refit_options() const override {
    return {"test", "test-labels", "holdout"};
  }

  void complete(Options& options) const override {
    const auto rows = options.bind<RowParameters>();
    if (given_.metric && rows.validation.patience && !rows.validation.metric)
      options.set("metric", word_of(*given_.metric));
    const auto is_listed = [&](const std::vector<std::string>& lists) {
      return std::ranges::any_of(lists, [&](const std::string& list) {
        return list == given_.group || std::ranges::count(split(list, ','), given_.group) > 0;
      });
    };
    if (!given_.group.empty() && !is_listed(rows.reading.include) &&
        !is_listed(rows.reading.ignore))
      options.set("ignore", given_.group);
    require(folding_.holdout == 0 || rows.seed.value_or(1) == folding_.seed,
            "--holdout follows --seed, so it does not go with --vary seed; use --seeds");
  }

  // The column is looked for as one to keep, and perhaps to ignore, so a message is given the
  // user's flag.
  void check(const Options& options) const override {
    if (folding_.column.empty()) return;
    const auto rows = options.bind<RowParameters>();
    const auto data = std::ranges::find(kind.options, "data", &Option::name);
    datasets::Reading reading = rows.reading;
    const char* flag = given_.time.empty() ? "--group" : "--order-by";
    reading.keep = {folding_.column};
    try {
      datasets::check_first_lines(options.paths_of(*data), reading);
    } catch (const InputError& error) {
      const std::string ignored = "--ignore " + folding_.column;
      throw InputError(replaced(replaced(error.what(), "--keep", flag), ignored,
                                flag + (" " + folding_.column)));
    }
  }

  std::unique_ptr<Job> make(Context& team, Options& options, std::size_t fold) override {
    // The learner need only know that some rows are held out.
    options.set("holdout", 1.0 / std::max(given_.count, 2));
    return learner_.make(team, options,
                         TrialRows{tables_, folding_, static_cast<int>(fold), given_.metric});
  }
  std::unique_ptr<Job> make_refit(Context& context, Options& options) override {
    if (folding_.column.empty()) return kind.make(context, options);
    return learner_.make(context, options, TrialRows{std::make_shared<TeamTables>(), folding_, -1});
  }
  void forget_team() override { *tables_ = {}; }
  [[nodiscard]] bool may_write_segments() const override { return false; }

  // The metric that ranks the settings by default comes first.
  [[nodiscard]] Document metrics_in(const Document& result) const override {
    using enum Metric;
    const auto own = result.as<TrainResult>();
    const Measures& measures = own.scores.measures[Set::holdout];
    const Metric first = own.classes && own.classes->size() == 2 ? auc : accuracy;
    std::vector<std::pair<std::string, double>> listed;
    for (const Metric metric : {loss, rmse, mae, r2, first, first == auc ? accuracy : auc, log_loss,
                                average_precision, balanced_accuracy, f1}) {
      if (const auto value = measures[metric]; value && (metric != loss || has_one_loss_))
        listed.emplace_back(name_of(metric), *value);
    }
    return Document::of(listed);
  }

  [[nodiscard]] Objective objective(const SweepResult::Values& metrics) const override {
    const auto* first = std::ranges::find(metric_names, metrics.at(0).first);
    const Metric chosen = given_.metric.value_or(static_cast<Metric>(first - metric_names.begin()));
    return {name_of(chosen), is_higher_better(chosen)};
  }

 private:
  const LearnerKind& learner_;
  FoldParameters given_;
  Folding folding_;
  bool has_one_loss_ = true;  // If not, the runs' own losses cannot be compared.
  std::shared_ptr<TeamTables> tables_ = std::make_shared<TeamTables>();
};

}  // namespace

bool is_supervised(const LearnerKind& learner) { return declares(learner.job, "holdout"); }

std::vector<Option> cross_validation_options() { return options_of<FoldParameters>(); }

std::unique_ptr<SweepSubject> cross_validation(const LearnerKind& learner, const Options& options) {
  return std::make_unique<CrossValidation>(learner, options);
}

}  // namespace tessera
