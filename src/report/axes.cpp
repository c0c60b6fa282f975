#include "report/axes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tessera::report {
namespace {

using Anchor = Label::Anchor;

struct Tick {
  int offset;
  std::string text;
};

// At multiples of 1, 2 or 5 times a power of ten.
std::vector<Tick> ticks_of(const Axis& axis, int side) {
  const double span = axis.upper - axis.lower;
  if (!std::isnormal(span) || span < 0) return {};
  const double largest = std::max(std::abs(axis.lower), std::abs(axis.upper));
  const int digits = std::clamp(static_cast<int>(std::log10(largest / span)) + 3, 6, 17);
  const double rough = span / (digits > 6 || side < 400 ? 4 : 8);
  double step = std::pow(10, std::floor(std::log10(rough)));
  step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : rough > step ? 2 : 1;
  if (axis.whole) step = std::max(step, 1.0);
  std::vector<Tick> ticks;
  const double first = std::ceil(axis.lower / step - 1e-9);
  for (int k = 0; k <= 10 && (first + k) * step <= axis.upper + 1e-9 * step; ++k) {
    const double value = (first + k) * step + 0.0;
    ticks.push_back({static_cast<int>(std::lround((value - axis.lower) / span * side)),
                     fmt::format("{:.{}g}", value, digits)});
  }
  return ticks;
}

}  // namespace

void draw_heading(const Label& label, int room, Canvas& canvas) {
  const double fitting = room / (character_width * static_cast<double>(label.text.size() + 1));
  if (!label.text.empty())
    canvas.write(
        {label.text, label.x, label.y, std::clamp(static_cast<int>(fitting), 8, label.size)}, ink);
}

void draw_axes(const Area& plot, const Axis& x, const Axis& y, Canvas& canvas) {
  const int bottom = plot.y + plot.height;
  std::vector<Area> lines{{plot.x - 1, plot.y - 1, plot.width + 2, 1},
                          {plot.x - 1, bottom, plot.width + 2, 1},
                          {plot.x - 1, plot.y, 1, plot.height},
                          {plot.x + plot.width, plot.y, 1, plot.height}};
  for (const Tick& tick : ticks_of(x, plot.width)) {
    lines.push_back({plot.x + tick.offset - 1, bottom, 2, 9});
    canvas.write({tick.text, plot.x + tick.offset, bottom + 34, text_size, Anchor::middle}, ink);
  }
  canvas.write({x.label, plot.x + plot.width / 2, bottom + 72, text_size + 4, Anchor::middle}, ink);
  if (!y.label.empty()) {
    for (const Tick& tick : ticks_of(y, plot.height)) {
      lines.push_back({plot.x - 9, bottom - tick.offset - 1, 9, 2});
      canvas.write({tick.text, plot.x - 16, bottom - tick.offset + 7, text_size, Anchor::end}, ink);
    }
    canvas.write({y.label, 44, plot.y + plot.height / 2, text_size + 4, Anchor::middle, true}, ink);
  }
  canvas.fill(lines, ink);
}

}  // namespace tessera::report
