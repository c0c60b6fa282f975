#include "prove/trees/points.hpp"

#include "prove/verify/task.hpp"
#include "store/damage.hpp"

namespace tessera::prove::trees {

// Between two integers, the number with the fewest digits is an integer too.
double plain_value(Enclosed range, bool is_integer) {
  constexpr double largest = std::numeric_limits<double>::max();
  if (range.lo <= -largest) range.lo = std::max(std::min(range.hi, 0.0) * 2 - 1, -largest);
  if (range.hi >= largest) range.hi = std::min(std::max(range.lo, 0.0) * 2 + 1, largest);
  const double value = verify::simplest_within(range);
  return is_integer ? std::ceil(value) + 0.0 : value;
}

std::vector<double> point_in(const Domain& variables, const std::vector<Pick>& picks) {
  std::vector<Enclosed> ranges;
  ranges.reserve(variables.size());
  for (const Variable& variable : variables)
    ranges.push_back({variable.least_value(), variable.greatest_value()});
  for (const Pick& pick : picks) {
    store::expect(pick.variable >= 0 && pick.variable < std::ssize(ranges));
    ranges[pick.variable] = {pick.lo, pick.hi};
  }
  std::vector<double> point;
  point.reserve(ranges.size());
  for (std::size_t i = 0; i < ranges.size(); ++i)
    point.push_back(std::isnan(ranges[i].lo) ? NAN
                                             : plain_value(ranges[i], variables[i].is_integer));
  return point;
}

}  // namespace tessera::prove::trees
