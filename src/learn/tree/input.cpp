#include "learn/tree/input.hpp"

#include <fmt/core.h>

#include <bit>
#include <set>
#include <utility>

#include "core/parallel.hpp"
#include "core/require.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "datasets/formats/borrowed.hpp"
#include "learn/tree/constraints.hpp"
#include "learn/tree/device_profiler.hpp"
#include "learn/tree/label_quantile.hpp"

namespace tessera::tree {
namespace {

// An ensemble multiplies a row's weight, and validates on rows that the profile has not seen.
constexpr double ensemble_headroom = 16;
constexpr double pipe_headroom = 32;
constexpr std::size_t batches_a_step = 64;
constexpr double trial_share = 0.25, min_rows_to_prune = 100;
constexpr const char* first_batch_counts =
    " (the pipe's first batch decides this; see --batch-rows)";
constexpr std::uint64_t max_scaled_rows = (std::uint64_t{1} << 33U) - 1;  // of 2^30 each, in a Sum

InputError negative_label(const std::string& where, double label) {
  return InputError(
      fmt::format("{}: --loss poisson takes no negative label, and there is {}", where, label));
}

TrainingData open_data(Context& context, const Parameters& given, Seconds& seconds) {
  if (!given.scratch.empty()) {
    store::make_folder(given.scratch);
    store::require_writable(std::filesystem::path(given.scratch) / "rows");
  }
  for (const auto& input : given.reading.borrowed_inputs) {
    const auto* own = dynamic_cast<const datasets::BorrowedRows*>(input.second.get());
    if (own != nullptr && own->rows.gpu && context.cluster().size() == 1) context.offer_gpu();
  }
  const Timed timed(seconds["read"]);
  return {
      context,
      given,
      {.cache_bytes = context.host_memory() / 8, .batch_rows = given.batch_rows.value_or(200000)}};
}

}  // namespace

Input::Input(Context& context, const Settings& settings, Seconds& seconds)
    : device_(context.device()),
      settings_(settings),
      seconds_(seconds),
      data_(open_data(context, settings.given, seconds)),
      tuning_share_(settings.tuning_share) {
  const Stopwatch taken;
  const double labelled = static_cast<double>(table().rows() - data_.left_out().unlabelled) *
                          (1 - settings.given.holdout.value_or(0)) *
                          (1 - settings.given.validation.fraction());
  if (settings.chooses_size && labelled >= min_rows_to_prune) tuning_share_ = trial_share;
  if (settings.kind != Kind::tree && gpu_pays_for(settings.rounds)) context.expect_gpu();
  try {
    fit();
  } catch (const InputError& error) {
    if (!data_.is_pipe()) throw;
    throw InputError(error.what() + std::string(first_batch_counts));
  }
  begin_table();
  seconds_["read"] += taken.seconds();
  data_.open_other_tables(table().schema(), target_);
}

// Some of a level's work does not shrink with threads, and a GPU has a cost for each. A forest's
// time goes into its many small nodes.
bool Input::gpu_pays_for(double trees) const {
  const double levels = trees * std::min(settings_.max_depth, 20);
  const double each_row = settings_.kind == Kind::forest ? 100 : 20;
  const double cells =
      (static_cast<double>(table().cells()) + each_row * static_cast<double>(table().rows())) /
      data_.readers().cluster.size();
  return levels * ((3e-10 / device_.threads + 3e-11) * cells - 5e-5) > kernels::gpu_start_seconds;
}

void Input::fit() {
  const bool is_first = !scale_;
  // A trial tree has the final one's classes, bins and scale, but for the order of categories that
  // share bins, which would tell it the labels of the rows that it is judged on.
  const bool is_trial = settings_.chooses_size && has_tuning_rows();
  if (is_first) {
    data_.split(is_trial ? 0 : tuning_share_, settings_.seed);
    std::optional<DeviceProfiler> on_gpu;
    if (table().lends_on_gpu()) on_gpu.emplace(device_, table().schema().features.size());
    profile_ =
        datasets::profile(data_.readers(), table(), partition(), datasets::Samples::on_one_rank,
                          datasets::Unlabelled::left_out, on_gpu ? &*on_gpu : nullptr);
    target_ = data_.fit_target(profile_, settings_.task);
    static_cast<void>(settings_.criterion_for(target_.is_regression()));
    const double headroom = settings_.kind == Kind::tree ? 1 : ensemble_headroom;
    scale_.emplace(target_, table().schema().label_column(), profile_, settings_.given,
                   data_.is_pipe() ? pipe_headroom : headroom);
    for (const datasets::ColumnProfile& column : profile_.features)
      had_missing_.push_back(column.missing > 0);
    std::vector<std::string> notices;
    directions_ = directions_of(settings_.given, table(), target_, notices);
    fit_loss();
    notices.push_back(scale_->check_rounding(profile_, settings_.kind == Kind::boost));
    data_.tell(notices);
  }
  data_.split(tuning_share_, settings_.seed);
  binning_ = {table().schema(), profile_,
              bin_categories(data_.readers(), table(), partition(), profile_, target_), settings_,
              data_.readers()};
  binning_.constrain(directions_);
  if (form() == RowStore::Form::sparse && picks() == 0)
    binning_.leave_out_rare(profile_, settings_.min_leaf);
  if (!is_trial) profile_ = {};
}

void Input::fit_loss() {
  if (settings_.given.loss == Loss::quantile)
    scale_->keep_bare_as_floats(target_, label_quantile(data_, target_, settings_.quantile));
  if (settings_.given.loss != Loss::poisson) return;
  if (target_.least < 0) throw negative_label(table().path(), target_.least);
  require(target_.most > 0, "--loss poisson needs some label above 0, and all are 0");
  scale_->keep_bare_as_floats(target_, 0);
}

void Input::take_tuning_rows() {
  const Timed timed(seconds_["read"]);
  tuning_share_ = 0;
  rows_ = 0;
  fit();
  begin_table();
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
  rows_ += table().rows();
  if (rows_ > max_scaled_rows && (!scale_->sums.only_counts() || settings_.kind != Kind::tree))
    throw InputError(
        "with weights, in regression or in an ensemble, a tree takes fewer than 2^33 rows");
  max_batches_ = table().max_own_batches();
  if (!settings_.streaming) return;
  const Cluster& cluster = data_.readers().cluster;
  first_row_ = blocks_.emplace(table().rows(), cluster).first_row_of(cluster.rank());
  end_row_ = blocks_->first_row_of(cluster.rank() + 1);
  for (int rank = 0; rank < cluster.size(); ++rank) {
    const auto [first, end] = batches_of(rank);
    max_batches_ = std::max(max_batches_, end - first);
  }
}

void Input::tell_of_idle_ranks(std::int64_t ranks) {
  if (!blocks_ || ranks <= blocks_->count()) return;
  data_.tell({fmt::format(
      "streaming histograms cut {} into {}, so {} ranks grow the tree no faster than {}",
      counted(table().rows(), "row"), counted(blocks_->count(), "block"), ranks,
      blocks_->count())});
}

// Those that hold some of the rank's blocks.
std::pair<std::size_t, std::size_t> Input::batches_of(int rank) const {
  const std::uint64_t first = blocks()->first_row_of(rank), end = blocks()->first_row_of(rank + 1);
  if (first == end) return {};
  return {table().batch_of(first), table().batch_of(end - 1) + 1};
}

RowStore::Form Input::form() const {
  if (settings_.streaming) return RowStore::Form::unbinned;
  const bool is_sparse =
      table().is_sparse() && table().cells() / table().rows() < binning_.features().size() / 16;
  return is_sparse ? RowStore::Form::sparse : RowStore::Form::dense;
}

// What one batch adds.
struct Input::BatchSums {
  std::size_t rows = 0;
  std::vector<Sum> sums, validation_sums;
  std::array<Sum, 3> squares{};
};

// Lists the batch's rows that are of use, with their terms.
Input::BatchSums Input::weigh(const datasets::Batch& batch, std::uint32_t* rows,
                              kernel::Term* terms) const {
  datasets::Truth truth_of(target_, table());
  BatchSums batch_sums{0, std::vector<Sum>(sums_.size()), std::vector<Sum>(sums_.size())};
  // Below this weight, a row's part in the sums is mostly rounding. Boosting and a forest's
  // regression keep fewer bits.
  const bool is_coarse =
      settings_.kind == Kind::boost || (settings_.kind == Kind::forest && target_.is_regression());
  const int min_weight = !scale_->sums.weighted    ? 0
                         : is_coarse               ? 1 << 12
                         : target_.is_regression() ? 1 << 10
                                                   : 1 << 4;
  std::array<std::pair<double, double>, 64> recent;
  recent.fill({datasets::missing, 0});
  for (std::uint32_t row = 0; row < batch.rows; ++row) {
    if (batch.first_row + row < first_row_ || batch.first_row + row >= end_row_) continue;
    const datasets::Part part = partition()(batch.first_row + row);
    const bool validates = part == datasets::Part::validation && settings_.kind == Kind::boost;
    if (part != datasets::Part::training && !validates) continue;
    // Labels are few, so the last to be looked up are kept at hand.
    const double label = batch.labels[row];
    auto& [known, truth] = recent[std::bit_cast<std::uint64_t>(label) * 0x9e3779b97f4a7c15 >> 58U];
    if (known != label) {
      truth = truth_of(label, batch.places[row]);
      known = label;
    }
    const double weight = batch.weights.empty() ? 1 : batch.weights[row];
    if (std::isnan(truth) || weight == 0) continue;
    if (validates && truth < 0 && settings_.given.loss == Loss::poisson)
      throw negative_label(table().where(batch.places[row]), truth);
    const auto term = scale_->sums.only_counts() ? kernel::Term{1, static_cast<std::int32_t>(truth)}
                                                 : scale_->term(truth, weight);
    // Validation leaves out a class, a label or a weight far from any in training.
    if (validates && (!term || weight < 0 || (scale_->sums.classes > 0 && truth < 0))) continue;
    if (!term) {
      throw InputError(
          fmt::format("{}: the label or the weight is over {} times beyond those of the first "
                      "batch; raise --batch-rows",
                      table().where(batch.places[row]), pipe_headroom));
    }
    rows[batch_sums.rows] = row;
    terms[batch_sums.rows++] = {validates ? -term->weight : term->weight,
                                settings_.kind == Kind::boost && target_.is_regression()
                                    ? scale_->bare(truth)
                                    : term->value};
    Sum* sums = (validates ? batch_sums.validation_sums : batch_sums.sums).data();
    scale_->sums.each_of(*term, [&](int k, Sum amount) { sums[k] += amount; });
    if (validates) continue;
    batch_sums.squares[2] += term->weight < min_weight ? 1 : 0;
    if (!target_.is_regression()) continue;
    const Sum square = Sum{term->value} * term->value / term->weight;
    batch_sums.squares[0] += square % (1 << 30);
    batch_sums.squares[1] += square / (1 << 30);
  }
  return batch_sums;
}

void Input::add(std::span<const datasets::Batch> batches, RowStore& store) {
  std::vector<std::size_t> starts{0};
  for (const datasets::Batch& batch : batches) starts.push_back(starts.back() + batch.rows);
  const kernels::Buffer<std::uint32_t> rows({}, starts.back());
  const kernels::Buffer<kernel::Term> terms({}, starts.back());
  std::vector<BatchSums> parts(batches.size());
  parallel_for(data_.readers().threads, parts.size(), [&](std::size_t i) {
    parts[i] = weigh(batches[i], rows.data() + starts[i], terms.data() + starts[i]);
  });
  std::vector<RowStore::Part> used;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    used.push_back({batches[i],
                    {rows.data() + starts[i], parts[i].rows},
                    {terms.data() + starts[i], parts[i].rows}});
    std::ranges::transform(sums_, parts[i].sums, sums_.begin(), std::plus());
    std::ranges::transform(validation_sums_, parts[i].validation_sums, validation_sums_.begin(),
                           std::plus());
    std::ranges::transform(squares_, parts[i].squares, squares_.begin(), std::plus());
    const std::size_t run = parts[i].rows == batches[i].rows ? parts[i].rows : 1;
    for (std::size_t k = 0; k < parts[i].rows && settings_.kind != Kind::tree; k += run)
      numbers_.add(batches[i].first_row + rows.data()[starts[i] + k], run);
    for (std::size_t k = 0; k < parts[i].rows && blocks_; ++k)
      blocks_->keep(batches[i].first_row + rows.data()[starts[i] + k]);
  }

