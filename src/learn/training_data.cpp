#include "learn/training_data.hpp"

#include <fmt/core.h>
#include "core/require.hpp"
#include "jobs/input_digest.hpp"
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
    pipe_ = std::make_unique<datasets::Pipe>(
        readers_, parameters.copy_of_pipe ? parameters.copy_of_pipe->path() : paths[0],
        parameters.table_reading(), plan.batch_rows);
    table_ = pipe_->next(plan.known);
  } else if (parameters.trial) {
    table_ = parameters.trial->tables->open(context, parameters, plan.known);
  } else {
    table_ =
        std::make_shared<datasets::Table>(readers_, paths, parameters.table_reading(), plan.known);
  }
  if (needs_labels_) table_->require_labels();
  if (const std::optional<TrialRows>& trial = parameters.trial; trial && trial->folding)
    fold_ = trial->tables->fold(context, parameters, *trial->folding, trial->fold);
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

void TrainingData::check_holdout(std::uint64_t seed, std::optional<Holdout> before) {
  struct Record {
    void fields(Archive& a) {
      a.at("options").optional("seed", holdout.seed).optional("holdout", holdout.share);
      a.at("inputs").optional("data", digest);
    }
    Holdout holdout;
    std::string digest;
  };
  const std::string& model = parameters_.start_model;
  const double share = parameters_.holdout.value_or(0);
  if (model.empty() || (share == 0 && !fold_)) return;
  const auto record =
      store::undamaged(model, [&] { return store::Reader(model).record<Record>("job"); });
  if (!before) before = record.holdout;
  if (!fold_ && seed == before->seed && share <= before->share) return;
  // A checkpoint of 0.1.0 must still resume.
  const bool is_same_table = !record.digest.empty() && !parameters_.reading.is_first_revision &&
                             has_digest(parameters_.paths().front(), record.digest);
  const std::string earlier =
      fmt::format("it had --seed {} and --holdout {}", before->seed, before->share);
  if (is_same_table)
    throw InputError(fmt::format(
        "the model of --from was trained on rows that would now {}, so its score would be too "
        "good; {}",
        fold_ ? "be in the folds" : "be held out",
        fold_ ? "sweep without --from, or on rows that it has not seen"
              : earlier + ". Give those again, or score it on other rows with --test"));
  tell(
      {"other rows are held out than before, so the model may have been trained on some of them; " +
       earlier});
}

void TrainingData::split(double fraction, std::uint64_t seed) {
  const double holdout = fold_ ? 0 : parameters_.holdout.value_or(0);
  partition_ = {
      seed, table_->rows(), {holdout, parameters_.validation.fraction(), fraction}, fold_};
}

void TrainingData::free_cache() {
  if (!parameters_.trial && partition_.is_all_training()) table_->forget();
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
std::shared_ptr<datasets::Table> TrainingData::open_table(const std::string& path,
                                                          const std::string& labels_file,
                                                          const datasets::Schema& training) {
  if (path.empty()) return nullptr;
  datasets::Reading reading = parameters_.table_reading();
  reading.label.clear();
  reading.weights.clear();
  reading.labels_file = labels_file;
  auto table =
      std::make_shared<datasets::Table>(datasets::readers_of(context_), path, reading, &training);
  table->require_labels();
  // Opening a binary file does not read all of it, and damage should show before the training.
  if (table->layout().is_typed && !table->layout().is_in_memory)
    table->read_own_together(
        context_.device().threads, [](const datasets::Batch&, int) {},
        datasets::Table::Values::borrowed);
  tell(table->notices());
  return table;
}

void TrainingData::open_other_tables(const datasets::Schema& training,
                                     const datasets::Target& target) {
  const Validation& validation = parameters_.validation;
  validation.check(target);
  if (parameters_.trial && parameters_.trial->metric)
    require_metric_to_suit(*parameters_.trial->metric, target);
  validations_ = open_table(validation.file, validation.labels_file, training);
  tests_ = open_table(parameters_.test, parameters_.test_labels, training);
  if (validation.ranks_rows() && !target.is_multi_label()) require_two_validation_classes(target);
}

void TrainingData::require_two_validation_classes(const datasets::Target& target) const {
  const RowSet rows = rows_of(Set::validation).value();
  datasets::Truth truth_of(target, rows.table);
  std::vector<int> has_class(target.classes.size());
  const auto look = [&](const datasets::Batch& batch, int /*worker*/) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      if (!rows.has(batch.first_row + row)) continue;
      if (const double truth = truth_of(batch.labels[row], batch.places[row]); truth >= 0)
        has_class[static_cast<std::size_t>(truth)] = 1;
    }
  };
  rows.table.read_own_together(1, look, datasets::Table::Values::borrowed);
  context_.cluster().all_reduce(host_view(has_class), Reduction::max);
  require(std::ranges::count(has_class, 1) >= 2,
          "the validation rows do not hold two of the classes, so they can neither rank models nor "
          "choose a threshold; raise --validation, or give a --validation-file that does");
}

