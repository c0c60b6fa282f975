// What all figures share: colours, headings and axes.
#pragma once

#include "report/canvas.hpp"
#include "report/draw.hpp"

namespace tessera::report {

inline constexpr Colour ink = 0x202124;
inline constexpr Colour outline = 0x8d99a6;
inline constexpr int text_size = 20;

// Returns a white canvas with the title on it.
std::unique_ptr<Canvas> begin_figure(ImageFormat format, int width, int height, const Label& title);

// A long line is set smaller, to fit in `room`.
void draw_heading(const Label& label, int room, Canvas& canvas);

// Draws a frame around `plot`, with ticks and labels to its left and below.
void draw_axes(const Area& plot, const Axis& x, const Axis& y, Canvas& canvas);

}  // namespace tessera::report
