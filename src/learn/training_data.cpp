#include "learn/training_data.hpp"

#include <fmt/core.h>
#include "core/require.hpp"
#include "learn/metrics.hpp"
#include "learn/predict.hpp"
#include "store/damage.hpp"
#include "store/file.hpp"

namespace tessera {

TrainingData::TrainingData(Context& context, const TrainParameters& parameters, const Plan& plan)
    : context_(context),
      parameters_(parameters),
      readers_(datasets::readers_of(context, plan.cache_bytes)),
      needs_labels_(plan.needs_labels),
      tell_of_batch_([this](const std::string& notice) { tell({notice}); }) {
  const std::vector<std::string> paths = parameters.paths();
  if (plan.batch_rows > 0 && parameters.reads_pipe()) {
    require(paths.size() == 1, "a pipe must be the only training data");
    pipe_ = std::make_unique<datasets::Pipe>(readers_, paths[0], parameters.table_reading(),
                                             plan.batch_rows);
    table_ = pipe_->next(plan.known);
  } else {
    table_ =
        std::make_unique<datasets::Table>(readers_, paths, parameters.table_reading(), plan.known);
  }
  if (needs_labels_) table_->require_labels();
  left_out_ = table_->left_out();
  identifiers_ = (plan.known != nullptr ? *plan.known : table_->schema()).identifiers;
  split(0, parameters.seed.value_or(1));
  tell(table_->notices());
}

Omissions TrainingData::omissions() const {
  Omissions found{identifiers_, left_out_};
  if (!needs_labels_) found.left_out->unlabelled = 0;
  if (tests_) found.test_left_out = tests_->left_out();
  return found;
}

void TrainingData::tell(const std::vector<std::string>& notices) {
  for (const std::string& notice : notices) {
    if (!notice.empty() && told_.insert(notice).second) context_.notice(notice);
  }
}

void TrainingData::check_holdout() {
  struct Earlier {
    void fields(Archive& a) { a.at("options").optional("seed", seed).optional("holdout", holdout); }
    std::uint64_t seed = 1;
    double holdout = 0;
  };
  const std::string& model = parameters_.start_model;
  if (model.empty() || parameters_.holdout.value_or(0) == 0) return;
  const auto before =
      store::undamaged(model, [&] { return store::Reader(model).record<Earlier>("job"); });
  if (parameters_.seed != before.seed || parameters_.holdout > before.holdout)
    tell(
        {fmt::format("other rows are held out than before, so the model may have been trained on "
                     "some of them; it had --seed {} and --holdout {}",
                     before.seed, before.holdout)});
}

void TrainingData::split(double fraction, std::uint64_t seed) {
  partition_ = {seed, table_->rows(), parameters_.holdout.value_or(0), fraction};
}

datasets::Profile TrainingData::profile(datasets::Samples samples,
                                        datasets::Unlabelled unlabelled) const {
  return datasets::profile(readers_, *table_, partition_, samples, unlabelled);
}

datasets::Target TrainingData::fit_target(const datasets::Profile& profile,
                                          std::optional<datasets::Task> task) {
  std::vector<std::string> notices;
  datasets::Target target = datasets::fit_target(*table_, profile, task, notices);
  tell(notices);
  return target;
}

// The label is found as the training file had it, by its name or its place.
void TrainingData::open_tests(const datasets::Schema& training) {
  if (parameters_.test.empty()) return;
  datasets::Reading reading = parameters_.table_reading();
  reading.label.clear();
  reading.weights.clear();
  reading.labels_file = parameters_.test_labels;
  tests_ = std::make_unique<datasets::Table>(datasets::readers_of(context_), parameters_.test,
                                             reading, &training);
  tests_->require_labels();
  // Opening a binary file does not read all of it, and damage should show before the training.
  if (tests_->layout().is_typed && !tests_->layout().is_in_memory)
    tests_->read_own_together(
        context_.device().threads, [](const datasets::Batch&, int) {},
        datasets::Table::Values::borrowed);
  tell(tests_->notices());
}

void TrainingData::score(Model& model, const datasets::Table& table,
                         const datasets::Partition& partition, const std::vector<Set>& sets,
                         Scores& scores) {
  Cluster& cluster = context_.cluster();
  const auto part_of = [](Set set) {
    return set == Set::test         ? datasets::Part::training
           : set == Set::validation ? datasets::Part::tuning
                                    : static_cast<datasets::Part>(set);
  };
  datasets::Truth truth_of(model.target(), table);
  std::vector metrics(sets.size(), Metrics(model.target()));
  std::uint64_t row = 0;
  predict_table(cluster, model, table, false, [&](const PredictedBatch& batch) {
    for (std::size_t i = 0; i < batch.labels.size(); ++i) {
      const datasets::Part part = partition(row++);
      for (std::size_t k = 0; k < sets.size(); ++k) {
        if (part_of(sets[k]) == part)
          metrics[k].add(truth_of(batch.labels[i], batch.places[i]), batch.predictions.values[i]);
      }
    }
  });
  // Cells that are unlike those of training are worth a notice only in other rows than its own.
  if (const std::vector<std::string> notices = model.notices(cluster, table); sets[0] == Set::test)
    tell(notices);
  if (!cluster.is_root()) return;
  for (std::size_t k = 0; k < sets.size(); ++k) {
    require(metrics[k].rows() > 0,
            fmt::format("no row with a label is left for --{}", name_of(sets[k])));
    scores.set(sets[k], metrics[k].score(), metrics[k].rows(), metrics[k].baseline());
  }
  tell(truth_of.notices());
  for (const auto& [label, rows] : truth_of.unseen_labels()) scores.unseen_labels[label] += rows;
}

void TrainingData::score(Model& model, Scores& scores, std::vector<Set> sets) {
  scores.metric = metric_of(model.target());
  if (parameters_.holdout > 0) sets.push_back(Set::holdout);
  if (!sets.empty()) score(model, *table_, partition_, sets, scores);
  if (tests_)
    score(model, *tests_, datasets::Partition::all_for_training(tests_->rows()), {Set::test},
          scores);
}

void TrainingData::complete(Model& model, TrainResult& result, std::vector<Set> sets) {
  score(model, result.scores, std::move(sets));
  result.omissions = omissions();
  if (!model.target().is_regression()) result.classes = model.target().classes;
}

bool TrainingData::next_batch(const datasets::Schema& known,
                              const std::function<std::string(const std::string&)>& reword) {
  while (std::unique_ptr<datasets::Table> next = pipe_->next(&known)) {
    left_out_ += next->left_out();
    for (const std::string& notice : next->notices())
      tell_of_batch_(reword ? reword(notice) : notice);
    if (next->rows() == 0) continue;
    table_ = std::move(next);
    return true;
  }
  return false;
}

std::optional<datasets::Pipe::Bookmark> TrainingData::bookmark() const {
  return pipe_ ? std::optional(pipe_->bookmark()) : std::nullopt;
}

void TrainingData::seek(const std::optional<datasets::Pipe::Bookmark>& bookmark,
                        const std::function<bool()>& advance) const {
  store::expect(bookmark.has_value() == is_pipe());
  if (pipe_) pipe_->seek(*bookmark, advance);
}

}  // namespace tessera
