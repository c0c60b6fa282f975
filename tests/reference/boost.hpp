// Gradient boosting as Friedman states it, with Newton's steps: doubles, and every threshold tried.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <vector>

namespace tessera::reference {

class Booster {
 public:
  using Vector = std::vector<double>;

  std::vector<Vector> rows;
  Vector labels, weights;
  int classes = 0;  // none in regression
  int depth = 2, min_leaf = 20;
  double rate = 0.1, l2 = 1;

  // Each row's value, or its classes' probabilities.
  std::vector<Vector> run(int rounds) {
    const double mean =
        std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(weights.size());
    for (double& weight : weights) weight /= mean;
    Vector sums(std::max(classes, 1));
    for (std::size_t i = 0; i < rows.size(); ++i)
      classes > 0 ? sums[static_cast<int>(labels[i])] += weights[i]
                  : sums[0] += weights[i] * labels[i];
    for (double& sum : sums)
      sum =
          classes > 0 ? std::log(sum) : sum / std::accumulate(weights.begin(), weights.end(), 0.0);
    scores_.assign(rows.size(), sums);
    std::vector<std::size_t> all(rows.size());
    std::iota(all.begin(), all.end(), 0);
    for (int round = 0; round < rounds; ++round) {
      answers_ = answers();
      for (int output = classes == 2 ? 1 : 0; output < std::ssize(sums); ++output)
        grow(all, output, depth);
    }
    return answers();
  }

 private:
  using Members = std::vector<std::size_t>;

  [[nodiscard]] std::vector<Vector> answers() const {
    std::vector<Vector> found = scores_;
    for (std::size_t i = 0; classes > 0 && i < found.size(); ++i) {
      double total = 0;
      for (double& score : found[i]) total += score = std::exp(score);
      for (double& score : found[i]) score /= total;
    }
    return found;
  }

  // The step that those rows ask for, and twice what it gains.
  [[nodiscard]] std::pair<double, double> newton(const Members& members, int output) const {
    double gradient = 0, hessian = l2;
    for (const std::size_t i : members) {
      const double answer = answers_[i][output];
      gradient += weights[i] * ((classes == 0 ? labels[i] : labels[i] == output ? 1 : 0) - answer);
      hessian += weights[i] * (classes == 0 ? 1
                                            : answer * (1 - answer) *
                                                  (classes > 2 ? classes / (classes - 1.0) : 1));
    }
    return {gradient / hessian, gradient * gradient / hessian};
  }

  void grow(const Members& members, int output, int levels) {
    double best = newton(members, output).second;
    std::vector<Members> chosen;
    for (std::size_t column = 0; levels > 0 && column < rows[0].size(); ++column) {
      std::set<double> values;
      for (const std::size_t i : members) values.insert(rows[i][column]);
      for (const double threshold : values) {
        std::vector<Members> sides(2);
        for (const std::size_t i : members)
          sides[rows[i][column] <= threshold ? 0 : 1].push_back(i);
        const double worth = newton(sides[0], output).second + newton(sides[1], output).second;
        if (std::min(std::ssize(sides[0]), std::ssize(sides[1])) < min_leaf || worth <= best)
          continue;
        best = worth;
        chosen = sides;
      }
    }
    for (const Members& side : chosen) grow(side, output, levels - 1);
    const double step = chosen.empty() ? rate * newton(members, output).first : 0;
    for (const std::size_t i : members) scores_[i][output] += step;
  }

  std::vector<Vector> scores_, answers_;
};

}  // namespace tessera::reference
