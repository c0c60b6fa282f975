// The scores after each epoch, and the search for the specificity that they steer.
#pragma once

#include <array>
#include <optional>

#include "core/figure.hpp"
#include "core/json.hpp"

namespace tessera::tsetlin {

// The sets of rows that are scored. The first three are a datasets::Part.
enum Set : std::uint8_t { training, holdout, tuning, test, set_count };
inline constexpr std::array<const char*, set_count> set_names{"training", "holdout", "tuning",
                                                              "test"};

struct EpochScores {
  double specificity = 0;  // that it was trained with
  std::array<std::optional<double>, set_count> scores;

  // The set that stands for the result: the test rows, else those held out, else training's.
  [[nodiscard]] Set main_set() const {
    return scores[test] ? test : scores[holdout] ? holdout : training;
  }
};

using History = std::vector<EpochScores>;

// `metric` is "accuracy" or "rmse". The main set's score has that key, and each has SET_metric.
Json to_json(const EpochScores& epoch, const std::string& metric);
Json to_json(const History& history, const std::string& metric);
History history_from(const Json& json, const std::string& metric);

// Stochastic search on the line, as in chapter 6 of the thesis that docs/tsetlin.md cites. Three
// epochs try s, s - step and s + step, and s moves to the one after which the score was best.
struct Search {
  double centre = 0;
  int tried = 0;

  [[nodiscard]] double next(double step) const;
  void learn(const History& history, double step, bool higher_is_better);
};

Chart chart_of(const History& history, const std::string& metric);

}  // namespace tessera::tsetlin
