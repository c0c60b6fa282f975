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

// Whole years, months, days, hours or minutes. Their texts are long, so there are at most five.
std::vector<std::pair<double, std::string>> calendar_ticks(const Axis& axis) {
  constexpr int most = 5;
  const double day = counts_days(axis.calendar) ? 1 : 86400;
  const double rough = (axis.upper - axis.lower) / day / most;
  std::vector<std::pair<double, std::string>> ticks;
  if (rough > 14 && counts_days(axis.calendar)) {
    int months = 1;
    for (const int step : {2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24000})
      months = months * 30.0 < rough ? step : months;
    for (int month = month_of(axis.lower) / months * months; start_of_month(month) <= axis.upper;
         month += months) {
      const double value = start_of_month(month);
      if (value >= axis.lower)
        ticks.emplace_back(value,
                           format_value(value, Calendar::date).substr(0, months < 12 ? 7 : 4));
    }
    return ticks;
  }
  double seconds = 1;
  for (const double step : {5, 15, 60, 300, 900, 3600, 10800, 21600, 43200, 86400})
    seconds = seconds < rough * 86400 ? step : seconds;
  seconds *= std::max(std::ceil(rough), 1.0);
  const double step = seconds / 86400 * day;
  for (int k = 0; k <= most && (std::ceil(axis.lower / step) + k) * step <= axis.upper; ++k) {
    const double value = (std::ceil(axis.lower / step) + k) * step;
    const bool has_clock = seconds < 86400 && counts_days(axis.calendar);
    std::string text = format_value(value, has_clock                    ? Calendar::timestamp
                                           : counts_days(axis.calendar) ? Calendar::date
                                                                        : Calendar::time);
    if (seconds >= 60 && text.find(':') != std::string::npos) text.erase(text.rfind(':'));
    ticks.emplace_back(value, has_clock ? text.substr(seconds >= 60 ? 5 : 11) : text);
  }
  return ticks;
}

// Ticks lie at multiples of 1, 2 or 5 times a power of ten.
std::vector<Tick> ticks_of(const Axis& axis, int side) {
  const double span = axis.upper - axis.lower;
  if (!std::isnormal(span) || span < 0) return {};
  const double largest = std::max(std::abs(axis.lower), std::abs(axis.upper));
  const auto offset_of = [&](double value) {
    return static_cast<int>(std::lround((value - axis.lower) / span * side));
  };
  std::vector<Tick> ticks;
  ticks.reserve(axis.names.size());
  for (std::size_t i = 0; i < axis.names.size(); ++i)
    ticks.push_back({offset_of(static_cast<double>(i)), axis.names[i]});
  if (!ticks.empty()) return ticks;
  if (axis.calendar != Calendar::none && axis.lower > -7e5 && largest < 3e6) {
    for (const auto& [value, text] : calendar_ticks(axis))
      ticks.push_back({offset_of(value), text});
    return ticks;
  }
  if (axis.is_logarithmic && span < 700) {
    const int stride = static_cast<int>(span / 10) + 1;
    for (int power = static_cast<int>(std::floor(axis.lower)); power <= axis.upper;
         power += stride) {
      for (const int factor : span < 4 ? std::vector{1, 2, 5} : std::vector{1}) {
        const double value = power + std::log10(factor);
        if (value >= axis.lower && value <= axis.upper)
          ticks.push_back({offset_of(value), fmt::format("{:.3g}", std::pow(10, value))});
      }
    }
    return ticks;
  }
  const int digits = std::clamp(static_cast<int>(std::log10(largest / span)) + 3, 6, 17);
  const double rough = span / (digits > 6 || side < 400 ? 4 : 8);
  double step = std::pow(10, std::floor(std::log10(rough)));
  step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : rough > step ? 2 : 1;
  if (axis.whole) step = std::max(step, 1.0);
  const double first = std::ceil(axis.lower / step - 1e-9);
  for (int k = 0; k <= 10 && (first + k) * step <= axis.upper + 1e-9 * step; ++k) {
    const double value = (first + k) * step + 0.0;
    ticks.push_back({offset_of(value), fmt::format("{:.{}g}", value, digits)});
  }
  return ticks;
}

}  // namespace

std::unique_ptr<Canvas> begin_figure(ImageFormat format, int width, int height,
                                     const Label& title) {
  auto canvas = format == ImageFormat::svg ? svg_canvas(width, height) : png_canvas(width, height);
  canvas->fill(std::array{Area{0, 0, width, height}}, 0xffffff);
  draw_heading(title, width - title.x, *canvas);
  return canvas;
}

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
      const int level = bottom - tick.offset;
      canvas.write(y.names.empty()
                       ? Label{tick.text, plot.x - 16, level + 7, text_size, Anchor::end}
                       : Label{tick.text, plot.x - 20, level, text_size, Anchor::middle, true},
                   ink);
    }
    canvas.write({y.label, 44, plot.y + plot.height / 2, text_size + 4, Anchor::middle, true}, ink);
  }
  canvas.fill(lines, ink);
}

}  // namespace tessera::report
