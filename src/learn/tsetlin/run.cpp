#include "learn/tsetlin/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <thread>
#include <utility>

#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "kernels/tsetlin/images.hpp"
#include "learn/tsetlin/cost.hpp"
#include "learn/tsetlin/resample.hpp"
#include "learn/tsetlin/temperature.hpp"
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

constexpr double step_seconds = 0.25;
constexpr double max_matches = 1 << 30;

}  // namespace

Run::Run(Context& context, Data& data, const Parameters& given)
    : context_(context),
      data_(data),
      shape_(data.machine.shape()),
      partition_{data.machine.banks(), context.cluster().size()},
      owned_(partition_.owned_by(context.cluster().rank())),
      start_model_(given.start_model),
      validation_(given.validation),
      first_epoch_(data.machine.history.size()),
      last_epoch_(first_epoch_ + given.epochs),
      data_digest_(data.digest()),
      positions_(owned_.count),
      // The first updates are the costliest, as every clause is true.
      stretch_(0.1 * step_seconds / cpu_update(shape_)) {
  const kernels::Device& device = context.device();
  for (std::size_t set = 0; set < set_count; ++set) {
    const std::vector<kernel::Word>& bits = data.sets.at(set).bits;
    if (device.gpu) copies_.at(set) = {device, bits};
    sets_.at(set) = {device.gpu ? copies_.at(set).data() : bits.data(), bits.size(),
                     device.place()};
  }
  if (owned_.count == 0) return;
  std::vector<std::int32_t> targets;
  targets.reserve(rows());
  for (const double truth : data.rows(Set::training).truths)
    targets.push_back(data.machine.target.is_regression() ? data.machine.votes_for(truth)
                                                          : static_cast<std::int32_t>(truth));
  const std::size_t classes = data.machine.classes();
  std::vector<std::uint8_t> label_sets(data.label_sets.size() * classes);
  for (std::size_t set = 0; set < data.label_sets.size(); ++set) {
    for (const int label : data.label_sets[set]) {
      if (label >= 0) label_sets[set * classes + label] = 1;
    }
  }
  const kernels::Device learner = shape_.sparse ? kernels::Device{device.threads} : device;
  targets_ = {learner, targets};
  if (!label_sets.empty()) label_sets_ = {learner, label_sets};
  if (data.machine.settings.augments()) {
    augmented_ = {device, sets_[0].size};
    mirrors_ = {device, data.machine.image.mirrors()};
  }
  const SparseRows& lists = data.rows(Set::training).lists;
  const kernel::Word* first_row = shape_.sparse           ? lists.entries.data()
                                  : augmented_.size() > 0 ? augmented_.data()
                                                          : sets_[0].data;
  trainer_ = kernel::make_trainer(learner, {shape_,
                                            data.machine.rule(),
                                            owned_,
                                            first_row,
                                            {targets_.data(), label_sets_.data()},
                                            lists.starts.data()});
}

void Run::require_memory(Context& context, const Data& data) {
  const kernel::Shape shape = data.machine.shape();
  if (shape.convolves() && 1.0 * shape.clauses * shape.patches.words() > max_matches)
    throw InputError(
        "there are too many patches for so many --clauses; use fewer, or a larger --patch");
  const kernels::Device& device = context.device();
  const int ranks = context.cluster().size(),
            banks = ClassPartition{data.machine.banks(), ranks}.max_owned();
  context.require_device_memory(
      bytes_needed(data.machine, data.counts(), ranks, device.gpu != nullptr, device.threads),
      "training " + counted(std::max(banks, shape.coalesced), "class", "classes") +
          " on these rows",
      fmt::format("use fewer --clauses{}, or raise --memory", banks > 1 ? " or more ranks" : ""));
}

