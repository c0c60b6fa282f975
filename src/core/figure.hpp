// What a picture shows, as data. Engines fill it in; only src/report draws it.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/calendar.hpp"

namespace tessera {

// An axis without a label is not drawn.
struct Axis {
  std::string label;
  double lower = 0;
  double upper = 1;
  bool whole = false;  // its ticks are integers
  Calendar calendar = Calendar::none;
  bool is_logarithmic = false;          // Its ends are then exponents of ten.
  std::vector<std::string> names = {};  // If there are any, they are the ticks at 0, 1, 2, ...
};

// What a region means; the report picks its colour.
enum class Shade : std::uint8_t { accepted, rejected, undecided };

struct LegendEntry {
  Shade shade;
  std::string label;
};

// A plane divided into shaded regions, on a square grid whose row 0 is at the bottom.
struct RegionMap {
  static constexpr int side = 1024;

  struct Rectangle {
    int left, bottom, right, top;  // in grid lines
    auto operator<=>(const Rectangle&) const = default;
  };

  std::string title;
  std::string subtitle;
  Axis x, y;
  std::vector<LegendEntry> legend;
  std::vector<Shade> cells;  // side * side, row by row
  std::vector<Rectangle> outlines;
};

// Curves in panels that each have their own y.
struct Chart {
  struct Series {
    // A line has a dot at each point if they are few. A guide is thin and grey.
    enum class Style : std::uint8_t { line, curve, dots, guide };

    std::string name;  // for the legend, if it has one
    std::vector<std::array<double, 2>> points;
    Style style = Style::line;
  };
  struct Panel {
    std::string label;
    std::vector<Series> series;
    bool is_logarithmic = false;  // Its values of y are then exponents of ten.
    // It replaces the chart's label of x, and says how to mark it. Its ends are not used.
    std::optional<Axis> x = {};
  };

  std::string title;
  std::string x_label;
  std::vector<Panel> panels;
};

// Boxes of a few lines that hang from one another. The first is the root, and each follows its
// parent.
struct Diagram {
  struct Box {
    int parent;
    std::vector<std::string> lines;
    std::optional<int> kind;  // those of one kind have one colour
  };

  std::string title;
  std::vector<Box> boxes;
};

// Rows of small pictures, all of one size.
struct Gallery {
  struct Picture {
    std::vector<float> shades;  // row by row from the top: 0 is white, 1 black, and NaN unknown
    std::string caption;
  };
  struct Row {
    std::string label;
    std::vector<Picture> pictures;
  };

  std::string title;
  int width = 0, height = 0;
  std::vector<Row> rows;
  int channels = 1;  // With 3, each pixel has a shade of red, of green and of blue.
};

}  // namespace tessera
