// Draws into a PNG. It has its own stroke font for ASCII, as a cluster node may have no fonts.
#include <png.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "report/canvas.hpp"

namespace tessera::report {
namespace {

using Place = std::complex<double>;

// A glyph is strokes separated by spaces, and a stroke is a run of points, each an x and a y digit.
// x runs from 0 to 4. The baseline is y = 2, small letters reach 6 and capitals 8.
constexpr int glyph_baseline = 2;
constexpr int glyph_advance = 6;

std::string_view strokes_of(char character) {
  // clang-format off
  static constexpr std::array<std::string_view, 95> glyphs{
      "", "2824 2222", "1816 3836", "1812 3832 0646 0444", "473818070615354443321203 2921",
      "0248 0818170708 3343423233", "42161728373604031222 2244", "2826",          // space to '
      "39272331", "19272311", "2723 0644 0446", "2723 0545", "232211", "0545", "2222", "0248",
      "183847433212030718", "072822 0242", "07183847460242", "07183847463525 354443321203",
      "32380444", "480805354443321203", "38180703123243443505", "084812",         // 0 to 7
      "183847463515060718 1504031232434435", "12324347381807061545",             // 8, 9
      "2626 2222", "2626 232211", "470543", "0646 0444", "074503", "07183847462524 2222",
      "34361614344447381807031232",                                               // : to @
      "022842 1434", "02083847463505 3544433202", "4738180703123243", "02083847433202",
      "48080242 0535", "480802 0535", "47381807031232434525", "0802 4842 0545", "1838 2822 1232",
      "4843321203", "0802 4804 1542", "080242", "0208254842", "02084248", "183847433212030718",
      "02083847463505", "183847433212030718 2341", "02083847463505 2542",
      "473818070615354443321203", "0848 2822", "080312324348", "082248", "0812253248", "0842 4802",
      "082548 2522", "08480242",                                                  // A to Z
      "39191131", "0842", "19393111", "062846", "0141", "1827",                   // [ to `
      "16364542 441403123243", "0802 0516364543321203", "4536160503123243", "4842 4536160503123243",
      "044445361605031242", "48281712 0636", "46413010 4536160503123243", "0802 0516364542",
      "162622 1232 2828", "2636312010 3838", "0802 4603 1442", "182822 1232",
      "0206 05162522 25364542", "0206 0516364542", "163645433212030516", "0600 0516364543321203",
      "4640 4536160503123243", "0206 04263645", "4616051434433202", "18132232 0636",
      "0603123243 4642", "062246", "0612243246", "0642 4602", "0622 461000", "06460242",  // a to z
      "39282615242231", "2921", "19282635242211", "05163445"};                    // { to ~
  // clang-format on
  return glyphs.at(character >= ' ' && character <= '~' ? character - ' ' : '?' - ' ');
}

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
    std::string text = label.text;
    // A UTF-8 character gets one mark.
    std::erase_if(text, [](char c) { return (c & 0xC0) == 0x80; });
    const double unit = character_width * label.size / glyph_advance;
    const Place forward = label.upright ? Place(0, -1) : Place(1, 0);
    const double length = static_cast<double>(text.size()) * glyph_advance - 2;
    double start = -0.5 * static_cast<int>(label.anchor) * length;
    for (const char character : text) {
      for (const std::string& stroke : split(strokes_of(character), ' ')) {
        const auto point = [&](std::size_t at) {
          return Place(label.x, label.y) +
                 unit * forward *
                     Place(start + (stroke[at] - '0'),
                           1.25 * (glyph_baseline - (stroke[at + 1] - '0')));
        };
        for (std::size_t at = 0; at + 3 < stroke.size(); at += 2)
          draw(point(at), point(at + 2), unit * (point(at) == point(at + 2) ? 0.63 : 0.42), colour);
      }
      start += glyph_advance;
    }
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
};

}  // namespace

std::unique_ptr<Canvas> png_canvas(int width, int height) {
  return std::make_unique<Png>(width, height);
}

}  // namespace tessera::report
