#include "report/draw.hpp"

#include <fmt/core.h>

#include <map>

#include "core/error.hpp"
#include "core/files.hpp"
#include "report/axes.hpp"

namespace tessera::report {
namespace {

constexpr int side = RegionMap::side;
constexpr Area plot{190, 110, side, side};
constexpr int map_width = plot.x + side + 70;
constexpr int map_height = plot.y + side + 160;

// These differ in lightness too, so they read in grey and with any colour vision.
Colour colour_of(Shade shade) {
  return std::array<Colour, 3>{0x1f6fb2, 0xeceff1, 0xf2a900}.at(static_cast<std::size_t>(shade));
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

void draw_legend(const RegionMap& map, Canvas& canvas) {
  int x = plot.x;
  const int y = map_height - 30;
  for (const LegendEntry& entry : map.legend) {
    canvas.fill(std::array{Area{x, y - 20, 24, 24}}, outline);
    canvas.fill(std::array{Area{x + 1, y - 19, 22, 22}}, colour_of(entry.shade));
    canvas.write({entry.label, x + 34, y, text_size}, ink);
    x += side / static_cast<int>(map.legend.size()) + 10;
  }
}

}  // namespace

ImageFormat image_format(const std::filesystem::path& path) {
  if (extension_of(path) == ".svg") return ImageFormat::svg;
  if (extension_of(path) == ".png") return ImageFormat::png;
  throw InputError(
      fmt::format("cannot draw to {}; its name must end in .svg or .png", path.string()));
}

std::string draw(const RegionMap& map, ImageFormat format) {
  const auto canvas = begin_figure(format, map_width, map_height, {map.title, plot.x, 52, 28});
  draw_heading({map.subtitle, plot.x, 88, text_size}, map_width - plot.x, *canvas);
  draw_regions(map, *canvas);
  draw_axes(plot, map.x, map.y, *canvas);
  draw_legend(map, *canvas);
  return canvas->finish();
}

}  // namespace tessera::report
