#include "tsetlin/data.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "jobs/record.hpp"
#include "model/metrics.hpp"

namespace tessera::tsetlin {
namespace {

using datasets::Table;

constexpr std::uint64_t most_rows = std::numeric_limits<std::int32_t>::max();

// A model's shape and encoders are fixed once it is trained.
void refuse_changes(const Options& options, const Settings& before, const Settings& after) {
  const auto refuse = [&](const std::string& name) {
    return InputError(fmt::format("--{} cannot change with --from, which keeps the model's", name));
  };
  if (after.clauses != before.clauses) throw refuse("clauses");
  if (after.states != before.states) throw refuse("states");
  if (after.fuzzy != before.fuzzy) throw refuse("fuzzy");
  if (before.weighted && !after.weighted) throw refuse("unweighted");
  require_kept_options(options, {"task", "binarize", "quantiles", "categories", "ignore",
                                 "categorical", "include", "image", "patch", "local"});
}

class Loader {
 public:
  Loader(const datasets::Readers& readers, const Options& options, std::size_t memory)
      : readers_(readers), options_(options), memory_(memory), machine_(data_.machine) {}

  Data load(std::optional<std::uint64_t> seed) {
    const bool goes_on = options_.has("from");
    take_settings(goes_on);
    Settings& settings = machine_.settings;
    settings.seed = seed.value_or(settings.seed);

    datasets::Reading reading(options_);
    const Table table(readers_, options_.text("data"), reading,
                      goes_on ? &machine_.schema : nullptr);
    table.require_labels();
    note(table.notices());
    const datasets::Partition partition(settings.seed, table.rows(), settings.holdout,
                                        settings.tuning_step > 0 ? settings.tuning_share : 0);
    if (!goes_on) fit(table, partition);

    const auto tests = datasets::open_tests(readers_, options_, machine_.schema);
    if (tests) note(tests->notices());
    add(table, goes_on, [&](std::uint64_t row) { return static_cast<Set>(partition(row)); });
    if (tests) add(*tests, true, [](std::uint64_t /*row*/) { return test; });
    check_sets();
    add_left_out(machine_.schema, table.left_out(), tests.get(), data_.left_out);
    if (!goes_on) settings.complete(machine_.classes(), machine_.shape().features, options_);
    if (!goes_on || options_.has("specificity")) machine_.search = {settings.specificity};
    return std::move(data_);
  }

 private:
  void note(const std::vector<std::string>& more) {
    data_.notices.insert(data_.notices.end(), more.begin(), more.end());
  }

  void take_settings(bool goes_on) {
    if (goes_on)
      machine_ =
          read_machine(store::Reader(options_.text("from"), model_format), options_.text("from"));
    const Settings before = machine_.settings;
    machine_.settings.apply(options_);
    if (!goes_on) {
      machine_.image = Image::declared(options_);
      return;
    }
    const Settings& after = machine_.settings;
    refuse_changes(options_, before, after);
    if (after.tuning_step != before.tuning_step) machine_.search.tried = 0;
    if (after.holdout + after.tuning_step > 0 &&
        (after.seed != before.seed || after.holdout > before.holdout ||
         (after.tuning_step > 0 && before.tuning_step == 0) || options_.has("seeds")))
      note(
          {"other rows are held out than before, so the model may have been trained on some of "
           "them"});
  }

  void fit(const Table& table, const datasets::Partition& partition) {
    const datasets::Profile profile =
        datasets::profile(readers_, table, partition,
                          datasets::Binarizer::needs_sample(options_) && !options_.has("local"));
    machine_.schema = table.schema();
    machine_.target = fit_target(table, profile, options_.text("task"), data_.notices);
    if (machine_.image.is_given()) return machine_.image.fit(table, profile, options_);
    machine_.binarizer = datasets::Binarizer::fit(table, profile, options_, data_.notices);
    if (machine_.binarizer.bits().size() > kernel::most_features)
      throw InputError(fmt::format("the rows make more than {} bits; lower --quantiles",
                                   format_count(kernel::most_features)));
  }

