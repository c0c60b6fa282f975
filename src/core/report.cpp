#include "core/report.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tessera {

std::string Report::json() const {
  return values.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string Report::text() const {
  std::size_t width = 0;
  for (const auto& line : lines) width = std::max(width, line.first.size());
  std::string all;
  for (const auto& [label, value] : lines) all += fmt::format("{:<{}}  {}\n", label, width, value);
  return all;
}

}  // namespace tessera