std::optional<RowSet> TrainingData::rows_of(Set set) const {
  using datasets::Part;
  const auto part_if = [&](bool exists, Part part) {
    return exists ? std::optional(RowSet{*table_, partition_, part, part == Part::training})
                  : std::nullopt;
  };
  switch (set) {
    case Set::training: return part_if(true, Part::training);
    case Set::holdout: return part_if(parameters_.holdout > 0, Part::holdout);
    case Set::validation:
      return validations_ ? RowSet{*validations_}
                          : part_if(parameters_.validation.fraction() > 0, Part::validation);
    case Set::test: return tests_ ? std::optional(RowSet{*tests_}) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<datasets::Decision> TrainingData::decide(Model& model) {
  const Validation& validation = parameters_.validation;
  if (!validation.threshold) return std::nullopt;
  const int positive = positive_class(model.target(), validation.positive);
  std::array threshold{validation.threshold->value};
  if (validation.chooses_threshold()) {
    Cluster& cluster = context_.cluster();
    Measured found =
        measure_sets(cluster, model, std::array{rows_of(Set::validation).value()}, positive);
    if (cluster.is_root())
      threshold[0] = choose_threshold(*validation.threshold, found.sets[0], found.notices);
    tell(found.notices);
    cluster.broadcast(host_view(threshold));
  }
  return datasets::Decision{positive, threshold[0]};
}

// Each table takes one pass.
void TrainingData::score(Model& model, Scores& scores, std::vector<Set> sets) {
  Cluster& cluster = context_.cluster();
  scores.metric = metric_of(model.target());
  if (model.target().decision && !is_pipe() && sets.empty()) sets = {Set::training};
  scores.note_decision(model.target());
  sets.insert(sets.end(), {Set::validation, Set::holdout, Set::test});
  const int positive = positive_class(model.target(), parameters_.validation.positive);
  for (const datasets::Table* table : {validations_.get(), table_.get(), tests_.get()}) {
    std::vector<Set> own;
    std::vector<RowSet> rows;
    for (const Set set : sets) {
      const std::optional<RowSet> found = rows_of(set);
      if (!found || &found->table != table) continue;
      own.push_back(set);
      rows.push_back(*found);
    }
    if (own.empty()) continue;
    Measured found = measure_sets(cluster, model, rows, positive);
    // Cells that are unlike those of training are worth a notice only in other rows than its own.
    if (const auto notices = model.notices(cluster, *table); table != table_.get()) tell(notices);
    if (!cluster.is_root()) continue;
    for (std::size_t k = 0; k < own.size(); ++k) {
      require(found.sets[k].rows() > 0,
              fmt::format("no row with a label is left for --{}", name_of(own[k])));
      scores.take(own[k], found.sets[k]);
    }
    tell(found.notices);
    for (const auto& [label, count] : found.unseen_labels) scores.unseen_labels[label] += count;
  }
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
