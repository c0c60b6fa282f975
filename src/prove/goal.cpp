#include "prove/goal.hpp"

#include <algorithm>
#include <ranges>

#include "kernels/interval/elementary.hpp"

namespace tessera::prove {
namespace {

using kernels::levels_per_bit;
constexpr int first_level = 8 * levels_per_bit;
constexpr int longest_stride = 6 * levels_per_bit;
// An aimed round that falls short is wasted, so it seeks a slightly smaller gap than the goal, and
// allows for the gap shrinking more slowly than it has, as it does on the way to its steady rate.
constexpr double margin = 0.02;
constexpr double slowing = 1.1;

double logarithm(double x) { return kernels::log_at(x).lo; }
double exponential(double x) { return kernels::exp_at(x).lo; }

}  // namespace

struct Goal::Trend {
  double growth = 0;                // what one level adds to the boxes' logarithm
  int stride = 3 * levels_per_bit;  // levels that bring four times the boxes
  std::optional<double> distance;   // levels to the goal
  int sight = 0;                    // from how far the goal is aimed at
};

// The gap over the goal; the nearer goal, if there are two.
double Goal::excess(const Round& round) const {
  const double none = Constraint::infinity;
  return std::min(settings_.gap > 0 ? round.gap / settings_.gap : none,
                  settings_.relative_gap > 0 ? round.relative_gap / settings_.relative_gap : none);
}

Goal::Trend Goal::trend_of(const std::vector<Round>& rounds) const {
  const Round& last = rounds.back();
  Trend trend;
  if (!settings_.seeks_gap()) trend.distance = finest_level() - last.level;
  for (const Round& base : rounds | std::views::reverse) {
    const int span = last.level - base.level;
    if (span < levels_per_bit) continue;
    const auto growth = static_cast<double>(last.evaluated) / static_cast<double>(base.evaluated);
    trend.growth = std::max(logarithm(growth), 1e-3) / span;
    trend.stride = levels_per_bit * static_cast<int>(std::clamp<double>(
                                        logarithm(4) / trend.growth / levels_per_bit + 0.5, 1,
                                        longest_stride / double{levels_per_bit}));
    const double shrinking =
        settings_.seeks_gap() ? logarithm(excess(base) / excess(last)) / span : 0;
    if (shrinking > 1e-5 && excess(last) > 1)
      trend.distance = slowing * (logarithm(excess(last)) + margin) / shrinking;
    break;
  }
  // The depth that eps needs is known; the level that a gap needs is only foreseen.
  trend.sight = (settings_.seeks_gap() ? 2 : 3) * trend.stride;
  return trend;
}

int Goal::next_level(const std::vector<Round>& rounds) const {
  if ((settings_.grid || (settings_.exact && !settings_.seeks_gap())) && !settings_.estimate)
    return finest_level();
  if (const auto& earlier = settings_.earlier; earlier && rounds.empty())
    return settings_.seeks_gap() ? earlier->level + levels_per_bit : finest_level();
  if (rounds.empty())
    return settings_.seeks_gap() ? first_level : std::min(first_level, finest_level());
  const Trend trend = trend_of(rounds);
  int step = trend.stride;
  if (trend.distance && *trend.distance <= trend.sight) {
    step = static_cast<int>(*trend.distance + 0.999);
    // A gap may fall in jumps, so after a short step that fell short, the next is twice as long.
    const int before =
        rounds.size() > 1 ? rounds.back().level - rounds[rounds.size() - 2].level : 0;
    if (settings_.seeks_gap()) step = std::max({step, 3, before < levels_per_bit ? 2 * before : 0});
  }
  return rounds.back().level + step;
}

kernels::Pass Goal::pass_at(int level) const {
  if (!settings_.seeks_gap()) return {.depth = level / levels_per_bit};
  if (settings_.own_grid) return {.level = level, .depth = settings_.deepest()};
  // No box at this depth adds enough to the gap to be split.
  return {.level = level,
          .depth = std::clamp((level + levels_per_bit - 1) / levels_per_bit, settings_.min_depth(),
                              settings_.deepest())};
}

// Sixteen times the boxes took under 1% off the gap. A relative gap cannot shrink while the lower
// bound is 0, which it long is for a small set and always for a curve; that gets more patience.
bool Goal::has_stalled(const std::vector<Round>& rounds) const {
  const Round& last = rounds.back();
  if (last.evaluated < settings_.patience) return false;
  if (settings_.gap == 0 && last.relative_gap >= 1 && last.evaluated / 16 >= settings_.patience)
    return true;
  for (const Round& earlier : rounds | std::views::reverse) {
    if (earlier.evaluated <= last.evaluated / 16) return last.gap > 0.99 * earlier.gap;
  }
  return false;
}

std::optional<Ending> Goal::ending(const std::vector<Round>& rounds) const {
  if (rounds.empty()) return std::nullopt;
  const Round& last = rounds.back();
  const bool met = (settings_.gap > 0 && last.gap <= settings_.gap) ||
                   (settings_.relative_gap > 0 && last.relative_gap <= settings_.relative_gap);
  if (met && (last.decided || !settings_.seeks_verdict)) return Ending::gap;
  if (last.open == 0 && settings_.exact && settings_.stops_at_eps) return Ending::exact;
  if (last.open == 0) return settings_.stops_at_eps ? Ending::eps : Ending::depth;
  if (settings_.seeks_gap() &&
      (has_stalled(rounds) || (met && last.evaluated / 16 >= settings_.patience)))
    return Ending::stalled;
  return std::nullopt;
}

std::optional<Forecast> Goal::forecast(const std::vector<Round>& rounds) const {
  const double all_cells = kernels::power_of_two<double>(settings_.deepest());
  if (settings_.grid) return Forecast{all_cells, all_cells};
  if (rounds.size() < 2) return std::nullopt;
  const Trend trend = trend_of(rounds);
  if (!trend.distance || *trend.distance > 1e5) return std::nullopt;
  const auto after = [&](double levels) {
    return std::min(
        static_cast<double>(rounds.back().evaluated) * exponential(trend.growth * levels),
        2 * all_cells);
  };
  Forecast forecast{after(*trend.distance), after(*trend.distance)};
  for (int step = 0;
       *trend.distance - step > trend.sight && after(step + trend.stride) < forecast.last_round;) {
    step += trend.stride;
    forecast.evaluations += after(step);
  }
  return forecast;
}

}  // namespace tessera::prove