  store.add(used);
}

bool Input::load(RowStore& store) {
  const Stopwatch taken;
  double binning = 0;
  const std::size_t first = std::exchange(next_batch_, next_batch_ + batches_a_step);
  const auto take = [&](std::span<const datasets::Batch> batches) {
    const Timed timed(binning);
    add(batches, store);
  };
  if (blocks_) {
    const auto [start, end] = batches_of(data_.readers().cluster.rank());
    table().read_all(
        [&](const datasets::Batch& batch) {
          take({&batch, 1});
        },
        start + first, std::min(start + next_batch_, end));
  } else {
    table().read_own(take, first, next_batch_, datasets::Table::Values::on_gpu);
  }
  seconds_["read"] += taken.seconds() - binning;
  seconds_["bin"] += binning;
  if (next_batch_ < max_batches_) return false;

  data_.free_cache();
  store.finish();
  reduce_sums();
  return true;
}

void Input::reduce_sums() {
  for (const View<Sum> own : {host_view(sums_), host_view(validation_sums_), host_view(squares_)})
    data_.readers().cluster.all_reduce(own, Reduction::sum);
  Scale& scale = *scale_;
  const double all = scale.weight(sums_.data());
  const auto rows = static_cast<double>(scale.rows(sums_.data()));
  if (all == 0 || settings_.is_first_revision) return;
  if (static_cast<double>(squares_[2]) > 0.9 * rows) {
    const std::string message = fmt::format(
        "{}: the weights differ so widely that {} of {} would round to nothing beside "
        "the heaviest; clip the heaviest weights, or leave out the lightest rows",
        table().path(), format_count(squares_[2]), counted(std::llround(rows), "row"));
    // A light row keeps its class, which AdaBoost's weights rely on, but it loses a numeric label.
    if (target_.is_regression()) throw InputError(message);
    data_.tell({message});
  }
  scale.mean_weight = all / rows * scale.weight_unit;
  if (!target_.is_regression()) return;
  const double mean = static_cast<double>(sums_[1]) / all, unit = scale.unit * scale.full_weight;
  scale.variance = std::max(squares() / all - mean * mean, 0.0) * unit * unit;
}

