#include "prove/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include "kernels/interval/elementary.hpp"
#include "kernels/sivia/region.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

using kernels::levels_per_bit;

// The base paving is full at so many leaves too. If the level goes by the
// depth, the last sweep needs no aim, and a small one serves.
constexpr std::uint64_t base_leaves = 1 << 19, base_leaves_by_depth = 1 << 15;

// These are factors of a sweep's boxes over the last round's. A sweep is aimed at a goal within
// `sight`, and is not steered beyond `reach`. A depth needs no aim, and is taken from further away.
constexpr double sight = 48, reach = 256, depth_sight = 160;
constexpr double long_stride = 16, short_stride = 4;
constexpr int max_levels_a_stride = 12 * levels_per_bit;

constexpr std::size_t pilot_batches = 3;
constexpr double landing_margin = 0.04;  // The last batch aims this far below its share of the gap.

double logarithm(double x) { return kernels::log_at(x).lo; }
double exponential(double x) { return kernels::exp_at(std::min(x, 200.0)).lo; }

}  // namespace

void Schedule::fields(Archive& a) {
  a("rounds", rounds)("base", base).optional("batches", batches);
  if (batches.empty()) return;
  a("base_rounds", base_rounds)("closed", closed)("sweep", sweep);
  store::expect(batches.size() == batch_ends.size() && sweep.batch <= batches.size() &&
                base_rounds > 0 && base_rounds <= rounds.size() && sweep.misses >= 0);
}

Tally Schedule::total() const {
  if (batches.empty()) return base;
  Tally sum = closed;
  for (const Batch& batch : batches) sum += batch.tally;
  return sum;
}

void Schedule::return_to_base() {
  if (!batches.empty()) rounds.resize(base_rounds);
  batches.clear();
  sweep = {};
}

bool Scheduler::is_base_full() const {
  const std::uint64_t width =
      kernels::region_width(static_cast<int>(domain_.size()), settings_.own_grid);
  return schedule_.base.total_leaves() >=
         (settings_.seeks_gap() ? std::min(base_leaves, base_words / width) : base_leaves_by_depth);
}

// Half a bit adds up to a third to the boxes.
int Scheduler::level_after(int lowest) const {
  const int step = std::max(quantum(), levels_per_bit / 2);
  return (lowest / step + 1) * step;
}

// A box's level is at least 16 times its depth, except on a model's own grid.
int Scheduler::depth_for(int level) const {
  if (settings_.own_grid && settings_.seeks_gap()) return settings_.deepest();
  return std::clamp(level / levels_per_bit + 1 + kernels::max_peels, settings_.min_depth(),
                    settings_.deepest());
}

Trend Scheduler::trend_of_rounds() const {
  const Round& last = schedule_.rounds.back();
  Trend trend{logarithm(short_stride) / (3 * levels_per_bit), 0};
  for (const Round& earlier : schedule_.rounds | std::views::reverse) {
    const int span = last.level - earlier.level;
    if (span < levels_per_bit) continue;
    const double growth = static_cast<double>(last.boxes) / static_cast<double>(earlier.boxes);
    trend = {std::max(logarithm(growth), 1e-3) / span,
             last.gap > 0 ? logarithm(earlier.gap / last.gap) / span : 0};
    if (growth >= 3) break;
  }
  return trend;
}

// The sweep's own batches know better than the rounds, once they have risen by a few levels.
Trend Scheduler::trend() const {
  const Schedule::Sweep& sweep = schedule_.sweep;
  if (sweep.levels < 8 * sweep.share || !(sweep.gaps[0] > 0 && sweep.gaps[1] > 0))
    return trend_of_rounds();
  const double span = sweep.levels / sweep.share;
  return {std::max(logarithm(sweep.sizes[1] / sweep.sizes[0]), 1e-3) / span,
          logarithm(sweep.gaps[0] / sweep.gaps[1]) / span};
}

double Scheduler::gap_of(const Tally& tally) const {
  const Enclosed share = tally.share_of_set(domain_);
  return share.hi - share.lo;
}

// A batch with so many leaves, and its share of the closed ones, grows as the whole paving does.
double Scheduler::size_of(std::size_t batch, std::uint64_t leaves) const {
  return static_cast<double>(leaves) +
         static_cast<double>(schedule_.closed.total_leaves()) * keys_of(batch).share();
}

