// The choice of a two-class model's decision threshold.
#pragma once

#include <string>

#include "learn/ranking.hpp"

namespace tessera {

// What --decision-threshold says.
struct ThresholdRule {
  enum class Kind : std::uint8_t { f1, balanced_accuracy, accuracy, precision, recall, fixed };

  static ThresholdRule parse(const std::string& typed);
  [[nodiscard]] std::string text() const;

  [[nodiscard]] bool needs_rows() const { return kind != Kind::fixed; }
  // The threshold lies halfway between two of the rows' scores. Of several that do equally well,
  // the highest is taken. A precision that none reaches gets the nearest one, and a notice.
  [[nodiscard]] double choose(const Ranking& rows, std::vector<std::string>& notices) const;

  Kind kind = Kind::fixed;
  double value = 0;  // The threshold itself, or the least precision or recall.
};

}  // namespace tessera
