// What all figures share: colours, headings and axes.
#pragma once

#include "core/figure.hpp"
#include "report/canvas.hpp"

namespace tessera::report {

inline constexpr Colour paper = 0xffffff;
inline constexpr Colour ink = 0x202124;
inline constexpr int text_size = 20;

// A long line is set smaller, to fit in `room`.
void draw_heading(const Label& label, int room, Canvas& canvas);

// A frame around `plot`, with ticks and labels to its left and below.
void draw_axes(const Area& plot, const Axis& x, const Axis& y, Canvas& canvas);

}  // namespace tessera::report
