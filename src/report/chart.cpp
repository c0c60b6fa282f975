// Draws a Chart: its panels one above the other.
#include <algorithm>
#include <cmath>

#include "report/axes.hpp"

namespace tessera::report {
namespace {

constexpr int chart_width = 1284;
constexpr int left = 150;
constexpr int plot_width = 1064;

// From Okabe and Ito's set, which reads with any colour vision.
constexpr std::array<Colour, 6> colours{0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00};
constexpr Colour grey = 0xa0a6ad;

// The axis has a margin, and some width even if all values are equal.
Axis axis_around(const Chart::Panel& panel, std::size_t coordinate, const std::string& label) {
  Axis axis{label, HUGE_VAL, -HUGE_VAL};
  bool whole = true;
  for (const Chart::Series& series : panel.series) {
    for (const auto& point : series.points) {
      axis.lower = std::min(axis.lower, point.at(coordinate));
      axis.upper = std::max(axis.upper, point.at(coordinate));
      whole = whole && point.at(coordinate) == std::floor(point.at(coordinate));
    }
  }
  if (axis.lower > axis.upper) return {label};
  const double margin = axis.lower < axis.upper
                            ? (axis.upper - axis.lower) * (coordinate == 0 ? 0.02 : 0.06)
                            : std::max(std::abs(axis.upper) / 10, 1.0);
  return {label, axis.lower - margin, axis.upper + margin, whole};
}

// A name has one colour in all panels. `names` are those that have had theirs.
void draw_panel(const Chart::Panel& panel, const std::string& x_label, const Area& plot,
                std::vector<std::string>& names, Canvas& canvas) {
  using Style = Chart::Series::Style;
  Axis x = axis_around(panel, 0, panel.x ? panel.x->label : x_label);
  if (panel.x) x.is_logarithmic = panel.x->is_logarithmic;
  if (panel.x && !panel.x->names.empty()) {
    x.names = panel.x->names;
    x.lower = -0.5;
    x.upper = static_cast<double>(x.names.size()) - 0.5;
  }
  Axis y = axis_around(panel, 1, panel.label);
  y.is_logarithmic = panel.is_logarithmic;
  int legend = plot.x;
  for (std::size_t i = 0; i < panel.series.size(); ++i) {
    const Chart::Series& series = panel.series[i];
    const bool is_guide = series.style == Style::guide, is_named = !series.name.empty();
    if (is_named && !is_guide && std::ranges::count(names, series.name) == 0)
      names.push_back(series.name);
    const std::size_t place = is_named ? std::ranges::find(names, series.name) - names.begin() : i;
    const Colour colour = is_guide ? grey : colours.at(place % colours.size());
    std::vector<Canvas::Point> points;
    points.reserve(series.points.size());
    for (const auto& [across, up] : series.points) {
      points.push_back({plot.x + (across - x.lower) / (x.upper - x.lower) * plot.width,
                        plot.y + (y.upper - up) / (y.upper - y.lower) * plot.height});
    }
    if (series.style != Style::dots)
      canvas.line(points, series.style == Style::guide ? 2 : 3, colour);
    const bool has_dots =
        series.style == Style::dots || (series.style == Style::line && points.size() <= 40);
    for (std::size_t at = 0; has_dots && at < points.size(); ++at)
      canvas.line(std::span(points).subspan(at, 1), 9, colour);
    if (series.name.empty()) continue;
    canvas.fill(std::array{Area{legend, plot.y - 22, 36, 5}}, colour);
    canvas.write({series.name, legend + 46, plot.y - 13, text_size}, ink);
    legend += 86 + static_cast<int>(character_width * text_size *
                                    static_cast<double>(series.name.size()));
  }
  draw_axes(plot, x, y, canvas);
}

}  // namespace

std::string draw(const Chart& chart, ImageFormat format) {
  const auto height_of = [](std::size_t panel) { return panel == 0 ? 520 : 240; };
  int height = 90;
  for (std::size_t i = 0; i < chart.panels.size(); ++i) height += height_of(i) + 120;
  const auto canvas = begin_figure(format, chart_width, height, {chart.title, left, 52, 28});
  int top = 110;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < chart.panels.size(); ++i) {
    draw_panel(chart.panels[i], chart.x_label, {left, top, plot_width, height_of(i)}, names,
               *canvas);
    top += height_of(i) + 120;
  }
  return canvas->finish();
}

}  // namespace tessera::report
