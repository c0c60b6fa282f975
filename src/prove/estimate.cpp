#include "prove/estimate.hpp"

#include <algorithm>
#include <cmath>

namespace tessera::prove {

// What compression leaves, as measured: 1.9 bytes a box for 2 variables and 2.5 for 6.
double bytes_for(double boxes, const Settings& settings) {
  return 8192 + boxes * (1.6 + 0.15 * static_cast<double>(settings.halvings.size()));
}

// Between the depths that were counted and the last round's size, boxes grow at a steady rate.
double boxes_to_depth(int depth, const Tally& so_far, double leaves) {
  const Counts counted = so_far.leaves_if_cut_off();
  int known = 0;  // the deepest cut that the last round's own limits have not yet shaped
  while (known < so_far.depth() && counted[known + 1] <= counted.back() / 4) ++known;
  if (depth <= known) return static_cast<double>(counted[depth]);
  const int span = std::min(known, 4);
  const double rate = span == 0 ? 1
                                : std::log2(static_cast<double>(counted[known]) /
                                            static_cast<double>(counted[known - span])) /
                                      span;
  return std::min(leaves, static_cast<double>(counted[known]) * std::exp2(rate * (depth - known)));
}

}  // namespace tessera::prove
