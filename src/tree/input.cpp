#include "tree/input.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "jobs/job.hpp"

namespace tessera::tree {
namespace {

constexpr double pipe_headroom = 32;
constexpr std::size_t batches_a_step = 64;
constexpr double trial_share = 0.25, least_rows_to_prune = 100;
constexpr const char* first_batch_counts =
    " (the pipe's first batch decides this; see --batch-rows)";
constexpr std::uint64_t most_scaled_rows = (std::uint64_t{1} << 33U) - 1;  // of 2^30 each, in a Sum

}  // namespace

Input::Input(Context& context, const Options& options, const Settings& settings, Seconds& seconds)
    : context_(context),
      options_(options),
      settings_(settings),
      seconds_(seconds),
      readers_(datasets::readers_of(context, context.host_memory() / 8)),
      tuning_share_(settings.tuning_share),
      partition_(0, 0, 0, 0),
      tell_([&context](const std::string& notice) { context.notice(notice); }) {
  if (!settings.scratch.empty()) {
    store::make_folder(settings.scratch);
    store::require_writable(std::filesystem::path(settings.scratch) / "rows");
  }
  const Stopwatch taken;
  const datasets::Reading reading(options);
  if (settings.from_pipe) {
    pipe_ = std::make_unique<datasets::Pipe>(readers_, options.texts("data")[0], reading,
                                             settings.batch_rows);
    table_ = pipe_->next(nullptr);
  } else {
    table_ = std::make_unique<datasets::Table>(readers_, options.texts("data"), reading);
  }
  table_->require_labels();
  left_out_ = table_->left_out();
  const double labelled =
      static_cast<double>(table_->rows() - left_out_.unlabelled) * (1 - settings.holdout);
  if (settings.chooses_size && labelled >= least_rows_to_prune) tuning_share_ = trial_share;
  try {
    fit();
  } catch (const InputError& error) {
    if (!pipe_) throw;
    throw InputError(error.what() + std::string(first_batch_counts));
  }
  begin_table();
  seconds_["read"] += taken.seconds();
}

void Input::fit() {
  const bool is_first = !scale_;
  std::vector<std::string> notices = table_->notices();
  // A trial tree has the final one's classes, bins and scale, but for the order of categories that
  // share bins, which would tell it the labels of the rows that it is judged on.
  const bool is_trial = settings_.chooses_size && has_tuning_rows();
  partition_ = {settings_.seed, table_->rows(), settings_.holdout, tuning_share_};
  if (is_first) {
    const datasets::Partition whole(settings_.seed, table_->rows(), settings_.holdout, 0);
    profile_ = datasets::profile(readers_, *table_, is_trial ? whole : partition_, true);
    target_ = fit_target(*table_, profile_, settings_.task, notices);
    static_cast<void>(settings_.criterion_for(target_.is_regression()));
    scale_ = std::make_unique<Scale>(target_, table_->schema().label_column(), profile_, options_,
                                     pipe_ ? pipe_headroom : headroom_for(settings_.kind));
    for (const datasets::ColumnProfile& column : profile_.features)
      had_missing_.push_back(column.missing > 0);
    notices.push_back(scale_->check_rounding(profile_, settings_.kind == Kind::boost));
    for (const std::string& notice : notices) tell_(notice);
  }
  binning_ = {table_->schema(), profile_,
              bin_categories(readers_, *table_, partition_, profile_, target_), settings_,
              readers_.threads};
  if (!is_trial) profile_ = {};
}

void Input::take_tuning_rows() {
  const Stopwatch taken;
  tuning_share_ = 0;
  rows_ = 0;
  fit();
  begin_table();
  seconds_["read"] += taken.seconds();
}

double Input::baseline(bool of_validation) const {
  const std::vector<Sum>& sums = of_validation ? validation_sums_ : sums_;
  if (target_.is_regression()) return 0;
  return static_cast<double>(*std::max_element(sums.begin(), sums.begin() + scale_->sums.classes)) /
         scale_->weight(sums.data());
}

void Input::begin_table() {
  next_batch_ = 0;
  sums_.assign(scale_->sums.width(), 0);
  validation_sums_ = sums_;
  squares_ = {};
  rows_ += table_->rows();
  if (rows_ > most_scaled_rows && (!scale_->sums.only_counts() || settings_.kind != Kind::tree))
    throw InputError(
        "with weights, in regression or in an ensemble, a tree takes fewer than 2^33 rows");
}

RowStore::Form Input::form() const {
  if (settings_.streaming) return RowStore::Form::unbinned;
  const bool is_sparse =
      table_->is_sparse() && table_->cells() / table_->rows() < binning_.features().size() / 16;
  return is_sparse ? RowStore::Form::sparse : RowStore::Form::dense;
}

// What one batch adds.
struct Input::Lot {
  std::size_t rows = 0;
  std::vector<Sum> sums, validation_sums;
  std::array<Sum, 3> squares{};
};

// Lists the batch's rows that are of use, with their terms.
Input::Lot Input::weigh(const datasets::Batch& batch, std::uint32_t* rows,
                        kernel::Term* terms) const {
  datasets::Truth truth_of(target_, *table_);
  Lot lot{0, std::vector<Sum>(sums_.size()), std::vector<Sum>(sums_.size())};
  // Below this weight, a row's part in the sums is mostly rounding. Boosting and a forest's
  // regression keep fewer bits.
  const bool is_coarse =
      settings_.kind == Kind::boost || (settings_.kind == Kind::forest && target_.is_regression());
  const int least_weight = !scale_->sums.weighted    ? 0
                           : is_coarse               ? 1 << 12
                           : target_.is_regression() ? 1 << 10
                                                     : 1 << 4;
  for (std::uint32_t row = 0; row < batch.rows; ++row) {
    const datasets::Part part = partition_(batch.first_row + row);
    const bool validates = part == datasets::Part::tuning && settings_.kind == Kind::boost;
    if (part != datasets::Part::training && !validates) continue;
    const double truth = truth_of(batch.labels[row], batch.places[row]);
    const double weight = batch.weights.empty() ? 1 : batch.weights[row];
    if (std::isnan(truth) || weight == 0) continue;
    const auto term = scale_->term(truth, weight);
    // Validation leaves out a class, a label or a weight far from any in training.
    if (validates && (!term || weight < 0 || (scale_->sums.classes > 0 && truth < 0))) continue;
    if (!term) {
      throw InputError(
          fmt::format("{}: the label or the weight is over {} times beyond those of the first "
                      "batch; raise --batch-rows",
                      table_->where(batch.places[row]), pipe_headroom));
    }
    rows[lot.rows] = row;
    terms[lot.rows++] = {validates ? -term->weight : term->weight,
                         settings_.kind == Kind::boost && target_.is_regression()
                             ? scale_->bare(truth)
                             : term->value};
    Sum* sums = (validates ? lot.validation_sums : lot.sums).data();
    scale_->sums.each_of(*term, [&](int k, Sum amount) { sums[k] += amount; });
    if (validates) continue;
    lot.squares[2] += term->weight < least_weight ? 1 : 0;
    if (!target_.is_regression()) continue;
    const Sum square = Sum{term->value} * term->value / term->weight;
    lot.squares[0] += square % (1 << 30);
    lot.squares[1] += square / (1 << 30);
  }
  return lot;
}

void Input::add(std::span<const datasets::Batch> batches, RowStore& store) {
  std::vector<std::size_t> starts{0};
  for (const datasets::Batch& batch : batches) starts.push_back(starts.back() + batch.rows);
  const kernels::Buffer<std::uint32_t> rows({}, starts.back());
  const kernels::Buffer<kernel::Term> terms({}, starts.back());
  std::vector<Lot> lots(batches.size());
  parallel_for(readers_.threads, lots.size(), [&](std::size_t i) {
    lots[i] = weigh(batches[i], rows.data() + starts[i], terms.data() + starts[i]);
  });
  std::size_t used = 0;
  for (std::size_t i = 0; i < lots.size(); ++i) {
    used += lots[i].rows;
    std::ranges::transform(sums_, lots[i].sums, sums_.begin(), std::plus());
    std::ranges::transform(validation_sums_, lots[i].validation_sums, validation_sums_.begin(),
                           std::plus());
    std::ranges::transform(squares_, lots[i].squares, squares_.begin(), std::plus());
    for (std::size_t k = 0; k < lots[i].rows && settings_.kind != Kind::tree; ++k)
      numbers_.add(batches[i].first_row + rows.data()[starts[i] + k]);
  }

  // Rows that lie together are binned together, which keeps all threads busy.
  const datasets::Batch &first = batches.front(), &last = batches.back();
  if (first.borrowed && used == starts.back() &&
      first.first_row + used == last.first_row + last.rows && store.takes_as_they_are()) {
    return first.with_cells([&]<class T>(const T* cells) {
      store.add(View<const T>{cells, used * first.width}, {terms.data(), used});
    });
  }
  for (std::size_t i = 0; i < lots.size(); ++i)
    store.add(batches[i], {rows.data() + starts[i], lots[i].rows},
              {terms.data() + starts[i], lots[i].rows});
}

bool Input::load(RowStore& store) {
  const Stopwatch taken;
  double binning = 0;
  const std::size_t first = std::exchange(next_batch_, next_batch_ + batches_a_step);
  table_->read_own(
      [&](std::span<const datasets::Batch> batches) {
        const Stopwatch own;
        add(batches, store);
        binning += own.seconds();
      },
      first, next_batch_);
  seconds_["read"] += taken.seconds() - binning;
  seconds_["bin"] += binning;
  if (next_batch_ < table_->most_own_batches()) return false;

  if (settings_.holdout + tuning_share_ == 0) table_->forget();
  store.finish();
  finish_loading();
  return true;
}

void Input::finish_loading() {
  for (const View<Sum> own : {host_view(sums_), host_view(validation_sums_), host_view(squares_)})
    readers_.cluster.all_reduce(own, Reduction::sum);
  Scale& scale = *scale_;
  const double all = scale.weight(sums_.data());
  const auto rows = static_cast<double>(scale.sums.rows(kernel::Stored{sums_.data()}));
  if (all == 0 || options_.is_first_revision()) return;
  if (static_cast<double>(squares_[2]) > 0.9 * rows)
    throw InputError(
        fmt::format("{}: the weights differ so widely that {} of {} would round to nothing beside "
                    "the heaviest; clip the heaviest weights, or leave out the lightest rows",
                    table_->path(), format_count(squares_[2]), counted(std::llround(rows), "row")));
  scale.mean_weight = all / rows * scale.weight_unit;
  if (!target_.is_regression()) return;
  const double mean = static_cast<double>(sums_[1]) / all, unit = scale.unit * scale.full_weight;
  scale.variance = std::max(squares() / all - mean * mean, 0.0) * unit * unit;
}

void Input::require_sums(const std::vector<Sum>& saved) const {
  if (sums_ != saved) throw rows_changed();
}

std::unique_ptr<datasets::Table> Input::next_table() {
  try {
    while (std::unique_ptr<datasets::Table> next = pipe_->next(&table_->schema())) {
      left_out_ += next->left_out();
      for (const std::string& notice : next->notices())
        tell_(notice + (notice.find("left out") == std::string::npos ? "" : first_batch_counts));
      if (next->rows() > 0) return next;
    }
    return nullptr;
  } catch (const InputError& error) {
    const std::string message = error.what();
    throw InputError(message + (message.find("in the column of ") == std::string::npos
                                    ? ""
                                    : first_batch_counts));
  }
}

void Input::take_in_batch() {
  const datasets::Profile profile = datasets::profile(readers_, *table_, partition_, false);
  for (std::size_t i = 0; i < had_missing_.size(); ++i) {
    had_missing_[i] = had_missing_[i] || profile.features[i].missing > 0;
    const auto is_new = [&](const auto& entry) {
      return !std::ranges::binary_search(binning_.categories(i).values, entry.first);
    };
    if (binning_.features()[i].categorical &&
        std::ranges::any_of(profile.features[i].counts, is_new))
      tell_(fmt::format("new categories in {} are taken as one{}",
                        quoted_text(table_->schema().features[i].name), first_batch_counts));
  }
  if (target_.is_regression()) return;
  const datasets::Column& label = table_->schema().label_column();
  const std::set<std::string> known(target_.classes.begin(), target_.classes.end());
  for (const auto& [value, rows] : profile.label.counts) {
    if (known.contains(label.spell(value))) continue;
    target_.classes.push_back(label.spell(value));
    if (target_.classes.size() == 21 && label.kind == datasets::Column::Kind::number &&
        settings_.task == "auto" && !options_.is_first_revision())
      throw InputError(table_->path() +
                       ": the label has come to over 20 different numbers, which may be classes or "
                       "amounts; say which with --task classification or --task regression");
  }
  scale_->sums.classes = static_cast<int>(target_.classes.size());
}

bool Input::next_batch() {
  const Stopwatch taken;
  std::unique_ptr<datasets::Table> next = next_table();
  const bool found = next != nullptr;
  if (found) {
    table_ = std::move(next);
    take_in_batch();
    begin_table();
  }
  seconds_["read"] += taken.seconds();
  return found;
}

Json Input::bookmark() const { return pipe_ ? pipe_->bookmark() : Json(); }

void Input::seek(const Json& bookmark) {
  if (pipe_) pipe_->seek(bookmark, [this] { return next_batch(); });
}

std::unique_ptr<datasets::Table> open_tests(Context& context, const Options& options,
                                            const Input& input) {
  auto tests = datasets::open_tests(datasets::readers_of(context), options, input.table().schema());
  if (!tests) return nullptr;
  context.notices(tests->notices());
  return tests;
}

void check_input(Context& context, const Options& options, const Settings& settings,
                 bool reads_all) {
  if (!reads_all)
    return datasets::check_first_lines(options.texts("data"), datasets::Reading(options));
  Seconds seconds;
  open_tests(context, options, Input(context, options, settings, seconds));
}

}  // namespace tessera::tree
