// Fuzzy ART and Fuzzy ARTMAP as the papers state them: a row at a time, trying the categories by
// falling choice. Components are integers up to 65,535.
#pragma once

#include <cmath>
#include <numeric>

#include "kernels/art/categories.hpp"

namespace tessera::reference {

struct FuzzyArt {
  using Row = std::vector<int>;

  static int overlap(const Row& a, const Row& b) {
    const int *x = a.data(), *y = b.data();
    int sum = 0;
    for (std::size_t i = 0, size = a.size(); i < size; ++i) sum += x[i] < y[i] ? x[i] : y[i];
    return sum;
  }

  [[nodiscard]] std::vector<int> by_choice(const Row& row) const {
    std::vector<double> choices;
    choices.reserve(templates.size());
    for (const Row& w : templates)
      choices.push_back(overlap(row, w) / (parameters.alpha * 65535 + overlap(w, w)));
    std::vector<int> order(templates.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [values = choices.data()](int a, int b) { return values[a] > values[b]; });
    return order;
  }

  int learn(const Row& row, int label) {
    double least = parameters.vigilance * overlap(row, row);
    for (const int category : by_choice(row)) {
      Row& w = templates[category];
      if (overlap(row, w) < least) continue;
      if (labels[category] != label) {
        least = overlap(row, w) + 1;
        continue;
      }
      for (std::size_t i = 0; i < w.size(); ++i)
        w[i] -= static_cast<int>(
            std::lround(parameters.rate / 65536.0 * (w[i] - std::min(w[i], row[i]))));
      return category;
    }
    templates.push_back(row);
    labels.push_back(label);
    return static_cast<int>(templates.size()) - 1;
  }

  kernels::art::Parameters parameters;
  std::vector<Row> templates = {};
  std::vector<int> labels = {};
};

}  // namespace tessera::reference
