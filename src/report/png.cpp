// Draws into a PNG.
#include <png.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "core/error.hpp"
#include "report/canvas.hpp"
#include "report/font.hpp"

namespace tessera::report {
namespace {

using Place = std::complex<double>;

double distance_to_segment(Place at, Place a, Place b) {
  const double along = a == b ? 0 : ((at - a) / (b - a)).real();
  return std::abs(at - (a + std::clamp(along, 0.0, 1.0) * (b - a)));
}

class Png final : public Canvas {
 public:
  Png(int width, int height)
      : width_(width), height_(height), pixels_(std::size_t{3} * width * height) {}

  void fill(std::span<const Area> areas, Colour colour) override {
    for (const Area& area : areas) {
      for (int y = area.y; y < area.y + area.height; ++y) {
        for (int x = area.x; x < area.x + area.width; ++x) paint(x, y, colour, 1);
      }
    }
  }

  void line(std::span<const Point> points, double width, Colour colour) override {
    for (std::size_t i = 0; i < points.size(); ++i) {
      const Point& before = points[i > 0 ? i - 1 : 0];
      draw({before[0], before[1]}, {points[i][0], points[i][1]}, width / 2, colour);
    }
  }

  void write(const Label& label, Colour colour) override {
    const auto start = static_cast<int>(std::lround(-0.5 * static_cast<int>(label.anchor) *
                                                    font_.width_of(label.text, label.size)));
    font_.draw(label.text, label.size, [&](int along, int up, double cover) {
      label.upright ? paint(label.x - up, label.y - 1 - start - along, colour, cover)
                    : paint(label.x + start + along, label.y - up, colour, cover);
    });
  }

  std::string finish() override {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = width_;
    image.height = height_;
    image.format = PNG_FORMAT_RGB;
    png_alloc_size_t size = 2 * pixels_.size();
    std::string bytes(size, '\0');
    if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) ==
        0) {
      throw Error(std::string("libpng failed: ") + image.message);
    }
    bytes.resize(size);
    return bytes;
  }

 private:
  void paint(int x, int y, Colour colour, double cover) {
    if (x < 0 || x >= width_ || y < 0 || y >= height_) return;
    for (int channel = 0; channel < 3; ++channel) {
      png_byte& value = pixels_[(static_cast<std::size_t>(y) * width_ + x) * 3 + channel];
      const auto wanted = static_cast<png_byte>(colour >> (16 - 8 * channel));
      value = static_cast<png_byte>(std::lround(value + cover * (wanted - value)));
    }
  }

  void draw(Place a, Place b, double radius, Colour colour) {
    const int margin = static_cast<int>(radius) + 2;
    for (int y = static_cast<int>(std::min(a.imag(), b.imag())) - margin;
         y <= std::max(a.imag(), b.imag()) + margin; ++y) {
      for (int x = static_cast<int>(std::min(a.real(), b.real())) - margin;
           x <= std::max(a.real(), b.real()) + margin; ++x) {
        paint(x, y, colour,
              std::clamp(radius + 0.5 - distance_to_segment({x + 0.5, y + 0.5}, a, b), 0.0, 1.0));
      }
    }
  }

  int width_, height_;
  std::vector<png_byte> pixels_;
  Font font_;
};

}  // namespace

std::unique_ptr<Canvas> png_canvas(int width, int height) {
  return std::make_unique<Png>(width, height);
}

}  // namespace tessera::report