double Scheduler::size_at(std::size_t batch, double level, const Trend& trend) const {
  const Schedule::Batch& own = schedule_.batches[batch];
  return size_of(batch, own.tally.total_leaves()) *
         exponential(trend.growth * std::max(level - own.level, 0.0));
}

double Scheduler::boxes_at(std::size_t batch, double level, const Trend& trend) const {
  return 2 * (size_at(batch, level, trend) - size_of(batch, schedule_.batches[batch].regions));
}

// The level at which the last round would have so many times its boxes.
int Scheduler::level_for(double factor) const {
  const double levels = std::min(logarithm(factor) / trend_of_rounds().growth,
                                 max_levels_a_stride * logarithm(factor) / logarithm(long_stride));
  const int level =
      schedule_.rounds.back().level + std::max(static_cast<int>(levels), levels_per_bit);
  return (level + quantum() / 2) / quantum() * quantum();
}

// The level of a sweep that is not aimed. It stays a long stride short of the goal, so that it adds
// little to the last. Where the gap hardly shrinks or is met, a short stride notices a stall or a
// verdict sooner.
int Scheduler::step_level() const {
  if (settings_.max_boxes < UINT64_MAX) return level_for(short_stride);
  if (!settings_.seeks_gap()) return level_for(long_stride);
  const Trend trend = trend_of_rounds();
  const double target = Goal(settings_).gap_to_reach(schedule_.total().share_of_set(domain_));
  const double gap = schedule_.rounds.back().gap;
  if (trend.shrinking <= trend.growth / 16 || target == 0 || gap <= target)
    return level_for(short_stride);
  const double distance = exponential(logarithm(gap / target) * trend.growth / trend.shrinking);
  return level_for(std::clamp(distance / long_stride, sight / long_stride, long_stride));
}

int Scheduler::level_limit() const {
  if (!settings_.seeks_gap()) return finest_level();
  return schedule_.sweep.is_aimed ? level_for(reach) : schedule_.sweep.step_level + levels_per_bit;
}

int Scheduler::mean_level() const {
  double level = 0;
  for (std::size_t batch = 0; batch < schedule_.batches.size(); ++batch)
    level += schedule_.batches[batch].level * keys_of(batch).share();
  return static_cast<int>(level);
}

// Of all the ways to meet the goal by taking the next few batches to one level, the cheapest. After
// a near miss, that is a few small batches.
std::optional<Scheduler::Aim> Scheduler::aim() const {
  const Trend now = trend();
  const Enclosed share = schedule_.total().share_of_set(domain_);
  const double target = Goal(settings_).gap_to_reach(share) * (1 - 1e-6);
  const double excess = share.hi - share.lo - target;
  if (target == 0 || excess <= 0 || now.shrinking < 1e-5) return std::nullopt;
  const std::size_t first = schedule_.sweep.batch;
  const int origin = schedule_.rounds.back().level;
  std::optional<Aim> best;
  double gap = 0, gap_at_origin = 0, keys = 0;
  for (std::size_t last = first; last < schedule_.batches.size(); ++last) {
    const Schedule::Batch& batch = schedule_.batches[last];
    gap += gap_of(batch.tally);
    gap_at_origin += gap_of(batch.tally) * exponential(now.shrinking * (batch.level - origin));
    keys += keys_of(last).share();
    const double allowed = (gap - excess) * (1 - landing_margin * keys_of(last).share() / keys);
    if (allowed <= 0) continue;
    const double level = origin + std::min(logarithm(gap_at_origin / allowed) / now.shrinking, 1e5);
    double boxes = 0;
    for (std::size_t one = first; one <= last; ++one) boxes += boxes_at(one, level, now);
    const double steps =
        last == first ? std::ceil(level / quantum()) : std::round(level / quantum());
    if (!best || boxes < best->boxes) best = {static_cast<int>(steps) * quantum(), boxes};
  }
  return best;
}

void Scheduler::begin_sweep() {
  Schedule::Sweep& sweep = schedule_.sweep;
  sweep = {.misses = sweep.is_aimed ? std::min(sweep.misses + 1, 5) : 0,
           .step_level = step_level()};
  if (!settings_.seeks_gap() && settings_.max_boxes == UINT64_MAX)
    sweep.is_aimed = settings_.exact || finest_level() <= level_for(depth_sight);
}

