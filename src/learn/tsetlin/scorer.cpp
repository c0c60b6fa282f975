#include "learn/tsetlin/scorer.hpp"

#include <algorithm>

#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

Voting voting_of(Context& context, const ClassPartition& partition, const Machine& machine,
                 const kernel::Trainer* trainer) {
  const int rank = context.cluster().rank();
  const kernel::ClassRange owned = partition.owned_by(rank);
  std::vector<kernel::Clauses> classes;
  for (int i = 0; i < owned.count && trainer != nullptr; ++i)
    classes.push_back(trainer->clauses(owned.first + i));
  for (int number = 0; number < std::min(partition.classes, partition.ranks - partition.classes);
       ++number) {
    kernel::Clauses copy = rank == number ? classes[0] : kernel::Clauses();
    broadcast_clauses(context, copy, number);
    if (rank != number && rank % partition.classes == number) classes.push_back(std::move(copy));
  }
  return {machine.shape(), std::move(classes), machine.binarizer.zeros()};
}

// Few enough that a step is short even if clauses are long, and that the votes take little room.
std::size_t rows_per_step(const Context& context, const ClassPartition& partition,
                          const Data& data) {
  const kernel::Shape shape = data.machine.shape();
  const std::size_t work = std::size_t{1} << (context.device().gpu ? 36U : 32U);
  const std::size_t rows =
      std::min(work / shape.clauses / shape.words / (1 + shape.patches.count() / 16),
               std::size_t{1} << 24U) /
      std::max(partition.max_owned(), shape.coalesced);
  return std::min(std::clamp<std::size_t>(rows / 1024, 1, shape.sparse ? 8 : 256) * 1024,
                  std::ranges::max_element(data.sets, {}, &Rows::size)->size());
}

}  // namespace

void broadcast_clauses(Context& context, kernel::Clauses& clauses, int owner) {
  std::array sizes{clauses.actions.size(), clauses.weights.size()};
  context.cluster().broadcast(host_view(sizes), owner);
  clauses.actions.resize(sizes[0]);
  clauses.weights.resize(sizes[1]);
  if (sizes[0] > 0) context.broadcast(host_view(clauses.actions), owner);
  context.broadcast(host_view(clauses.weights), owner);
}

Scorer::Scorer(Context& context, const Data& data, const DeviceSets& rows,
               const kernel::Trainer* trainer)
    : context_(context),
      data_(data),
      rows_(rows),
      partition_{data.machine.banks(), context.cluster().size()},
      voting_(voting_of(context, partition_, data.machine, trainer)),
      voter_(context.device(), voting_.shape, voting_.classes,
             partition_.owned_by(context.cluster().rank() % partition_.classes).first),
      rows_at_once_(std::clamp<std::size_t>((std::size_t{1} << 24U) / data.machine.classes(), 1,
                                            rows_per_step(context, partition_, data))),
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

View<const kernel::Word> Scorer::bits_of(std::size_t set, std::size_t first, std::size_t count) {
  const std::size_t words = voting_.shape.row_words;
  if (!voting_.shape.sparse) return rows_.at(set).slice(first * words, count * words);
  std::vector<kernel::Word> bits;
  voting_.narrow(data_.sets.at(set).lists, first, count, 1, bits);
  return {upload_to(narrowed_, context_.device(), bits), bits.size(), context_.device().place()};
}

BatchPredictions Scorer::predict(std::size_t set, std::size_t first, std::size_t count) {
  const Machine& machine = data_.machine;
  std::vector<std::int32_t> votes(machine.classes() * count);
  if (const kernel::ClassRange owned = partition_.owned_by(context_.cluster().rank());
      owned.count > 0)
    context_.device().copy(
        host_view(votes).slice(owned.first * count, voting_.classes.size() * count),
        voter_.vote(bits_of(set, first, count)));
  context_.cluster().all_reduce(host_view(votes), Reduction::sum);
  BatchPredictions predictions;
  machine.append_predictions(votes, true, predictions);
  if (machine.target.decision)
    apply_decision(*machine.target.decision, ScoreKind::votes, predictions);
  return predictions;
}

void Scorer::add_to(Metrics& metrics, std::size_t set, std::size_t first, std::size_t count) {
  const BatchPredictions predictions = predict(set, first, count);
  for (std::size_t row = 0; row < count; ++row) {
    const double truth = data_.sets.at(set).truths[first + row];
    if (data_.machine.target.is_multi_label()) {
      const std::size_t width = data_.machine.classes();
      metrics.add(data_.labels_of(truth),
                  std::span(predictions.scores).subspan(row * width, width));
    } else {
      metrics.add(truth, predictions, row);
    }
  }
}

Metrics Scorer::measure(Set set, int positive) {
  const std::size_t rows = data_.rows(set).size();
  const bool is_ranked = set != Set::training && set != Set::tuning;
  Metrics metrics(data_.machine.target, is_ranked ? std::optional(ScoreKind::votes) : std::nullopt,
                  positive);
  for (std::size_t first = 0; first < rows; first += rows_at_once_)
    add_to(metrics, static_cast<std::size_t>(set), first, std::min(rows_at_once_, rows - first));
  return metrics;
}

std::vector<double> Scorer::votes(Set set, std::size_t stride) {
  const std::size_t rows = data_.rows(set).size(), width = data_.machine.classes();
  std::vector<double> all;
  for (std::size_t first = 0; first < rows; first += rows_at_once_) {
    const std::vector<double> some =
        predict(static_cast<std::size_t>(set), first, std::min(rows_at_once_, rows - first)).scores;
    for (std::size_t at = 0; at < some.size(); ++at) {
      if ((first + at / width) % stride == 0) all.push_back(some[at]);
    }
  }
  return all;
}

void Scorer::add_winners(std::size_t count) {
  const kernels::Device& device = context_.device();
  const View<std::int64_t> winners = winners_.view().slice(0, count);
  const int rank = context_.cluster().rank();
  const std::size_t first = count * partition_.part(rank) / partition_.parts(rank);
  const std::size_t own = count * (partition_.part(rank) + 1) / partition_.parts(rank) - first;
  if (own < count) {
    const std::vector no_winners(count, std::numeric_limits<std::int64_t>::min());
    device.copy(winners, host_view(no_winners));
  }
  if (own > 0) voter_.pick(bits_of(set_, row_ + first, own), winners.slice(first, own));
  context_.all_reduce(winners, Reduction::max);
  const double* truth = &data_.sets.at(set_).truths[row_];
  for (const std::int64_t winner : device.download(winners))
    metrics_->add(*truth++, data_.machine.answer_of(winner));
}

// A multi-label row needs the votes of all classes, and any other only its winner.
void Scorer::step() {
  const Rows& rows = data_.sets.at(set_);
  const bool is_multi_label = data_.machine.target.is_multi_label();
  const std::size_t count =
      std::min(is_multi_label ? rows_at_once_ : winners_.size(), rows.size() - row_);
  if (row_ == 0) metrics_ = std::make_unique<Metrics>(data_.machine.target);
  is_multi_label ? add_to(*metrics_, set_, row_, count) : add_winners(count);
  row_ += count;
  if (row_ < rows.size()) return;
  scores_.at(set_) = metrics_->score();
  row_ = 0;
  do {
    ++set_;
  } while (!done() && data_.sets.at(set_).size() == 0);
}

}  // namespace tessera::tsetlin
