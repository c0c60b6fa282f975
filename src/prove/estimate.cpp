#include "prove/estimate.hpp"

#include <algorithm>
#include <cmath>

namespace tessera::prove {
namespace {

// What compression leaves, as measured: 1.9 bytes a box for 2 variables and 2.5 for 6.
double bytes_for(double boxes, const Settings& settings) {
  return 8192 + boxes * (1.6 + 0.15 * static_cast<double>(settings.halvings.size()));
}

// Between the depths that were counted and the last round's size, boxes grow at a steady rate.
double boxes_to_depth(int depth, const Tally& best, double all) {
  const Counts counted = best.leaves_if_cut_off();
  int known = 0;  // the deepest cut that the last round's own limits have not yet shaped
  while (known < best.depth() && counted[known + 1] <= counted.back() / 4) ++known;
  if (depth <= known) return static_cast<double>(counted[depth]);
  const int span = std::min(known, 4);
  const double rate = span == 0 ? 1
                                : std::log2(static_cast<double>(counted[known]) /
                                            static_cast<double>(counted[known - span])) /
                                      span;
  return std::min(all, static_cast<double>(counted[known]) * std::exp2(rate * (depth - known)));
}

}  // namespace

std::optional<Estimate> estimate(const Settings& settings, const std::vector<Round>& rounds,
                                 const Tally& best, double seconds) {
  const Goal goal(settings);
  const auto last = static_cast<double>(rounds.back().evaluated);
  const bool finished = goal.ending(rounds).has_value();
  const auto forecast = finished ? Forecast{0, last} : goal.forecast(rounds);
  if (!forecast) return {};

  double evaluated = settings.grid ? forecast->last_round : forecast->evaluations;
  for (const Round& round : rounds)
    evaluated += settings.grid ? 0 : static_cast<double>(round.evaluated);
  const auto spared = static_cast<double>(rounds.back().spared);
  const double leaves = forecast->last_round / (settings.grid ? 1 : 2);
  const double stored = !settings.stores_boxes() ? 0
                        : settings.store.kind == StoreChoice::Kind::automatic
                            ? std::min<double>(leaves, default_stored_boxes)
                            : boxes_to_depth(settings.store.depth, best, leaves);
  return Estimate{evaluated * seconds / last, evaluated * (1 - spared / last),
                  bytes_for(stored, settings), bytes_for(leaves, settings)};
}

}  // namespace tessera::prove