void Scheduler::end_batch(const Tally& tally) {
  Schedule::Sweep& sweep = schedule_.sweep;
  Schedule::Batch& batch = schedule_.batches[sweep.batch];
  sweep.gaps = {sweep.gaps[0] + gap_of(batch.tally), sweep.gaps[1] + gap_of(tally)};
  sweep.sizes = {sweep.sizes[0] + size_of(sweep.batch, batch.tally.total_leaves()),
                 sweep.sizes[1] + size_of(sweep.batch, tally.total_leaves())};
  sweep.levels += (sweep.level - batch.level) * keys_of(sweep.batch).share();
  sweep.share += keys_of(sweep.batch).share();
  batch.level = sweep.level;
  batch.tally = tally;
  ++sweep.batch;
}

bool Scheduler::choose_batch() {
  Schedule::Sweep& sweep = schedule_.sweep;
  for (; sweep.batch < schedule_.batches.size(); ++sweep.batch) {
    const Schedule::Batch& batch = schedule_.batches[sweep.batch];
    const std::optional<Aim> aimed = settings_.seeks_gap() ? aim() : std::nullopt;
    if (settings_.seeks_gap() && settings_.max_boxes == UINT64_MAX && sweep.batch < pilot_batches)
      sweep.is_aimed = aimed && aimed->level <= level_for(sweep.is_aimed ? reach : sight);
    sweep.level = aimed && aimed->level <= level_limit() ? aimed->level
                  : !sweep.is_aimed                      ? schedule_.sweep.step_level
                  : settings_.seeks_gap() && !aimed
                      ? std::max(sweep.level, schedule_.sweep.step_level)
                      : level_limit();
    // A gap may fall in jumps, so after each miss the least step is twice as long.
    if (sweep.misses > 0)
      sweep.level = std::max(sweep.level, batch.level + std::max(1 << sweep.misses, quantum()));
    // The first batch always rises, so that no sweep is idle.
    if (sweep.batch == 0) sweep.level = std::max(sweep.level, batch.level + quantum());
    if (sweep.level > batch.level && batch.tally.total(kernels::TallyWord::open) > 0) return true;
    schedule_.batches[sweep.batch].level = std::max(batch.level, sweep.level);
  }
  return false;
}

double Scheduler::batch_boxes() const {
  return boxes_at(schedule_.sweep.batch, schedule_.sweep.level, trend());
}

std::optional<Forecast> Scheduler::forecast() const {
  const double cells = kernels::power_of_two<double>(settings_.deepest());
  if (settings_.grid) return Forecast{cells, cells};
  if (schedule_.rounds.size() < 2 && schedule_.batches.empty()) return std::nullopt;
  const Schedule::Sweep& sweep = schedule_.sweep;
  const Trend now = trend();
  const Tally total = schedule_.total();
  // First comes the paving at the end of the sweep under way.
  double gap = gap_of(total), leaves = static_cast<double>(total.total_leaves()), boxes = 0;
  const std::optional<Aim> aimed = sweep.is_aimed && settings_.seeks_gap() ? aim() : std::nullopt;
  for (std::size_t batch = sweep.batch; batch < schedule_.batches.size(); ++batch) {
    const Schedule::Batch& own = schedule_.batches[batch];
    boxes += boxes_at(batch, sweep.level, now);
    leaves += size_at(batch, sweep.level, now) - size_at(batch, own.level, now);
    gap -= gap_of(own.tally) *
           (1 - exponential(-now.shrinking * std::max(sweep.level - own.level, 0)));
  }
  if (sweep.is_aimed) return Forecast{aimed ? std::min(aimed->boxes, 2 * boxes) : boxes, leaves};

  const int level = schedule_.batches.empty() ? schedule_.rounds.back().level : sweep.level;
  const double target = Goal(settings_).gap_to_reach(total.share_of_set(domain_));
  if (settings_.seeks_gap() && (target == 0 || gap_of(total) <= target || now.shrinking < 1e-5))
    return std::nullopt;
  const double distance = settings_.seeks_gap()
                              ? logarithm(std::max(gap / target, 1.0)) / now.shrinking
                              : std::max(finest_level() - level, 0);
  if (distance > 1e5) return std::nullopt;
  const double last = std::min(leaves * exponential(now.growth * distance), cells);
  const double kept = std::min(static_cast<double>(schedule_.base.total_leaves()), last);
  // The sweeps between add about a sixteenth.
  return Forecast{boxes + 2 * (last - kept) * (last > sight * leaves ? 1.06 : 1), last};
}

}  // namespace tessera::prove
