#include "report/draw.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <vector>

#include "core/error.hpp"
#include "core/files.hpp"
#include "report/canvas.hpp"

namespace tessera::report {
namespace {

using Anchor = Label::Anchor;

constexpr int side = RegionMap::side;
constexpr Area plot{190, 110, side, side};
constexpr int width = plot.x + side + 70;
constexpr int height = plot.y + side + 160;
constexpr int text_size = 20;

constexpr Colour paper = 0xffffff;
constexpr Colour ink = 0x202124;
constexpr Colour outline = 0x8d99a6;

// These differ in lightness too, so they read in grey and with any colour vision.
Colour colour_of(Shade shade) {
  return std::array<Colour, 3>{0x1f6fb2, 0xeceff1, 0xf2a900}.at(static_cast<std::size_t>(shade));
}

struct Tick {
  int offset;
  std::string text;
};

// At multiples of 1, 2 or 5 times a power of ten.
std::vector<Tick> ticks_of(const Axis& axis) {
  const double span = axis.upper - axis.lower;
  const double largest = std::max(std::abs(axis.lower), std::abs(axis.upper));
  const int digits = std::clamp(static_cast<int>(std::log10(largest / span)) + 3, 6, 17);
  const double rough = span / (digits > 6 ? 4 : 8);
  double step = std::pow(10, std::floor(std::log10(rough)));
  step *= rough > 5 * step ? 10 : rough > 2 * step ? 5 : rough > step ? 2 : 1;
  std::vector<Tick> ticks;
  const double first = std::ceil(axis.lower / step - 1e-9);
  for (int k = 0; k <= 10 && (first + k) * step <= axis.upper + 1e-9 * step; ++k) {
    const double value = (first + k) * step + 0.0;
    ticks.push_back({static_cast<int>(std::lround((value - axis.lower) / span * side)),
                     fmt::format("{:.{}g}", value, digits)});
  }
  return ticks;
}

// Runs of one shade along the rows, joined with the same run in the row before.
std::vector<Area> areas_of(const RegionMap& map, Shade shade) {
  std::vector<Area> areas;
  std::map<std::pair<int, int>, std::size_t> above;
  for (int y = 0; y < side; ++y) {
    const Shade* row = &map.cells[static_cast<std::size_t>(side - 1 - y) * side];
    std::map<std::pair<int, int>, std::size_t> here;
    for (int x = 0, end = 0; x < side; x = end) {
      while (end < side && row[end] == row[x]) ++end;
      if (row[x] != shade) continue;
      const auto [run, is_new] = above.try_emplace({x, end}, areas.size());
      if (is_new) areas.push_back({plot.x + x, plot.y + y, end - x, 0});
      ++areas[run->second].height;
      here.insert(*run);
    }
    above = std::move(here);
  }
  return areas;
}

void draw_regions(const RegionMap& map, Canvas& canvas) {
  for (const LegendEntry& entry : map.legend)
    canvas.fill(areas_of(map, entry.shade), colour_of(entry.shade));
  std::vector<Area> lines;
  for (const RegionMap::Rectangle& box : map.outlines) {
    const Area area{plot.x + box.left, plot.y + side - box.top, box.right - box.left,
                    box.top - box.bottom};
    lines.insert(lines.end(), {{area.x, area.y, area.width, 1}, {area.x, area.y, 1, area.height}});
  }
  canvas.fill(lines, outline);
}

void draw_axes(const RegionMap& map, Canvas& canvas) {
  const int bottom = plot.y + side;
  std::vector<Area> lines{{plot.x - 1, plot.y - 1, side + 2, 1},
                          {plot.x - 1, bottom, side + 2, 1},
                          {plot.x - 1, plot.y, 1, side},
                          {plot.x + side, plot.y, 1, side}};
  for (const Tick& tick : ticks_of(map.x)) {
    lines.push_back({plot.x + tick.offset - 1, bottom, 2, 9});
    canvas.write({tick.text, plot.x + tick.offset, bottom + 34, text_size, Anchor::middle}, ink);
  }
  canvas.write({map.x.label, plot.x + side / 2, bottom + 72, text_size + 4, Anchor::middle}, ink);
  if (!map.y.label.empty()) {
    for (const Tick& tick : ticks_of(map.y)) {
      lines.push_back({plot.x - 9, bottom - tick.offset - 1, 9, 2});
      canvas.write({tick.text, plot.x - 16, bottom - tick.offset + 7, text_size, Anchor::end}, ink);
    }
    canvas.write({map.y.label, 44, plot.y + side / 2, text_size + 4, Anchor::middle, true}, ink);
  }
  canvas.fill(lines, ink);
}

void draw_legend(const RegionMap& map, Canvas& canvas) {
  int x = plot.x;
  const int y = height - 30;
  for (const LegendEntry& entry : map.legend) {
    canvas.fill(std::array{Area{x, y - 20, 24, 24}}, outline);
    canvas.fill(std::array{Area{x + 1, y - 19, 22, 22}}, colour_of(entry.shade));
    canvas.write({entry.label, x + 34, y, text_size}, ink);
    x += side / static_cast<int>(map.legend.size()) + 10;
  }
}

// A long line is set smaller, to fit.
void draw_heading(const std::string& text, int y, int size, Canvas& canvas) {
  const double fitting =
      (width - plot.x) / (character_width * static_cast<double>(text.size() + 1));
  if (!text.empty())
    canvas.write({text, plot.x, y, std::clamp(static_cast<int>(fitting), 8, size)}, ink);
}

}  // namespace

ImageFormat image_format(const std::filesystem::path& path) {
  if (extension_of(path) == ".svg") return ImageFormat::svg;
  if (extension_of(path) == ".png") return ImageFormat::png;
  throw InputError(
      fmt::format("cannot draw to {}; its name must end in .svg or .png", path.string()));
}

std::string draw(const RegionMap& map, ImageFormat format) {
  const auto canvas =
      format == ImageFormat::svg ? svg_canvas(width, height) : png_canvas(width, height);
  canvas->fill(std::array{Area{0, 0, width, height}}, paper);
  draw_heading(map.title, 52, 28, *canvas);
  draw_heading(map.subtitle, 88, text_size, *canvas);
  draw_regions(map, *canvas);
  draw_axes(map, *canvas);
  draw_legend(map, *canvas);
  return canvas->finish();
}

}  // namespace tessera::report
