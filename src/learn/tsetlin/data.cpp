#include "learn/tsetlin/data.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/metrics.hpp"
#include "learn/training_data.hpp"
#include "learn/weights.hpp"

namespace tessera::tsetlin {
namespace {

using datasets::Table;

constexpr std::uint64_t max_rows = std::numeric_limits<std::int32_t>::max();

// A model's shape and encoders are fixed once it is trained.
void refuse_changes(const Settings& before, const Settings& after) {
  const std::string reason = " cannot change with --from, which keeps the model's";
  require(after.clauses == before.clauses, "--clauses" + reason);
  require(after.states == before.states, "--states" + reason);
  require(after.fuzzy == before.fuzzy, "--fuzzy" + reason);
  require(after.weighted || !before.weighted, "--unweighted" + reason);
}

std::optional<Set> set_of(datasets::Part part) {
  switch (part) {
    case datasets::Part::training: return Set::training;
    case datasets::Part::holdout: return Set::holdout;
    case datasets::Part::tuning: return Set::tuning;
    case datasets::Part::validation: return Set::validation;
    default: return std::nullopt;
  }
}

class Loader {
 public:
  Loader(Context& context, Parameters given, std::optional<std::uint64_t> seed)
      : context_(context),
        given_(std::move(given)),
        goes_on_(!given_.start_model.empty()),
        machine_(data_.machine) {
    take_settings(seed);
    rows_.emplace(
        context, given_,
        TrainingData::Plan{goes_on_ ? &machine_.schema : nullptr, context.host_memory() / 8});
  }

  Data load() {
    Settings& settings = machine_.settings;
    rows_->split(settings.tuning_step > 0 ? settings.tuning_share : 0, settings.seed);
    if (!goes_on_) fit(rows_->table());
    if (goes_on_ && given_.is_weighted()) weigh_classes(rows_->profile(datasets::Samples::none));
    machine_.target.decision.reset();
    rows_->open_other_tables(machine_.schema, machine_.target);
    add(rows_->table(), goes_on_,
        [&](std::uint64_t row) { return set_of(rows_->partition()(row)); });
    for (const Set set : {Set::validation, Set::test}) {
      if (const auto own = rows_->rows_of(set); own && &own->table != &rows_->table())
        add(own->table, true, [set](std::uint64_t /*row*/) { return std::optional(set); });
    }
    if (std::vector<double>& weights = data_.sets[0].weights;
        std::ranges::adjacent_find(weights, std::not_equal_to()) == weights.end())
      weights = {};
    check_sets();
    data_.omissions = rows_->omissions();
    if (!goes_on_) settings.complete(machine_.classes(), machine_.shape().features, given_);
    if (!goes_on_ || given_.specificity) machine_.search = {settings.specificity};
    return std::move(data_);
  }

 private:
  void take_settings(std::optional<std::uint64_t> seed) {
    if (goes_on_)
      machine_ = read_machine(store::Reader(given_.start_model, model_format), given_.start_model);
    const Settings before = machine_.settings;
    Settings& after = machine_.settings;
    after.apply(given_);
    after.seed = seed.value_or(after.seed);
    given_.holdout = after.holdout;
    if (!goes_on_) {
      machine_.image = Image::declared(given_.image, given_.bits);
      return;
    }
    refuse_changes(before, after);
    if (after.tuning_step != before.tuning_step) machine_.search.tried = 0;
    if (after.holdout + after.tuning_step > 0 &&
        (after.seed != before.seed || after.holdout > before.holdout ||
         (after.tuning_step > 0 && before.tuning_step == 0) || given_.seeds))
      context_.notice(
          "other rows are held out than before, so the model may have been trained on some of "
          "them");
  }

  void weigh_classes(const datasets::Profile& profile) {
    class_weights_ = weights_of_classes(machine_.target, rows_->table().schema().label_column(),
                                        profile, given_.class_weights);
  }

  void fit(const Table& table) {
    const datasets::Profile profile = rows_->profile(given_.bits.threshold || given_.image.window
                                                         ? datasets::Samples::none
                                                         : datasets::Samples::on_all_ranks);
    machine_.schema = table.schema();
    machine_.target = rows_->fit_target(profile, given_.task);
    weigh_classes(profile);
    machine_.history.metric = metric_of(machine_.target);
    given_.bits.is_first_revision = given_.reading.is_first_revision;
    if (machine_.image.is_given()) return machine_.image.fit(table, profile, given_.bits);
    std::vector<std::string> notices;
    machine_.binarizer = Binarizer::fit(table, profile, given_.bits, notices);
    machine_.binarizer.mark_double_columns(profile, machine_.schema);
    rows_->tell(notices);
    if (machine_.binarizer.bits().size() > kernel::max_features)
      throw InputError(fmt::format("the rows make more than {} bits; lower --quantiles",
                                   format_count(kernel::max_features)));
  }

