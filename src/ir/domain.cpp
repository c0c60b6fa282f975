#include "ir/domain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <queue>

#include "core/error.hpp"
#include "ir/distribution.hpp"

namespace tessera {
namespace {

using kernels::point;

constexpr double side_codes = 0x1p52;

}  // namespace

double Variable::nearest_value() const { return std::clamp(nearest_ends[0], lower.lo, lower.hi); }

Variable Variable::fixed_at(double value) const {
  const double own = std::isnan(value) ? 0
                     : is_integer      ? std::max(std::ceil(value - 0.5), least_value()) + 0.0
                                       : value;
  Variable fixed{name, point(own), point(own), {}, {}, {own, own}, calendar};
  fixed.is_missing = std::isnan(value);
  if (!categories.empty() && !fixed.is_missing)
    fixed.category = categories.at(static_cast<std::size_t>(own));
  return fixed;
}

double Variable::least_value() const { return is_integer ? lower.lo + 0.5 : nearest_value(); }

double Variable::greatest_value() const {
  return is_integer ? upper.hi - 0.5 : std::clamp(nearest_ends[1], upper.lo, upper.hi);
}

double Variable::cell_at(double value) const {
  if (is_missing || std::isnan(value)) return NAN;
  return is_categorical()
             ? codes.at(static_cast<std::size_t>(std::max(std::ceil(value - 0.5), 0.0)))
             : value;
}

bool Variable::keep_integers() {
  const double first = std::ceil(least_value()) + 0.0, last = std::floor(greatest_value()) + 0.0;
  is_integer = first < last || (first == last && may_be_missing);
  lower = point(is_integer ? first - 0.5 : first);
  upper = point(is_integer ? last + 0.5 : last);
  return first <= last;
}

void Variable::set_categories(std::vector<double> own_codes, std::vector<std::string> names) {
  if (own_codes.size() == 1 && !may_be_missing) {
    lower = upper = point(own_codes[0]);
    if (!names.empty()) category = names[0];
    return;
  }
  is_integer = true;
  lower = point(-0.5);
  upper = point(static_cast<double>(own_codes.size()) - 0.5);
  codes = std::move(own_codes);
  categories = std::move(names);
}

std::string Variable::spell(double value) const {
  const bool is_within_a_day = calendar == Calendar::date && value != std::floor(value);
  return format_value(value, is_within_a_day ? Calendar::timestamp : calendar);
}

std::string Variable::spell_integers(Enclosed side) const {
  const double first = std::floor(side.lo + 0.5) + 0.0, last = std::ceil(side.hi - 0.5) + 0.0;
  if (categories.empty())
    return "{" + spell(first) + (first < last ? ", ..., " + spell(last) : "") + "}";
  return "{" +
         join({categories.begin() + static_cast<std::ptrdiff_t>(first),
               categories.begin() + static_cast<std::ptrdiff_t>(last) + 1},
              ", ") +
         "}";
}

void Variable::set_grid(std::vector<double> thresholds, bool is_stepwise) {
  constexpr double max_own_cells = 4096;
  lower = point(nearest_value());
  upper = point(std::clamp(nearest_ends[1], upper.lo, upper.hi));
  if (is_fixed()) return;
  if (is_correlated) thresholds.clear();
  if (distribution)
    thresholds.insert(thresholds.end(), distribution->faces.begin(), distribution->faces.end());
  if (is_categorical() || (is_integer && !is_stepwise && width().hi <= max_own_cells)) {
    thresholds.resize(static_cast<std::size_t>(width().hi));
    std::iota(thresholds.begin(), thresholds.end(), least_value());
  }
  if (is_integer) {
    for (double& threshold : thresholds) threshold = std::floor(threshold) + 0.5;
    std::erase(thresholds, lower.lo);
  }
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
  const double per_cell = std::ldexp(side_codes, -grid_bits());
  const double first = per_cell * static_cast<double>(above - faces.begin() - 1);
  if (*above == above[-1]) return point(first + per_cell / 2);
  const Enclosed code = point(first) + (point(value) - point(above[-1])) /
                                           (point(*above) - point(above[-1])) * point(per_cell);
  // Strictly within its own cell.
  return {std::clamp(code.lo, first + 0.5, first + per_cell - 0.5),
          std::clamp(code.hi, first + 0.5, first + per_cell - 0.5)};
}

}  // namespace tessera
