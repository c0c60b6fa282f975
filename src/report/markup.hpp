// Plain text within HTML or SVG.
#pragma once

#include <string>
#include <string_view>

namespace tessera::report {

// For an element's content, or an attribute in double quotes.
std::string escaped(std::string_view text);

}  // namespace tessera::report
