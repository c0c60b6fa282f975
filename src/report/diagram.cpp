// Draws a Diagram from left to right, or writes it for Graphviz.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "report/axes.hpp"

namespace tessera::report {
namespace {

constexpr int box_width = 330;
constexpr int box_height = 70;
constexpr int column_step = box_width + 50;
constexpr int row_step = box_height + 12;
constexpr int small_text = 16;
constexpr std::size_t max_characters = 40;
constexpr int max_rows = 256;

// Pale, so that text reads on them.
Colour colour_of(const Diagram::Box& box) {
  constexpr std::array<Colour, 6> kinds{0xc6e2f5, 0xfbe2b0, 0xc3ebdc, 0xf2d3e4, 0xf7f2b5, 0xf6cdb4};
  return box.kind ? kinds.at(*box.kind % kinds.size()) : 0xf1f3f4;
}

std::string shortened(std::string text) {
  if (text.size() <= max_characters) return text;
  std::size_t end = max_characters - 3;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end) + "...";
}

// Graphviz reads backslashes and entities within quotes.
std::string dot_text(const std::string& text) {
  std::string out;
  for (const char c : text) {
    if (c == '"' || c == '\\') out += '\\';
    out += c == '&' ? "&amp;" : std::string(1, static_cast<unsigned char>(c) < ' ' ? ' ' : c);
  }
  return out;
}

}  // namespace

std::string draw(const Diagram& diagram, ImageFormat format) {
  // Each box takes as many rows as it has ends below it, and stands at their middle.
  const std::vector<Diagram::Box>& boxes = diagram.boxes;
  std::vector<int> rows(boxes.size());
  for (std::size_t i = boxes.size(); i-- > 0;) {
    rows[i] = std::max(rows[i], 1);
    if (i > 0) rows[boxes[i].parent] += rows[i];
  }
  if (rows[0] > max_rows)
    throw InputError(
        fmt::format("a picture holds {} leaves, and this has {}; lower --depth, or export it",
                    max_rows, rows[0]));
  std::vector<int> next_row(boxes.size());
  std::vector<Area> areas;
  int width = 900;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    if (i > 0)
      next_row[i] = std::exchange(next_row[boxes[i].parent], next_row[boxes[i].parent] + rows[i]);
    areas.push_back({i > 0 ? areas[boxes[i].parent].x + column_step : 30,
                     80 + row_step * next_row[i] + row_step * (rows[i] - 1) / 2, box_width,
                     box_height});
    width = std::max(width, areas.back().x + box_width + 30);
  }

  const int height = 100 + row_step * rows[0];
  const auto canvas = begin_figure(format, width, height, {diagram.title, 30, 48, 28});
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const Area& area = areas[i];
    if (i > 0) {
      const double from = areas[boxes[i].parent].y + box_height / 2.0;
      const double to = area.y + box_height / 2.0;
      const double x = area.x;
      canvas->line(
          std::array<Canvas::Point, 4>{{{x - 50, from}, {x - 25, from}, {x - 25, to}, {x, to}}}, 2,
          outline);
    }
    canvas->fill(std::array{area}, colour_of(boxes[i]));
    int y = area.y;
    for (const std::string& line : boxes[i].lines)
      draw_heading({shortened(line), area.x + 8, y += 21, small_text}, box_width - 8, *canvas);
  }
  return canvas->finish();
}

std::string to_dot(const Diagram& diagram) {
  std::string text =
      fmt::format("digraph tree {{\n  label=\"{}\";\n  node [shape=box, style=filled];\n",
                  dot_text(diagram.title));
  for (std::size_t i = 0; i < diagram.boxes.size(); ++i) {
    const Diagram::Box& box = diagram.boxes[i];
    std::string label;
    for (const std::string& line : box.lines)
      label += (label.empty() ? "" : "\\n") + dot_text(line);
    text += fmt::format("  n{} [label=\"{}\", fillcolor=\"#{:06x}\"];\n", i, label, colour_of(box));
    if (i > 0) text += fmt::format("  n{} -> n{};\n", box.parent, i);
  }
  return text + "}\n";
}

}  // namespace tessera::report
