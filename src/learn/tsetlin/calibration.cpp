#include "learn/tsetlin/calibration.hpp"

#include <bit>

#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

constexpr std::size_t min_sample = 2000, max_held = 1000, enough_held = 400, max_folds = 4;
constexpr std::size_t few_rows = 500;

// A power of two, so that training epoch by epoch seldom calibrates again.
int epochs_for(std::size_t machine_epochs, const Data& data) {
  const std::size_t most = data.rows(Set::training).size() <= few_rows ? 64 : 16;
  return static_cast<int>(std::bit_floor(std::min(machine_epochs, most)));
}

}  // namespace

bool Calibration::is_needed(const Data& data, const Parameters& given) {
  const Machine& machine = data.machine;
  const std::size_t epochs = machine.history.size();
  return !machine.target.is_regression() && data.rows(Set::validation).size() == 0 &&
         data.rows(Set::training).size() > 1 &&
         (!given.output.empty() || (given.trial && given.trial->metric == Metric::log_loss)) &&
         !(machine.sample_temperature &&
           epochs_for(epochs, data) == epochs_for(epochs + given.epochs, data));
}

Calibration::Calibration(Context& context, const Data& data, const Parameters& given, State state)
    : context_(context), data_(data), state_(std::move(state)) {
  const std::size_t rows = data.rows(Set::training).size();
  sample_ = std::min(rows, std::max(min_sample, rows / 10));
  held_ = std::clamp<std::size_t>(sample_ / max_folds, 1, max_held);
  folds_ =
      static_cast<int>(std::min({(enough_held + held_ - 1) / held_, max_folds, sample_ / held_}));
  given_.epochs = epochs_for(data.machine.history.size() + given.epochs, data);
  store::expect(state_.fold >= 0 && state_.fold < folds_);
  make_run();
}

void Calibration::make_run() {
  run_.reset();
  part_ = {.machine = data_.machine, .label_sets = data_.label_sets};
  Machine& machine = part_.machine;
  machine.history = {machine.history.metric};
  machine.settings.tuning_step = 0;
  machine.search = {data_.machine.settings.specificity};
  const Rows& rows = data_.rows(Set::training);
  const Permutation order({machine.settings.seed}, Purpose::calibration, 0, rows.size());
  for (std::size_t place = 0; place < sample_; ++place) {
    const std::size_t row = order(place);
    const bool is_held = std::cmp_equal(place / held_, state_.fold);
    Rows& to = part_.rows(is_held ? Set::holdout : Set::training);
    to.append(rows, row, machine.shape(), rows.truths[row]);
    if (!is_held && !rows.weights.empty()) to.weights.push_back(rows.weights[row]);
  }
  run_ = std::make_unique<Run>(context_, part_, given_);
}

double Calibration::work_done() const {
  return (state_.fold + run_->work_done() / (given_.epochs + 1)) / folds_;
}

std::optional<double> Calibration::end_fold() {
  state_.losses.add(part_, Set::holdout, run_->votes(Set::holdout, 1), 1, held_ * folds_);
  if (++state_.fold == folds_) return state_.losses.best(part_.machine.settings);
  make_run();
  run_->begin();
  return std::nullopt;
}

}  // namespace tessera::tsetlin
