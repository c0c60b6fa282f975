#include "learn/tsetlin/scorer.hpp"

#include <algorithm>

#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

kernel::Voter make_voter(Context& context, const ClassPartition& partition,
                         const kernel::Shape& shape, const kernel::Trainer* trainer) {
  const int rank = context.cluster().rank();
  const kernel::ClassRange owned = partition.owned_by(rank);
  std::vector<kernel::Clauses> classes;
  for (int i = 0; i < owned.count && trainer != nullptr; ++i)
    classes.push_back(trainer->clauses(owned.first + i));
  for (int number = 0; number < std::min(partition.classes, partition.ranks - partition.classes);
       ++number) {
    kernel::Clauses copy =
        rank == number
            ? classes[0]
            : kernel::Clauses{
                  std::vector<kernel::Word>(std::size_t{1} * shape.clauses * shape.words),
                  std::vector<std::int32_t>(shape.clauses)};
    context.broadcast(host_view(copy.actions), number);
    context.broadcast(host_view(copy.weights), number);
    if (rank != number && rank % partition.classes == number) classes.push_back(std::move(copy));
  }
  return {context.device(), shape, classes,
          owned.count > 0 ? owned.first : rank % partition.classes};
}

// Few enough that a step is short even if clauses are long, and that the votes take little room.
std::size_t rows_per_step(const Context& context, const ClassPartition& partition,
                          const Data& data) {
  const kernel::Shape shape = data.machine.shape();
  const std::size_t work = std::size_t{1} << (context.device().gpu ? 36U : 32U);
  const std::size_t rows =
      std::min(work / shape.clauses / shape.words / (1 + shape.patches.count() / 16),
               std::size_t{1} << 24U) /
      partition.max_owned();
  return std::min(std::clamp<std::size_t>(rows / 1024, 1, 256) * 1024,
                  std::ranges::max_element(data.sets, {}, &Rows::size)->size());
}

}  // namespace

Scorer::Scorer(Context& context, const Data& data, const DeviceSets& rows,
               const kernel::Trainer* trainer)
    : context_(context),
      data_(data),
      rows_(rows),
      partition_{data.machine.classes(), context.cluster().size()},
      voter_(make_voter(context, partition_, data.machine.shape(), trainer)),
      winners_(context.device(), rows_per_step(context, partition_, data)) {}

void Scorer::restore(const State& state) {
  set_ = state.set;
  row_ = state.row;
  store::expect(set_ < set_count && row_ < data_.sets.at(set_).size());
  scores_ = {state.scores};
  metrics_ = std::make_unique<Metrics>(data_.machine.target);
  metrics_->sums = state.sums;
}

double Scorer::share() const {
  std::size_t scored = row_, all = 0;
  for (std::size_t set = 0; set < set_count; ++set) {
    all += data_.sets.at(set).size();
    if (set < set_) scored += data_.sets.at(set).size();
  }
  return static_cast<double>(scored) / static_cast<double>(all);
}

Metrics Scorer::measure(Set set, int positive) {
  const Machine& machine = data_.machine;
  const Rows& rows = data_.rows(set);
  const std::size_t classes = partition_.classes, words = machine.shape().row_words;
  const kernel::ClassRange owned = partition_.owned_by(context_.cluster().rank());
  const std::size_t most =
      std::clamp<std::size_t>((std::size_t{1} << 24U) / classes, 1, winners_.size());
  const bool is_ranked = set != Set::training && set != Set::tuning;
  Metrics metrics(machine.target, is_ranked ? std::optional(ScoreKind::votes) : std::nullopt,
                  positive);
  for (std::size_t first = 0; first < rows.size(); first += most) {
    const std::size_t count = std::min(most, rows.size() - first);
    std::vector<std::int32_t> votes(classes * count);
    if (owned.count > 0)
      context_.device().copy(
          host_view(votes).slice(owned.first * count, owned.count * count),
          voter_.vote(rows_.at(static_cast<std::size_t>(set)).slice(first * words, count * words))
              .slice(0, owned.count * count));
    context_.cluster().all_reduce(host_view(votes), Reduction::sum);
    BatchPredictions predictions;
    machine.append_predictions(votes, true, predictions);
    if (machine.target.decision)
      apply_decision(*machine.target.decision, ScoreKind::votes, predictions);
    for (std::size_t row = 0; row < count; ++row)
      metrics.add(rows.truths[first + row], predictions, row);
  }
  return metrics;
}

void Scorer::step() {
  const kernels::Device& device = context_.device();
  const Rows& rows = data_.sets.at(set_);
  const std::size_t count = std::min(winners_.size(), rows.size() - row_);
  const View<std::int64_t> winners = winners_.view().slice(0, count);
  const int rank = context_.cluster().rank();
  const std::size_t first = count * partition_.part(rank) / partition_.parts(rank);
  const std::size_t own = count * (partition_.part(rank) + 1) / partition_.parts(rank) - first;
  if (own < count) {
    const std::vector no_winners(count, std::numeric_limits<std::int64_t>::min());
    device.copy(winners, host_view(no_winners));
  }
  const std::size_t words = data_.machine.shape().row_words;
  if (own > 0)
    voter_.pick(rows_.at(set_).slice((row_ + first) * words, own * words),
                winners.slice(first, own));
  context_.all_reduce(winners, Reduction::max);

  if (row_ == 0) metrics_ = std::make_unique<Metrics>(data_.machine.target);
  for (const std::int64_t winner : device.download(winners))
    metrics_->add(rows.truths[row_++], data_.machine.answer_of(winner));
  if (row_ < rows.size()) return;
  scores_.at(set_) = metrics_->score();
  row_ = 0;
  do {
    ++set_;
  } while (!done() && data_.sets.at(set_).size() == 0);
}

}  // namespace tessera::tsetlin
