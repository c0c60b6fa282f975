// Reads a job's tables, fits the machine's encoders on the training rows, and encodes all rows.
#include <fmt/core.h>

#include <numeric>

#include "core/require.hpp"
#include "core/text.hpp"
#include "kernels/tsetlin/sparse.hpp"
#include "learn/metrics.hpp"
#include "learn/training_data.hpp"
#include "learn/tsetlin/data.hpp"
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
  require(after.coalesced == before.coalesced, "--coalesced" + reason);
  require(after.sparse == before.sparse, "--sparse" + reason);
  require(after.weighted || !before.weighted, "--unweighted" + reason);
}

bool is_worth_lists(const Table& table, const datasets::Profile& profile, std::size_t bits) {
  constexpr std::size_t min_bits = 2048, bits_for_an_entry = 50;
  std::uint64_t entries = 0;
  for (const datasets::ColumnProfile& column : profile.features) entries += column.not_zero;
  return table.is_sparse() && bits >= min_bits &&
         entries / profile.rows * bits_for_an_entry <= bits;
}

std::string notice_of_lists(const datasets::Target& target) {
  const auto is_list = [&](const std::string& name) {
    const std::size_t end = name.find_first_of(";|,");
    return end != std::string::npos &&
           std::ranges::binary_search(target.classes, name.substr(0, end));
  };
  const auto found = std::ranges::find_if(target.classes, is_list);
  return target.is_multi_label() || found == target.classes.end()
             ? ""
             : quoted_text(*found) +
                   " is taken as one class; if it lists several, give --multi-label";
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
    const Settings before = take_settings(seed);
    rows_.emplace(
        context, given_,
        TrainingData::Plan{goes_on_ ? &machine_.schema : nullptr, context.host_memory() / 8});
    rows_->check_holdout(machine_.settings.seed, {{before.seed, before.holdout}});
  }

  Data load(const ChooseDevice& choose_device) {
    Settings& settings = machine_.settings;
    rows_->split(settings.tuning_step > 0 ? settings.tuning_share : 0, settings.seed);
    if (!goes_on_) fit(rows_->table());
    if (goes_on_ && given_.is_weighted()) weigh_classes(rows_->profile(datasets::Samples::none));
    machine_.target.decision.reset();
    machine_.target.temperature.reset();
    rows_->open_other_tables(machine_.schema, machine_.target);
    if (!goes_on_) settings.complete(machine_.classes(), machine_.shape().features, given_);
    require(!settings.augments() || machine_.image.is_given(),
            "--flip and --shift need a machine that was trained with --image");
    require(settings.shift < std::max({machine_.image.width, machine_.image.height, 1}),
            "--shift must be less than the image's longer side");
    if (choose_device) choose_device(machine_, estimated_counts());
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
    if (!goes_on_ || given_.specificity) machine_.search = {settings.specificity};
    return std::move(data_);
  }

 private:
  [[nodiscard]] RowCounts estimated_counts() const {
    const auto own = static_cast<double>(rows_->table().rows());
    RowCounts counts{own * (1 - machine_.settings.holdout), own};
    for (const Set set : {Set::validation, Set::test}) {
      if (const auto other = rows_->rows_of(set); other && &other->table != &rows_->table())
        counts.all += static_cast<double>(other->table.rows());
    }
    return counts;
  }

  // Returns the settings that the machine had.
  Settings take_settings(std::optional<std::uint64_t> seed) {
    if (goes_on_)
      machine_ = read_machine(store::Reader(given_.start_model, model_format), given_.start_model);
    const Settings before = machine_.settings;
    Settings& after = machine_.settings;
    after.apply(given_);
    after.seed = seed.value_or(after.seed);
    given_.holdout = after.holdout;
    if (!goes_on_) {
      machine_.image = Image::declared(given_.image, given_.bits);
      return before;
    }
    refuse_changes(before, after);
    if (after.tuning_step != before.tuning_step) machine_.search.tried = 0;
    if (after.tuning_step > 0 && (after.seed != before.seed || before.tuning_step == 0))
      context_.notice("the model may have been trained on the rows that now tune its specificity");
    return before;
  }

  void weigh_classes(const datasets::Profile& profile) {
    class_weights_ = weights_of_classes(machine_.target, rows_->table().schema().label_column(),
                                        profile, given_.class_weights);
  }

  void fit(const Table& table) {
    const datasets::Profile profile =
        rows_->profile(given_.bits.threshold || given_.image.window || given_.image.has_edges
                           ? datasets::Samples::none
                           : datasets::Samples::on_all_ranks);
    machine_.schema = table.schema();
    machine_.target = given_.reading.has_label_lists
                          ? fit_label_sets(table, profile, given_.reading.ignores_case == false)
                          : rows_->fit_target(profile, given_.task);
    weigh_classes(profile);
    rows_->tell({notice_of_lists(machine_.target)});
    machine_.history.metric = metric_of(machine_.target);
    given_.bits.is_first_revision = given_.reading.is_first_revision;
    if (machine_.image.is_given()) return machine_.image.fit(table, profile, given_.bits);
    std::vector<std::string> notices;
    machine_.binarizer = Binarizer::fit(table, profile, given_.bits, notices);
    machine_.binarizer.mark_double_columns(profile, machine_.schema);
    rows_->tell(notices);
    machine_.vocabulary = Vocabulary::fit(rows_->readers(), table, rows_->partition(), given_.text);
    const std::size_t bits = machine_.binarizer.bits().size() + machine_.vocabulary.size();
    require(bits <= kernel::max_features,
            fmt::format("the rows make more than {} bits; lower --quantiles",
                        format_count(kernel::max_features)));
    Settings& settings = machine_.settings;
    settings.sparse = given_.sparse.value_or(
        !given_.reading.is_first_revision && settings.states >= kernel::min_sparse_states &&
        (!given_.reading.text.empty() || is_worth_lists(table, profile, bits)));
    if (settings.sparse) {
      // A column without entries has nothing to teach.
      std::vector<Bit> used = machine_.binarizer.bits();
      std::erase_if(used,
                    [&](const Bit& bit) { return profile.features[bit.column].not_zero == 0; });
      machine_.binarizer = {used, profile.features.size()};
    }
    require(machine_.binarizer.bits().size() + machine_.vocabulary.size() > 0,
            table.path() + ": no word is in two training rows, so there is nothing to learn");
  }

  // A whole table's rows, with their labels in place of their truths.
  struct Encoded {
    Rows rows;
    std::vector<std::uint64_t> places;
    datasets::Batch weighed;  // It has only the weights.
  };

  void require_room(const Table& table) const {
    const std::size_t words = machine_.settings.sparse ? 2 : machine_.shape().row_words;
    const double bytes = 16 * static_cast<double>(table.rows()) * static_cast<double>(words + 2);
    const auto allowed = static_cast<double>(context_.host_memory());
    require(table.rows() <= max_rows,
            fmt::format("{} has more than {} rows", table.path(), format_count(max_rows)));
    require(bytes <= allowed,
            fmt::format("encoding {} takes {} on each rank, and {} is allowed; raise --memory, or "
                        "lower --quantiles",
                        table.path(), format_size(bytes), format_size(allowed)));
  }

  // Collective. `own` has this rank's batches by their first rows.
  SparseRows joined(const std::map<std::uint64_t, SparseRows>& own, std::uint64_t rows) const {
    Cluster& cluster = rows_->readers().cluster;
    SparseRows all{{}, std::vector<std::uint64_t>(rows + 1)};
    for (const auto& [first, part] : own) {
      for (std::size_t row = 0; row + 1 < part.starts.size(); ++row)
        all.starts[first + row + 1] = part[row].size();
    }
    cluster.all_reduce(host_view(all.starts), Reduction::sum);
    std::partial_sum(all.starts.begin(), all.starts.end(), all.starts.begin());
    const double bytes = 24 * static_cast<double>(all.starts.back());
    require(
        bytes <= static_cast<double>(context_.host_memory()),
        fmt::format("the rows' entries take {} on each rank; raise --memory", format_size(bytes)));
    all.entries.resize(all.starts.back());
    for (const auto& [first, part] : own)
      std::ranges::copy(part.entries, all.entries.data() + all.starts[first]);
    cluster.all_reduce(host_view(all.entries), Reduction::sum);
    return all;
  }

  // Each rank encodes its share, and all get the sum.
  Encoded encode(const Table& table, bool is_new, bool has_weights) {
    require_room(table);
    const kernel::Shape shape = machine_.shape();
    const datasets::Readers& readers = rows_->readers();
    Encoded all{{}, std::vector<std::uint64_t>(table.rows()), {}};
    all.rows.bits.resize(shape.sparse ? 0 : table.rows() * shape.row_words);
    all.rows.truths.resize(table.rows());
    all.weighed.weights.resize(has_weights ? table.rows() : 0);
    std::vector surprises(readers.threads, Surprises(table.schema().features.size()));
    std::vector<std::map<std::uint64_t, SparseRows>> lists(readers.threads);
    const bool has_filters = !machine_.image.filters.empty();
    const auto take = [&](const datasets::Batch& batch, int worker) {
      if (shape.sparse) {
        lists[worker][batch.first_row] = machine_.encode(batch, surprises[worker]);
      } else {
        machine_.encode(has_filters ? context_.device().aside() : kernels::Device(), batch,
                        all.rows.bits.data() + batch.first_row * shape.row_words,
                        surprises[worker]);
      }
      std::ranges::copy(batch.labels, all.rows.truths.data() + batch.first_row);
      std::ranges::copy(batch.places, all.places.data() + batch.first_row);
      if (has_weights)
        std::ranges::copy(batch.weights, all.weighed.weights.data() + batch.first_row);
    };
    table.read_own_together(readers.threads, take, Table::Values::borrowed);
    for (const Array own : {Array(host_view(all.rows.bits)), Array(host_view(all.rows.truths)),
                            Array(host_view(all.places)), Array(host_view(all.weighed.weights))})
      readers.cluster.all_reduce(own, Reduction::sum);
    for (std::size_t worker = 1; worker < surprises.size(); ++worker) {
      std::ranges::transform(surprises[worker], surprises[0], surprises[0].begin(), std::plus());
      lists[0].merge(lists[worker]);
    }
    if (shape.sparse) all.rows.lists = joined(lists[0], table.rows());
    if (is_new) rows_->tell(tell_surprises(readers.cluster, table, surprises[0]));
    return all;
  }

  double place_of(const datasets::LabelSet& labels) {
    const auto [found, is_new] = set_places_.try_emplace(labels, set_places_.size());
    if (is_new) data_.label_sets.push_back(labels);
    return found->second;
  }

  template <class SetOf>
  void add(const Table& table, bool is_new, const SetOf& set_at) {
    const bool is_weighted = given_.is_weighted() && &table == &rows_->table();
    const Encoded all = encode(table, is_new, is_weighted && !given_.reading.weights.empty());
    const kernel::Shape shape = machine_.shape();
    const datasets::Target& target = machine_.target;
    datasets::Truth truth_of(target, table);
    std::optional<datasets::LabelSets> labels_of;
    if (target.is_multi_label()) labels_of.emplace(target, table);
    for (std::uint64_t row = 0; row < table.rows(); ++row) {
      const std::optional<Set> set = set_at(row);
      if (!set || all.weighed.is_weightless(row)) continue;
      const double label = all.rows.truths[row];
      const double truth =
          labels_of ? place_of((*labels_of)(label)) : truth_of(label, all.places[row]);
      if (std::isnan(truth)) continue;
      if (set == Set::training && !target.is_regression() && data_.has_class(truth, -1))
        throw truth_of.no_such_class(label, all.places[row]);
      Rows& rows = data_.rows(*set);
      rows.append(all.rows, row, shape, truth);
      if (is_weighted && set == Set::training)
        rows.weights.push_back(
            weight_of_row(all.weighed, row, labels_of ? 0 : truth, class_weights_));
    }
    rows_->tell(truth_of.notices());
    for (const auto& [name, count] :
         labels_of ? labels_of->unseen_labels() : truth_of.unseen_labels())
      data_.unseen_labels[name] += count;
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
  std::map<datasets::LabelSet, int> set_places_;
};

}  // namespace

Data load_data(Context& context, Parameters given, std::optional<std::uint64_t> seed,
               const ChooseDevice& choose_device) {
  return Loader(context, std::move(given), seed).load(choose_device);
}

}  // namespace tessera::tsetlin
