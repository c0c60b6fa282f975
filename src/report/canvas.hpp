// A surface to draw on, so that a figure is laid out once for every file format.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace tessera::report {

using Colour = std::uint32_t;  // 0xRRGGBB

// Coordinates are in pixels from the top left.
struct Area {
  int x, y, width, height;
};

struct Label {
  enum class Anchor : std::uint8_t { start, middle, end };

  std::string text;
  int x, y;  // on the baseline
  int size;
  Anchor anchor = Anchor::start;
  bool upright = false;  // read from bottom to top
};

// No font is wider than this share of its size for each character, on average.
inline constexpr double character_width = 0.6;

class Canvas {
 public:
  using Point = std::array<double, 2>;

  virtual ~Canvas() = default;
  // A line has round ends, so one point makes a dot.
  virtual void line(std::span<const Point> points, double width, Colour colour) = 0;
  virtual void fill(std::span<const Area> areas, Colour colour) = 0;
  virtual void write(const Label& label, Colour colour) = 0;
  // Returns the bytes of the file.
  virtual std::string finish() = 0;
};

std::unique_ptr<Canvas> svg_canvas(int width, int height);
std::unique_ptr<Canvas> png_canvas(int width, int height);

// Makes plain text safe in SVG or HTML, as an element's content or an attribute in double quotes.
std::string escaped(std::string_view text);

}  // namespace tessera::report
