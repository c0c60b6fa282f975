#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "report/canvas.hpp"

namespace tessera::report {
namespace {

constexpr std::size_t per_path = 2000;  // XML readers limit an attribute's length

class Svg final : public Canvas {
 public:
  Svg(int width, int height)
      : text_(fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )"
                          R"(viewBox="0 0 {0} {1}" font-family="sans-serif">)"
                          "\n",
                          width, height)) {}

  void fill(std::span<const Area> areas, Colour colour) override {
    // Crisp edges leave no seams between areas, but lose lines when the picture is made smaller.
    const bool are_lines = std::ranges::all_of(
        areas, [](const Area& area) { return std::min(area.width, area.height) <= 2; });
    for (std::size_t first = 0; first < areas.size(); first += per_path) {
      text_ += fmt::format(R"(<path fill="#{:06x}"{} d=")", colour,
                           are_lines ? "" : R"( shape-rendering="crispEdges")");
      for (const Area& area : areas.subspan(first, std::min(per_path, areas.size() - first))) {
        text_ +=
            fmt::format("M{} {}h{}v{}h-{}z", area.x, area.y, area.width, area.height, area.width);
      }
      text_ += "\"/>\n";
    }
  }

  void line(std::span<const Point> points, double width, Colour colour) override {
    for (std::size_t first = 0; first < points.size(); first += per_path) {
      text_ += fmt::format(
          R"(<path fill="none" stroke="#{:06x}" stroke-width="{}" stroke-linecap="round" )"
          R"(stroke-linejoin="round" d="M{:.1f} {:.1f})",
          colour, width, points[first][0], points[first][1]);
      for (const auto& [x, y] :
           points.subspan(first, std::min(per_path + 1, points.size() - first)))
        text_ += fmt::format("L{:.1f} {:.1f}", x, y);
      text_ += "\"/>\n";
    }
  }

  void write(const Label& label, Colour colour) override {
    text_ += fmt::format(
        R"svg(<text transform="translate({} {}){}" font-size="{}" text-anchor="{}" fill="#{:06x}">{}</text>)svg"
        "\n",
        label.x, label.y, label.upright ? " rotate(-90)" : "", label.size,
        std::array{"start", "middle", "end"}.at(static_cast<std::size_t>(label.anchor)), colour,
        escaped(label.text));
  }

  std::string finish() override { return text_ + "</svg>\n"; }

 private:
  std::string text_;
};

}  // namespace

// XML has no way to write control codes, nor U+FFFE and U+FFFF.
std::string escaped(std::string_view text) {
  std::string out;
  for (const char c : text) {
    switch (c) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&quot;"; break;
      default: out += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return replaced(replaced(out, "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

std::unique_ptr<Canvas> svg_canvas(int width, int height) {
  return std::make_unique<Svg>(width, height);
}

}  // namespace tessera::report
