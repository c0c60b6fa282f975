#include "prove/shadow.hpp"

#include <algorithm>
#include <array>

namespace tessera::prove {

std::pair<int, int> Shadow::Cuts::parts_within(Enclosed span) {
  const auto part_at = [&](double end) {
    const double place = std::clamp<double>(end, 0, RegionMap::side);
    const auto line = static_cast<int>(place);
    if (place == line) return 2 * line;
    if (places[line] != 0 && places[line] != place) has_several[line] = true;
    places[line] = place;
    return 2 * line + 1;
  };
  return {part_at(span.lo), part_at(span.hi)};
}

void Shadow::add(Enclosed x, Enclosed y) {
  const auto [left, right] = columns_.parts_within(x);
  const auto [bottom, top] = rows_.parts_within(y);
  for (int row = bottom; row < top && left < right; ++row)
    std::fill_n(&is_covered_[row * parts + left], right - left, 1);
}

bool Shadow::covers(int column, int row) const {
  const std::size_t first = 2 * (row * parts + column);
  return !columns_.has_several[column] && !rows_.has_several[row] &&
         std::ranges::all_of(std::array{first, first + 1, first + parts, first + parts + 1},
                             [&](std::size_t part) { return is_covered_[part] != 0; });
}

}  // namespace tessera::prove
