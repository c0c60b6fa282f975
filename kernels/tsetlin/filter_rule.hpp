// Booleanises images by edge filters, in integers.
//
// Each channel gives some maps: the pixels themselves, and then one for each 3 x 3 filter. That is
// the filter's response, with the image's border repeated, cut off below at 0, and summed over the
// 3 x 3 pixels around each. A map is cut at the quartiles of its own positive values in that image,
// and the pixels' map also at 0. Each cut is a plane, as patches.hpp lays them out.
#pragma once

#include <cstdint>

#include "kernels/tsetlin/patches.hpp"

namespace tessera::kernels::tsetlin {

inline constexpr int max_filters = 32;
inline constexpr int max_filter_gain = 14;  // the sum of its weights' sizes, for maps of 15 bits

struct FilterBank {
  [[nodiscard]] TESSERA_RULE int pixels() const { return width * height; }
  [[nodiscard]] TESSERA_RULE int planes_each() const { return 4 + 3 * filters; }
  [[nodiscard]] TESSERA_RULE int planes() const { return channels * planes_each(); }
  [[nodiscard]] TESSERA_RULE int maps() const { return channels * (1 + filters); }
  [[nodiscard]] TESSERA_RULE int row_words() const { return (planes() * pixels() + 63) / 64; }

  // A plane's filter is -1 for the pixels themselves, and its quartile is 0 for the cut at 0.
  [[nodiscard]] TESSERA_RULE int filter_of(int plane) const {
    return plane % planes_each() < 4 ? -1 : (plane % planes_each() - 4) / 3;
  }
  [[nodiscard]] TESSERA_RULE int quartile_of(int plane) const {
    return plane % planes_each() < 4 ? plane % planes_each() : (plane % planes_each() - 4) % 3 + 1;
  }
  [[nodiscard]] TESSERA_RULE int map_of(int plane) const {
    return plane / planes_each() * (1 + filters) + 1 + filter_of(plane);
  }

  int width, height, channels, filters;
  std::int8_t weights[max_filters][9];
};

// Returns the least level from 0 on that leaves at most n - floor(n * quartile / 4) of a map's n
// positive values above it. `count_above(level)` counts those.
template <class CountAbove>
TESSERA_RULE int quartile_level(int quartile, CountAbove count_above) {
  const int positive = count_above(0), wanted = positive - positive * quartile / 4;
  if (wanted == positive) return 0;
  int too_low = 0;
  for (int step = 1 << 14; step > 0; step /= 2) {
    if (count_above(too_low + step) > wanted) too_low += step;
  }
  return too_low + 1;
}

}  // namespace tessera::kernels::tsetlin
