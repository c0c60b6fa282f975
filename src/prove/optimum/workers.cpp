#include "prove/optimum/workers.hpp"

#include <omp.h>

#include "core/parallel.hpp"
#include "prove/optimum/local.hpp"

namespace tessera::prove::optimum {
namespace {

using kernels::optimum::ResultRow;

// These are in the units of Bounder::box_cost.
constexpr double step_cost = 2e7, gpu_step_cost = 2e10, waking_cost = 1e5;
constexpr std::size_t gpu_boxes_per_thread = 128, max_gpu_words = std::size_t{1} << 29;
// The host decides a network's boxes, so a step of more would keep a stop waiting.
constexpr std::size_t max_network_boxes = 1 << 15;

// It is off the middle, where symmetry often puts the optimum. A range over many magnitudes is
// split among those.
double cut_of(Enclosed side) {
  constexpr double largest = kernels::Format<double>::largest;
  const double near = std::max(abs(side).lo, 1.0), far = abs(side).hi;
  if (far <= 0x1p20 * near && far <= largest)
    return std::clamp(0.54 * side.lo + 0.46 * side.hi, side.lo, side.hi);
  if (side.lo < -2 && side.hi > 2) return -1;
  const double cut =
      std::min({std::sqrt(near) * std::sqrt(std::min(far, largest)), 4 * near * near, largest});
  return std::clamp(side.hi == far ? cut : -cut, side.lo, side.hi);
}

}  // namespace

void Outcome::offer(double own_value, std::uint64_t own_id, Numbers own_point) {
  if (!(own_value < HUGE_VAL) || std::tie(own_value, own_id) >= std::tie(value, id)) return;
  value = own_value;
  id = own_id;
  point = std::move(own_point);
}

void Outcome::add(const Outcome& other) {
  children.insert(children.end(), other.children.begin(), other.children.end());
  hash += other.hash;
  floor = std::min(floor, other.floor);
  offer(other.value, other.id, other.point);
}

Workers::Workers(const Context& context, const Block& block)
    : context_(context), block_(block), cpu_(1) {
  const double bytes = sizeof(double) * lanes * static_cast<double>(on_cpu().words_per_box()),
               memory = static_cast<double>(context.host_memory());
  if (bytes > memory)
    throw InputError("this problem needs at least " + format_size(bytes * 1.01) +
                     " a rank, but has " + format_size(memory) + "; raise --memory");
  cpu_.resize(static_cast<std::size_t>(
      std::clamp<double>(memory / 2 / bytes, 1, context.device().threads)));
}

Bounder& Workers::on_cpu(int thread) {
  if (!cpu_[thread]) cpu_[thread] = Bounder::of(block_, {1, context_.device().isa});
  return *cpu_[thread];
}

template <class Work>
void Workers::on_threads(Boxes boxes, std::size_t each, Outcome& outcome, const Work& work) {
  const std::size_t parts = (boxes.size() + each - 1) / each;
  const bool is_short =
      each > 1 && static_cast<double>(boxes.size()) * on_cpu().box_cost() < waking_cost;
  const int threads = parts < 2 || is_short ? 1 : static_cast<int>(cpu_.size());
  std::vector<Outcome> outcomes(threads);
  parallel_for(threads, parts, [&](std::size_t part) {
    const int thread = threads == 1 ? 0 : omp_get_thread_num();
    work(thread, part * each, outcomes[thread]);
  });
  for (const Outcome& own : outcomes) outcome.add(own);
}

// A box is only evaluated again if the side to split has just shrunk by more than a split would.
void Workers::branch(Boxes boxes, const kernels::optimum::BoxBatch& batch, int first_column,
                     Outcome& outcome) const {
  const int n = block_.variables();
  std::vector<Enclosed> sides(n);
  for (std::size_t place = 0; place < boxes.size(); ++place) {
    const verify::Box box = boxes[place];
    const auto results = batch.at<double>(0, first_column + static_cast<int>(place)),
               ends = results.from(batch.tape_row());
    const double lower = std::max(box.miss(), results[ResultRow::lower]) + 0.0;
    outcome.hash += verify::mixed(box[BoxWord::id], std::bit_cast<std::uint64_t>(lower));
    outcome.floor = std::min(outcome.floor, std::max(results[ResultRow::floor], box.miss()));
    if (results[ResultRow::is_closed] != 0) continue;
    if (results[ResultRow::value] <= outcome.value && results[ResultRow::value] < HUGE_VAL) {
      Numbers point(n);
      for (int i = 0; i < n; ++i) point[i] = results[ResultRow::probe + i];
      outcome.offer(results[ResultRow::value], box[BoxWord::id], std::move(point));
    }
    const auto side = static_cast<int>(results[ResultRow::side]);
    bool has_shrunk = false;
    for (int i = 0; i < n; ++i) {
      sides[i] = {ends[2 * i], ends[2 * i + 1]};
      has_shrunk =
          has_shrunk || ((side < 0 || side == i) &&
                         sides[i].hi - sides[i].lo < 0.4 * (box.side(i).hi - box.side(i).lo));
    }
    const auto add_child = [&](std::uint64_t number) {
      outcome.children.insert(outcome.children.end(),
                              {verify::mixed(box[BoxWord::id], number), 0, box[BoxWord::depth] + 1,
                               0, std::bit_cast<std::uint64_t>(lower)});
      verify::append_ends(sides, outcome.children);
    };
    if (has_shrunk) {
      add_child(0);
    } else if (side < 0) {
      outcome.floor = std::min(outcome.floor, lower);
    } else {
      const Enclosed whole = sides[side];
      const bool is_integer = block_.sides[side].is_integer;
      const double cut =
          is_integer ? std::min(std::floor(cut_of(whole)), whole.hi - 1) : cut_of(whole);
      sides[side] = {whole.lo, cut};
      add_child(1);
      sides[side] = {is_integer ? cut + 1 : cut, whole.hi};
      add_child(2);
    }
  }
}

std::size_t Workers::bound(Boxes boxes, double cutoff, Outcome& outcome) {
  const double cost = on_cpu().box_cost();
  const auto last = [&](std::size_t count) {
    return boxes.part(boxes.size() - std::min(count, boxes.size()), count);
  };
  const std::size_t room =
      std::min(context_.memory() / 2 / sizeof(double), max_gpu_words) / on_cpu().words_per_box();
  const Boxes many = last(std::min({room, static_cast<std::size_t>(gpu_step_cost / cost),
                                    block_.graph ? max_network_boxes : room}));
  if (context_.device().gpu &&
      many.size() >= (block_.graph ? lanes : gpu_boxes_per_thread) * cpu_.size()) {
    constexpr std::size_t each = 512;
    if (!gpu_) gpu_ = Bounder::of(block_, context_.device());
    const kernels::optimum::BoxBatch batch = gpu_->bound(many, cutoff);
    on_threads(many, each, outcome, [&](int /*thread*/, std::size_t first, Outcome& own) {
      branch(many.part(first, each), batch, static_cast<int>(first), own);
    });
    return many.size();
  }
  const Boxes taken =
      last((static_cast<std::size_t>(step_cost / cost / lanes) + 1) * lanes * cpu_.size());
  on_threads(taken, lanes, outcome, [&](int thread, std::size_t first, Outcome& own) {
    const Boxes part = taken.part(first, lanes);
    branch(part, on_cpu(thread).bound(part, cutoff), 0, own);
  });
  return taken.size();
}

std::size_t Workers::search_from(Boxes boxes, Outcome& outcome) {
  const Boxes taken = boxes.part(boxes.size() - std::min(cpu_.size(), boxes.size()), cpu_.size());
  on_threads(taken, 1, outcome, [&](int thread, std::size_t place, Outcome& own) {
    const Numbers point = search_locally(block_, on_cpu(thread), taken[place]);
    if (!point.empty())
      own.offer(on_cpu(thread).proved_value(point), taken[place][BoxWord::id], point);
  });
  return taken.size();
}

}  // namespace tessera::prove::optimum