void Run::begin() {
  if (owned_.count == 0) return;
  if (start_model_.empty()) {
    const kernel::ClassState fresh = untrained(shape_, data_.machine.settings.seed);
    for (int i = 0; i < owned_.count; ++i) trainer_->load(owned_.first + i, fresh);
    return;
  }
  const store::Reader model(start_model_, model_format);
  store::check_intact(start_model_, [&] {
    for (int i = 0; i < owned_.count; ++i)
      trainer_->load(owned_.first + i, read_state(model, "", shape_, owned_.first + i));
  });
}

Document Run::state() const {
  const Machine& machine = data_.machine;
  return Document::of(
      State{data_digest_, machine.history, machine.search, scorer_ ? scorer_->state() : scoring_});
}

void Run::restore(const Document& saved) {
  Machine& machine = data_.machine;
  State state{.history = {machine.history.metric}};
  saved.read(state);
  if (state.data != data_digest_) throw rows_changed();
  machine.history = state.history;
  machine.search = state.search;
  store::expect(machine.history.size() >= first_epoch_ && machine.history.size() <= last_epoch_);
  scoring_ = state.scoring;
  gives_up_ = validation_.stops(machine.history, first_epoch_);
}

void Run::load(const SavedClass& saved, bool is_best) {
  const std::size_t words = std::size_t{1} * shape_.clauses * shape_.words;
  store::expect(owns(saved.number) && saved.position <= rows() &&
                saved.state.clauses.weights.size() == shape_.weights() &&
                (shape_.sparse || (saved.state.clauses.actions.size() == words &&
                                   saved.state.counters.size() == words * shape_.counters)));
  if (is_best) {
    best_[saved.number] = saved.state;
    return;
  }
  loaded_.insert(saved.number);
  trainer_->load(saved.number, saved.state);
  positions_.at(saved.number - owned_.first) = saved.position;
}

// The first step must not be an idle one, as an allocation may have no time for a second.
void Run::end_loading() {
  store::expect(std::ssize(loaded_) == owned_.count, "a class is missing");
  store::expect(std::ssize(best_) ==
                (validation_.patience && whole_epochs() > 0 ? owned_.count : 0));
  std::array ranks_training{contribution()};
  context_.cluster().all_reduce(host_view(ranks_training), Reduction::sum);
  on_reduced(ranks_training[0]);
  store::expect(is_scoring_ || !scoring_);
}

void Run::save_classes(ShardWriter& shard) const {
  shard.begin_run(data_.machine.settings.seed, shape_);
  for (int i = 0; i < owned_.count; ++i)
    shard.add({owned_.first + i, positions_[i], state_of(owned_.first + i)});
  if (!best_.empty()) shard.begin_run(data_.machine.settings.seed, shape_, true);
  for (const auto& [number, state] : best_) shard.add({number, 0, state});
}