  // Each rank encodes its share, and all get the sum.
  template <class SetOf>
  void add(const Table& table, bool is_new, const SetOf& set_of) {
    const std::size_t words = machine_.shape().row_words;
    const double bytes = 16 * static_cast<double>(table.rows()) * static_cast<double>(words + 2);
    if (table.rows() > most_rows)
      throw InputError(
          fmt::format("{} has more than {} rows", table.path(), format_count(most_rows)));
    if (bytes > static_cast<double>(memory_)) {
      throw InputError(
          fmt::format("encoding {} takes {} on each rank, and {} is allowed; raise --memory, or "
                      "lower --quantiles",
                      table.path(), format_size(bytes), format_size(static_cast<double>(memory_))));
    }
    std::vector<kernel::Word> bits(table.rows() * words);
    std::vector<double> labels(table.rows());
    std::vector<std::uint64_t> places(table.rows());
    const std::size_t columns = table.schema().features.size();
    std::vector surprises(readers_.threads, datasets::Surprises(columns));
    table.read_own_together(readers_.threads, [&](const datasets::Batch& batch, int worker) {
      machine_.encode(batch, bits.data() + batch.first_row * words, surprises[worker]);
      std::ranges::copy(batch.labels, labels.data() + batch.first_row);
      std::ranges::copy(batch.places, places.data() + batch.first_row);
    });
    for (const Array all :
         {Array(host_view(bits)), Array(host_view(labels)), Array(host_view(places))})
      readers_.cluster.all_reduce(all, Reduction::sum);
    for (std::size_t worker = 1; worker < surprises.size(); ++worker)
      std::ranges::transform(surprises[worker], surprises[0], surprises[0].begin(), std::plus());
    if (is_new) note(tell_surprises(readers_.cluster, table, surprises[0]));

    datasets::Truth truth_of(machine_.target, table);
    for (std::uint64_t row = 0; row < table.rows(); ++row) {
      const double truth = truth_of(labels[row], places[row]);
      if (std::isnan(truth)) continue;
      const Set set = set_of(row);
      if (set == training && truth == datasets::Truth::unseen && !machine_.target.is_regression())
        throw truth_of.no_such_class(labels[row], places[row]);
      Rows& rows = data_.sets.at(set);
      rows.bits.insert(rows.bits.end(), bits.data() + row * words, bits.data() + (row + 1) * words);
      rows.truths.push_back(truth);
    }
    note(truth_of.notices());
    for (const auto& [name, count] : truth_of.unseen_labels()) data_.unseen_labels[name] += count;
  }

  void check_sets() const {
    const Settings& settings = machine_.settings;
    const std::array<std::pair<bool, const char*>, set_count> wanted{
        {{true, "training"},
         {settings.holdout > 0, "--holdout"},
         {settings.tuning_step > 0, "--tune-share"},
         {options_.has("test"), "--test"}}};
    for (std::size_t set = 0; set < set_count; ++set) {
      if (wanted.at(set).first && data_.sets.at(set).size() == 0)
        throw InputError(fmt::format("no row with a label is left for {}", wanted.at(set).second));
    }
  }

  datasets::Readers readers_;
  const Options& options_;
  std::size_t memory_;
  Data data_;
  Machine& machine_;
};

}  // namespace

std::string Data::digest() const {
  Digest all;
  for (const Rows& rows : sets) all.add(std::span(rows.bits)).add(std::span(rows.truths));
  return all.hex();
}

Json Data::baselines() const {
  Json found = Json::object();
  for (const Set set : {tuning, training, holdout, test}) {
    if (machine.target.is_regression() || sets.at(set).size() == 0) continue;
    Metrics metrics(machine.target);
    for (const double truth : sets.at(set).truths) metrics.add(truth, std::max(truth, 0.0));
    found["baseline"] = found[set_names.at(set) + std::string("_baseline")] = metrics.baseline();
  }
  return found;
}

Json resolved_options(const Machine& machine, bool goes_on) {
  const Settings& settings = machine.settings;
  if (goes_on) return Json::object();
  return {{"task", machine.target.is_regression() ? "regression" : "classification"},
          {"clauses", settings.clauses},
          {"threshold", settings.threshold},
          {"specificity", settings.specificity},
          {"states", settings.states},
          {"boost", settings.boost ? "on" : "off"},
          {settings.weighted ? "weighted" : "unweighted", true},
          {"max-literals", settings.max_literals},
          {"drop-clause", settings.drop_clause}};
}

Data load_data(const datasets::Readers& readers, const Options& options,
               std::optional<std::uint64_t> seed, std::size_t memory) {
  return Loader({readers.cluster, readers.threads, memory / 8}, options, memory).load(seed);
}

}  // namespace tessera::tsetlin
