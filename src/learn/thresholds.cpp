#include "learn/thresholds.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tessera {

double midway(double below, double above) {
  if (std::isinf(below) || std::isinf(above))
    return std::max(below, std::numeric_limits<double>::lowest());
  const double middle = below / 2 + above / 2;
  // A threshold among floats is one too, so that it means the same in ONNX.
  if (const auto near = static_cast<float>(middle); static_cast<float>(below) == below &&
                                                    static_cast<float>(above) == above &&
                                                    near > below && near < above)
    return near;
  // The fewest digits that keep it within a thousandth of the gap from the middle.
  const double tolerance = (above / 2 - below / 2) / 500;
  for (const int digits : {3, 5, 7, 9, 12, 15}) {
    std::array<char, 32> text{};
    double rounded = 0;
    std::from_chars(
        text.begin(),
        std::to_chars(text.begin(), text.end(), middle, std::chars_format::general, digits).ptr,
        rounded);
    if (std::abs(rounded - middle) <= tolerance * (digits < 7 ? 1e-9 : 1)) return rounded + 0.0;
  }
  return middle < above ? middle : below;
}

std::vector<double> quantile_thresholds(const datasets::ColumnProfile& column, std::size_t count,
                                        bool is_first_revision) {
  std::vector<double> thresholds = quantile_edges(column, count);
  if (is_first_revision) return thresholds;
  for (double& value : thresholds) {
    const auto next = std::ranges::upper_bound(column.counts, value, {},
                                               &std::pair<double, std::uint64_t>::first);
    // An edge of minus infinity has become the lowest double, and stays there.
    if (value > std::numeric_limits<double>::lowest())
      value = midway(value, next == column.counts.end() ? column.most : next->first);
  }
  return thresholds;
}

}  // namespace tessera
