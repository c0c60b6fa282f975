#include "learn/ranking.hpp"

#include <algorithm>
#include <cmath>

namespace tessera {

void Ranking::add(double score, bool is_positive) {
  scores_.at(is_positive ? 1 : 0).push_back(std::isnan(score) ? -HUGE_VAL : score);
}

void Ranking::sort() {
  for (std::vector<double>& side : scores_) std::sort(side.begin(), side.end());
}

double Ranking::auc() const {
  double twice = 0;
  visit([&](const Point& point, const Point& before) {
    twice += (point.false_positives - before.false_positives) *
             (point.true_positives + before.true_positives);
  });
  return twice / (2 * positives() * negatives());
}

double Ranking::average_precision() const {
  double sum = 0;
  visit([&](const Point& point, const Point& before) {
    sum += (point.true_positives - before.true_positives) * point.true_positives /
           (point.true_positives + point.false_positives);
  });
  return sum / positives();
}

// Both ends of a long step are kept, so that a corner stays a corner.
std::vector<std::array<double, 2>> Ranking::roc(int points) const {
  const auto rates = [&](const Point& point) {
    return std::array{point.false_positives / negatives(), point.true_positives / positives()};
  };
  const auto are_apart = [&](std::array<double, 2> from, std::array<double, 2> to) {
    return to[0] + to[1] - from[0] - from[1] >= 2.0 / points;
  };
  std::vector<std::array<double, 2>> curve{{0, 0}};
  visit([&](const Point& point, const Point& before) {
    if (are_apart(rates(before), rates(point)) && rates(before) != curve.back())
      curve.push_back(rates(before));
    if (are_apart(curve.back(), rates(point))) curve.push_back(rates(point));
  });
  if (curve.back() != std::array{1.0, 1.0}) curve.push_back({1, 1});
  return curve;
}

}  // namespace tessera
