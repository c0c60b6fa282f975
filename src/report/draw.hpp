// Draws figure data.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "core/page.hpp"

namespace tessera::report {

enum class ImageFormat : std::uint8_t { svg, png };

// The format goes by the path's extension. Throws InputError for any other.
ImageFormat image_format(const std::filesystem::path& path);

// These return the bytes of the file.
std::string draw(const RegionMap& map, ImageFormat format);
std::string draw(const Chart& chart, ImageFormat format);
std::string draw(const Gallery& gallery, ImageFormat format);
// Throws InputError if it is too large to draw.
std::string draw(const Diagram& diagram, ImageFormat format);

std::string to_html(const Page& page);

// Returns the diagram in Graphviz's language.
std::string to_dot(const Diagram& diagram);

}  // namespace tessera::report