bool Input::read_next_batch() {
  try {
    return data_.next_batch(table().schema(), [](const std::string& notice) {
      return notice + (notice.find("left out") == std::string::npos ? "" : first_batch_counts);
    });
  } catch (const InputError& error) {
    const std::string message = error.what();
    throw InputError(message + (message.find("in the column of ") == std::string::npos
                                    ? ""
                                    : first_batch_counts));
  }
}

void Input::add_new_values() {
  const datasets::Profile profile = data_.profile(datasets::Samples::none);
  for (std::size_t i = 0; i < had_missing_.size(); ++i) {
    had_missing_[i] = had_missing_[i] || profile.features[i].missing > 0;
    const auto is_new = [&](const auto& entry) {
      return !std::ranges::binary_search(binning_.categories(i).values, entry.first);
    };
    if (binning_.features()[i].categorical &&
        std::ranges::any_of(profile.features[i].counts, is_new))
      data_.tell({fmt::format("new categories in {} are taken as one{}",
                              quoted_text(table().schema().features[i].name), first_batch_counts)});
  }
  if (target_.is_regression()) return;
  const datasets::Column& label = table().schema().label_column();
  const std::set<std::string> known(target_.classes.begin(), target_.classes.end());
  for (const auto& [value, rows] : profile.label.counts) {
    if (known.contains(label.spell(value))) continue;
    target_.classes.push_back(label.spell(value));
    if (target_.classes.size() == 21 && label.kind == datasets::Column::Kind::number &&
        !settings_.task && !settings_.is_first_revision)
      throw InputError(table().path() +
                       ": the label has come to over 20 different numbers, which may be classes or "
                       "amounts; say which with --task classification or --task regression");
  }
  scale_->sums.classes = static_cast<int>(target_.classes.size());
}

bool Input::next_batch() {
  const Timed timed(seconds_["read"]);
  if (!read_next_batch()) return false;
  add_new_values();
  begin_table();
  return true;
}

}  // namespace tessera::tree
