#include "prove/audit/pictures.hpp"

#include <fmt/core.h>

#include <cfloat>

#include "core/require.hpp"
#include "prove/audit/result.hpp"

namespace tessera::prove::audit {

// Without --image, the sides come from the network's input, or else are equal.
Pictures::Pictures(const Audit& audit, const std::string& typed) : audit_(audit) {
  const auto cells = static_cast<int>(audit.columns.size());
  std::vector<int> sides = parse_sides(typed, cells);
  if (typed.empty()) {
    for (const std::int64_t side : audit.model->input_shape()) {
      if (side > 1) sides.push_back(static_cast<int>(side));
    }
    const auto root = [](int count) { return static_cast<int>(std::lround(std::sqrt(count))); };
    if (sides.size() < 2)
      sides = cells % 3 == 0 && 3 * root(cells / 3) * root(cells / 3) == cells
                  ? std::vector{3, root(cells / 3), root(cells / 3)}
                  : std::vector{root(cells), root(cells)};
    is_planar_ = sides.size() == 3 && sides[0] == 3;
    if (is_planar_) std::ranges::rotate(sides, sides.begin() + 1);
    std::swap(sides[0], sides[1]);
  }
  if (sides.size() == 2) sides.push_back(1);
  require(sides.size() == 3 && sides[0] * sides[1] * sides[2] == cells &&
              (sides[2] == 1 || sides[2] == 3),
          fmt::format("--pictures needs --image WxH or WxHx3, whose product is the model's {}",
                      counted(cells, "column")));
  width_ = sides[0], height_ = sides[1], channels_ = sides[2];
  for (const Row& row : audit.rows) {
    for (const double cell : row) {
      if (!std::isnan(cell)) range_ = hull(range_, kernels::point(cell));
    }
  }
  for (const Variable& column : audit.columns) {
    const Enclosed given{column.least_value(), column.greatest_value()};
    if (given.hi - given.lo < FLT_MAX) range_ = hull(range_, given);
  }
}

std::size_t Pictures::column_of(int pixel, int channel) const {
  return is_planar_ ? channel * width_ * height_ + pixel : pixel * channels_ + channel;
}

Gallery Pictures::of(std::size_t row, const Row& counterexample) const {
  const Row& own = audit_.rows[row];
  double farthest = 0;
  for (std::size_t i = 0; i < own.size(); ++i)
    farthest = std::max(farthest, std::abs(counterexample[i] - own[i]));
  const auto spelt = [&](double value) { return prediction_cell(audit_.target(), value).spelt(); };
  const auto shade = [&](double cell) {
    return static_cast<float>((range_.hi - cell) /
                              (range_.hi > range_.lo ? range_.hi - range_.lo : 1));
  };
  std::vector<Gallery::Picture> pictures{{{}, "row"}, {{}, "changed"}, {{}, "difference"}};
  for (int at = 0; at < std::ssize(own); ++at) {
    const std::size_t column = column_of(at / channels_, at % channels_);
    pictures[0].shades.push_back(shade(own[column]));
    pictures[1].shades.push_back(shade(counterexample[column]));
    pictures[2].shades.push_back(
        static_cast<float>(0.5 - (counterexample[column] - own[column]) / farthest / 2));
  }
  return {fmt::format("Row {}: {} becomes {}", row + 1, spelt(audit_.predictions[row]),
                      spelt(audit_.predict({counterexample}).values[0])),
          width_,
          height_,
          {{fmt::format("No value moves by more than {:.4g}.", farthest), std::move(pictures)}},
          channels_};
}

}  // namespace tessera::prove::audit
