// How far a job is, for a front end to show.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

namespace tessera {

struct Progress {
  // In any unit of work of steady cost. The total is a forecast, and 0 while there is none.
  double done = 0;
  double total = 0;
  std::string text;
  // If not all that is done outlasts a stop: a number that grows with what does.
  std::optional<double> kept = {};

  [[nodiscard]] double share() const { return total > 0 ? std::min(done / total, 0.99) : 0; }
  [[nodiscard]] std::string line(std::optional<double> seconds_left) const;
};

}  // namespace tessera