  // Each rank encodes its share, and all get the sum.
  template <class SetOf>
  void add(const Table& table, bool is_new, const SetOf& set_at) {
    const std::size_t words = machine_.shape().row_words;
    const double bytes = 16 * static_cast<double>(table.rows()) * static_cast<double>(words + 2);
    const auto allowed = static_cast<double>(context_.host_memory());
    require(table.rows() <= max_rows,
            fmt::format("{} has more than {} rows", table.path(), format_count(max_rows)));
    require(bytes <= allowed,
            fmt::format("encoding {} takes {} on each rank, and {} is allowed; raise --memory, or "
                        "lower --quantiles",
                        table.path(), format_size(bytes), format_size(allowed)));
    std::vector<kernel::Word> bits(table.rows() * words);
    std::vector<double> labels(table.rows());
    const bool is_weighted = given_.is_weighted() && &table == &rows_->table();
    datasets::Batch weighed;  // It has only the weights of all rows.
    if (is_weighted && !given_.reading.weights.empty()) weighed.weights.resize(table.rows());
    std::vector<std::uint64_t> places(table.rows());
    const std::size_t columns = table.schema().features.size();
    std::vector surprises(rows_->readers().threads, Surprises(columns));
    table.read_own_together(
        rows_->readers().threads,
        [&](const datasets::Batch& batch, int worker) {
          machine_.encode(batch, bits.data() + batch.first_row * words, surprises[worker]);
          std::ranges::copy(batch.labels, labels.data() + batch.first_row);
          std::ranges::copy(batch.places, places.data() + batch.first_row);
          if (!weighed.weights.empty())
            std::ranges::copy(batch.weights, weighed.weights.data() + batch.first_row);
        },
        Table::Values::borrowed);
    for (const Array all : {Array(host_view(bits)), Array(host_view(labels)),
                            Array(host_view(places)), Array(host_view(weighed.weights))})
      rows_->readers().cluster.all_reduce(all, Reduction::sum);
    for (std::size_t worker = 1; worker < surprises.size(); ++worker)
      std::ranges::transform(surprises[worker], surprises[0], surprises[0].begin(), std::plus());
    if (is_new) rows_->tell(tell_surprises(rows_->readers().cluster, table, surprises[0]));

    datasets::Truth truth_of(machine_.target, table);
    for (std::uint64_t row = 0; row < table.rows(); ++row) {
      const std::optional<Set> found = set_at(row);
      if (!found) continue;
      const Set set = *found;
      if (weighed.is_weightless(row)) continue;
      const double truth = truth_of(labels[row], places[row]);
      if (std::isnan(truth)) continue;
      if (set == Set::training && truth == datasets::Truth::unseen &&
          !machine_.target.is_regression())
        throw truth_of.no_such_class(labels[row], places[row]);
      Rows& rows = data_.sets.at(static_cast<std::size_t>(set));
      rows.bits.insert(rows.bits.end(), bits.data() + row * words, bits.data() + (row + 1) * words);
      rows.truths.push_back(truth);
      if (is_weighted && set == Set::training)
        rows.weights.push_back(weight_of_row(weighed, row, truth, class_weights_));
    }
    rows_->tell(truth_of.notices());
    for (const auto& [name, count] : truth_of.unseen_labels()) data_.unseen_labels[name] += count;
  }

  void check_sets() const {
    const Settings& settings = machine_.settings;
    const auto require_rows = [&](Set set, const std::string& purpose) {
      require(data_.rows(set).size() > 0, "no row with a label is left for " + purpose);
    };
    require_rows(Set::training, "training");
    if (settings.holdout > 0) require_rows(Set::holdout, "--holdout");
    if (settings.tuning_step > 0) require_rows(Set::tuning, "--tune-share");
    if (given_.validation.has_rows()) require_rows(Set::validation, "--validation");
    if (!given_.test.empty()) require_rows(Set::test, "--test");
  }

  Context& context_;
  Parameters given_;
  bool goes_on_;
  std::optional<TrainingData> rows_;
  Data data_;
  Machine& machine_;
  std::vector<double> class_weights_;
};

}  // namespace

std::string Data::digest() const {
  Digest all;
  for (const Rows& own : sets) {
    if (own.size() > 0 || &own != &rows(Set::validation))
      all.add(std::span(own.bits)).add(std::span(own.truths));
    if (!own.weights.empty()) all.add(std::span(own.weights));
  }
  return all.hex();
}

Scores Data::scores(std::size_t epochs) const {
  Scores found{.metric = machine.history.metric, .unseen_labels = unseen_labels};
  if (epochs > 0) found.values = machine.history.epochs[epochs - 1].scores;
  for (std::size_t set = 0; set < set_count; ++set) {
    if (sets.at(set).size() == 0 && static_cast<Set>(set) == Set::validation) continue;
    found.rows.at(set) = sets.at(set).size();
    if (machine.target.is_regression() || sets.at(set).size() == 0) continue;
    Metrics metrics(machine.target);
    for (const double truth : sets.at(set).truths) metrics.add(truth, std::max(truth, 0.0));
    found.baselines.at(set) = metrics.baseline();
  }
  return found;
}

void Data::resolve(Parameters& given) const {
  if (!given.start_model.empty()) return;
  given.task = machine.target.task();
  machine.settings.resolve(given);
}

Data load_data(Context& context, Parameters given, std::optional<std::uint64_t> seed) {
  return Loader(context, std::move(given), seed).load();
}

}  // namespace tessera::tsetlin
