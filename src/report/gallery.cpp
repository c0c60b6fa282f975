// Draws a Gallery: each row under its label, and each picture over its caption.
#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "report/axes.hpp"

namespace tessera::report {
namespace {

constexpr int gallery_margin = 40;
constexpr int gap = 20;
constexpr int min_side = 120;
constexpr Colour unknown = 0xf2a900;

Colour colour_of(std::span<const float> shades) {
  Colour colour = 0;
  for (std::size_t channel = 0; channel < 3; ++channel) {
    const float shade = shades[channel % shades.size()];
    if (std::isnan(shade)) return unknown;
    colour =
        colour << 8U | static_cast<Colour>(std::lround(255 * (1 - std::clamp(shade, 0.0F, 1.0F))));
  }
  return colour;
}

void draw_picture(const Gallery::Picture& picture, std::size_t channels, const Area& area, int zoom,
                  Canvas& canvas) {
  canvas.fill(std::array{Area{area.x - 1, area.y - 1, area.width + 2, area.height + 2}}, outline);
  std::map<Colour, std::vector<Area>> pixels;
  const int across = area.width / zoom;
  for (int i = 0; std::cmp_less(i, picture.shades.size() / channels); ++i) {
    pixels[colour_of(std::span(picture.shades).subspan(i * channels, channels))].push_back(
        {area.x + i % across * zoom, area.y + i / across * zoom, zoom, zoom});
  }
  for (const auto& [colour, areas] : pixels) canvas.fill(areas, colour);
  draw_heading({picture.caption, area.x, area.y + area.height + 22, 16},
               std::max(area.width, min_side) + gap / 2, canvas);
}

}  // namespace

std::string draw(const Gallery& gallery, ImageFormat format) {
  const int zoom = (min_side - 1) / std::max(gallery.width, gallery.height) + 1;
  const int across = std::max(gallery.width * zoom, min_side) + gap;
  const int down = gallery.height * zoom + 80;
  int width = 640;
  for (const Gallery::Row& row : gallery.rows)
    width =
        std::max(width, 2 * gallery_margin + across * static_cast<int>(row.pictures.size()) - gap);
  const int height = 90 + down * static_cast<int>(gallery.rows.size());
  const auto canvas = begin_figure(format, width, height, {gallery.title, gallery_margin, 52, 28});
  Area area{0, 110, gallery.width * zoom, gallery.height * zoom};
  for (const Gallery::Row& row : gallery.rows) {
    canvas->write({row.label, gallery_margin, area.y - 12, text_size}, ink);
    area.x = gallery_margin;
    for (const Gallery::Picture& picture : row.pictures) {
      draw_picture(picture, gallery.channels, area, zoom, *canvas);
      area.x += across;
    }
    area.y += down;
  }
  return canvas->finish();
}

}  // namespace tessera::report
