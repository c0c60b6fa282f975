#include "ir/domain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <queue>

#include "core/error.hpp"

namespace tessera {
namespace {

using kernels::point;

constexpr double side_codes = 0x1p52;

}  // namespace

double Variable::nearest_value() const { return std::clamp(nearest_ends[0], lower.lo, lower.hi); }

std::string Variable::spell(double value) const {
  const bool is_within_a_day = calendar == Calendar::date && value != std::floor(value);
  return format_value(value, is_within_a_day ? Calendar::timestamp : calendar);
}

void Variable::set_grid(std::vector<double> thresholds) {
  lower = point(nearest_value());
  upper = point(std::clamp(nearest_ends[1], upper.lo, upper.hi));
  if (is_fixed()) return;
  std::erase_if(thresholds, [&](double x) { return x < lower.lo || x >= upper.lo; });
  faces = std::move(thresholds);
  faces.push_back(upper.lo);
  std::ranges::sort(faces);
  faces.erase(std::unique(faces.begin(), faces.end()), faces.end());
  faces.insert(faces.begin(), lower.lo);  // a threshold there makes a cell of that one value
  std::priority_queue<std::array<double, 3>> cells;
  for (std::size_t i = 1; i < faces.size(); ++i)
    cells.push({faces[i] - faces[i - 1], faces[i - 1], faces[i]});
  while (!std::has_single_bit(cells.size())) {
    const std::array<double, 3> widest = cells.top();
    const double middle = widest[1] / 2 + widest[2] / 2;
    if (middle <= widest[1] || middle >= widest[2])
      throw InputError(
          fmt::format("the domain of {} is too narrow for double precision; widen it", name));
    cells.pop();
    cells.push({middle - widest[1], widest[1], middle});
    cells.push({widest[2] - middle, middle, widest[2]});
    faces.push_back(middle);
  }
  std::ranges::sort(faces);
}

int Variable::grid_bits() const { return faces.empty() ? 0 : std::countr_zero(faces.size() - 1); }

Enclosed Variable::at(double code) const {
  const double place = std::ldexp(code / side_codes, grid_bits());
  if (faces.empty()) return lower * point(1 - place) + upper * point(place);
  const auto cell = static_cast<std::size_t>(place);
  const double share = place - static_cast<double>(cell);
  if (share == 0 || faces[cell] == faces[cell + 1]) return point(faces[cell]);
  return point(faces[cell]) * point(1 - share) + point(faces[cell + 1]) * point(share);
}

Enclosed Variable::code_of(double value) const {
  if (faces.empty())
    return intersect((point(value) - lower) / width() * point(side_codes), Enclosed{0, side_codes});
  const auto above = std::lower_bound(faces.begin() + 1, faces.end() - 1, value);
  const double codes = std::ldexp(side_codes, -grid_bits());
  const double first = codes * static_cast<double>(above - faces.begin() - 1);
  if (*above == above[-1]) return point(first + codes / 2);
  const Enclosed code = point(first) + (point(value) - point(above[-1])) /
                                           (point(*above) - point(above[-1])) * point(codes);
  // Strictly within its own cell.
  return {std::clamp(code.lo, first + 0.5, first + codes - 0.5),
          std::clamp(code.hi, first + 0.5, first + codes - 0.5)};
}

}  // namespace tessera
