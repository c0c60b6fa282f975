#include "core/progress.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace tessera {

std::string Progress::line(std::optional<double> seconds_left) const {
  return (total > 0 ? fmt::format("{:.0f}%, ", 100 * share()) : "") +
         (seconds_left
              ? fmt::format("about {} left; ", format_duration(std::max(*seconds_left, 1.0)))
              : "") +
         text;
}

}  // namespace tessera