void Run::step() {
  if (is_scoring_) {
    if (!scorer_) scorer_ = std::make_unique<Scorer>(context_, data_, sets_, trainer_.get());
    if (const auto saved = std::exchange(scoring_, std::nullopt))
      store::check_intact("the checkpoint", [&] { scorer_->restore(*saved); });
    scorer_->step();
  } else if (contribution() > 0) {
    train();
  } else if (partition_.ranks > 1) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

void Run::augment_rows() const {
  const Settings& settings = data_.machine.settings;
  const kernel::Augmentation how{
      shape_.patches,
      static_cast<std::uint32_t>(settings.augmented_share * 0x1p31),
      settings.flips == Flips::horizontal || settings.flips == Flips::both,
      settings.flips >= Flips::vertical,
      settings.shift,
      mirrors_.data()};
  augment(context_.device(), how, {settings.seed}, data_.machine.history.size(), sets_[0],
          augmented_.data());
}

// After a resume the classes may stand at different places; those that are furthest back go first.
void Run::train() {
  const Machine& machine = data_.machine;
  if (!draws_) {
    draws_ = std::make_unique<kernel::EpochDraws>(
        shape_, machine.settings.seed, machine.history.size(), rows(),
        machine.search.next(machine.settings.tuning_step));
    if (const std::vector<double>& weights = data_.rows(Set::training).weights; !weights.empty())
      draws_->take_rows(
          upload_to(drawn_, context_.device(),
                    resample(weights, machine.settings.seed, machine.history.size())));
    if (machine.settings.augments()) augment_rows();
  }
  const auto first = std::ranges::min_element(positions_);
  const std::uint32_t from = *first;
  const auto last =
      std::find_if(first, positions_.end(), [&](std::uint32_t at) { return at != from; });
  std::uint32_t to = std::min(from + static_cast<std::uint32_t>(std::clamp<double>(
                                         stretch_, 1, longest_stretch(machine.rule()))),
                              rows());
  for (const std::uint32_t at : positions_) to = at > from ? std::min(to, at) : to;

  const Stopwatch taken;
  trainer_->train(
      *draws_,
      {owned_.first + static_cast<int>(first - positions_.begin()), static_cast<int>(last - first)},
      from, to);
  std::fill(first, last, to);
  const double fitting = (to - from) * step_seconds / taken.seconds();
  stretch_ = taken.seconds() > step_seconds ? fitting : std::clamp(fitting, stretch_, 8 * stretch_);
}

std::uint64_t Run::contribution() const {
  const auto has_rows_left = [&](std::uint32_t at) { return at < rows(); };
  return !finished() && std::ranges::any_of(positions_, has_rows_left) ? 1 : 0;
}

void Run::on_reduced(std::uint64_t ranks_training) {
  if (!is_scoring_) {
    is_scoring_ = ranks_training == 0 && !finished();
  } else if (scorer_->done()) {
    end_epoch();
  }
}

void Run::end_epoch() {
  Machine& machine = data_.machine;
  const double step = machine.settings.tuning_step;
  machine.history.epochs.push_back(
      {.scores = scorer_->scores(), .specificity = machine.search.next(step)});
  if (const std::optional<Metric> metric = validation_.metric;
      metric && metric != machine.history.metric) {
    if (metric == Metric::log_loss) calibrate(*scorer_);
    machine.history.note_validation(machine.history.epochs.back(), *metric,
                                    scorer_->measure(Set::validation, positive()).measures());
  }
  machine.search.learn(machine.history, step);
  gives_up_ = validation_.stops(machine.history, first_epoch_);
  if (validation_.patience && kept_epochs() == machine.history.size()) {
    for (int i = 0; i < owned_.count; ++i) best_[owned_.first + i] = state_of(owned_.first + i);
  }
  is_scoring_ = false;
  scorer_.reset();
  draws_.reset();
  std::ranges::fill(positions_, 0);
}

// A machine does no better on new rows than on its own, so those give the least temperature. That
// counts where the small machines of a calibration were unlike it, as early in its training.
void Run::calibrate(Scorer& scorer) {
  Machine& machine = data_.machine;
  const bool has_rows = data_.rows(Set::validation).size() > 0;
  if (machine.target.is_regression() || !(has_rows || machine.sample_temperature)) return;
  const Set set = has_rows ? Set::validation : Set::training;
  const std::size_t count = data_.rows(set).size();
  const std::size_t stride = (count - 1) / TemperatureLosses::max_rows + 1;
  TemperatureLosses losses;
  losses.add(data_, set, scorer.votes(set, stride), stride, count / stride);
  machine.target.temperature = std::max(losses.best(machine.settings),
                                        has_rows ? 0 : machine.sample_temperature.value_or(0));
}

std::vector<double> Run::votes(Set set, std::size_t stride) const {
  return Scorer(context_, data_, sets_, trainer_.get()).votes(set, stride);
}

Scores Run::conclude() {
  for (const auto& [number, state] : best_) trainer_->load(number, state);
  Scores scores = data_.scores(kept_epochs());
  std::vector<Set> sets;
  for (const Set set : {Set::training, Set::tuning, Set::validation, Set::holdout, Set::test}) {
    const bool is_known = !validation_.threshold && (set == Set::training || set == Set::tuning);
    if (data_.rows(set).size() > 0 && !is_known) sets.push_back(set);
  }
  if (sets.empty() && !data_.machine.sample_temperature) return scores;
  Scorer scorer(context_, data_, sets_, trainer_.get());
  calibrate(scorer);
  if (const std::optional<ThresholdRule>& rule = validation_.threshold) {
    double threshold = rule->value;
    if (rule->needs_rows()) {
      std::vector<std::string> notices;
      Metrics metrics = scorer.measure(Set::validation, positive());
      threshold = choose_threshold(*rule, metrics, notices);
      context_.notices(notices);
    }
    data_.machine.target.decision = {positive(), threshold};
    scores.note_decision(data_.machine.target);
  }
  for (const Set set : sets) {
    Metrics metrics = scorer.measure(set, positive());
    scores.take(set, metrics);
  }
  return scores;
}

double Run::epochs_done() const {
  const double part =
      std::reduce(positions_.begin(), positions_.end(), 0.0) / std::max(owned_.count, 1) / rows();
  return whole_epochs() + part;
}

double Run::work_done() const {
  std::array trained{std::reduce(positions_.begin(), positions_.end(), std::uint64_t{0})};
  context_.cluster().all_reduce(host_view(trained), Reduction::sum);
  const double training_share = static_cast<double>(trained[0]) / partition_.classes / rows();
  return whole_epochs() + 0.9 * training_share + (scorer_ ? 0.1 * scorer_->share() : 0);
}

std::string Run::digest() const {
  std::string own;
  for (int i = 0; i < owned_.count; ++i) own += digest_of(state_of(owned_.first + i));
  return data_.machine.digest(join(context_.cluster().all_gather(own), ""));
}

Coverage Run::coverage() const {
  std::vector<kernel::Clauses> own(owned_.count);
  for (int i = 0; i < owned_.count; ++i) own[i] = trainer_->clauses(owned_.first + i);
  const Machine& machine = data_.machine;
  const std::size_t stride = counting_stride(shape_, machine.classes(), rows());
  Coverage all{(rows() + stride - 1) / stride,
               std::vector<Coverage::Clause>(std::size_t{1} * machine.classes() * shape_.clauses)};
  std::ranges::copy(
      count_coverage(data_, Voting(shape_, std::move(own), machine.binarizer.zeros()), owned_.first,
                     stride, context_.device().threads),
      all.clauses.begin() + (owned_.count > 0 ? std::ptrdiff_t{owned_.first} * shape_.clauses : 0));
  context_.cluster().all_reduce(View<double>{&all.clauses[0].rows, 2 * all.clauses.size()},
                                Reduction::sum);
  return all;
}

// The epoch under way is scored as if it were whole.
bool Run::end_early() {
  const bool has_begun = work_done() > whole_epochs();
  if (finished()) return true;
  if (!has_begun && data_.machine.history.size() == 0) return false;
  last_epoch_ = data_.machine.history.size() + (has_begun ? 1 : 0);
  if (has_begun) std::ranges::fill(positions_, rows());
  return true;
}

// A class at a time, so that no rank needs room for all.
void Run::write_classes(store::Writer* file) const {
  if (file != nullptr) add_state_tables(*file, "", shape_);
  for (int number = 0; number < partition_.classes; ++number) {
    const int owner = partition_.owner_of(number);
    kernel::ClassState state = owns(number) ? state_of(number) : kernel::ClassState{};
    if (owner != 0) {
      broadcast_clauses(context_, state.clauses, owner);
      state.counters.resize(shape_.sparse ? 0 : state.clauses.actions.size() * shape_.counters);
      if (!shape_.sparse) context_.broadcast(host_view(state.counters), owner);
    }
    if (file != nullptr) append_state(*file, "", shape_, state);
  }
}

}  // namespace tessera::tsetlin
