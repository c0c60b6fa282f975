// How well a score ranks the rows of one class above the others. Nothing here depends on the order
// in which the rows are added.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tessera {

class Ranking {
 public:
  // The rows whose score is at least `score`.
  struct Point {
    double score = 0, true_positives = 0, false_positives = 0;
  };

  void add(double score, bool is_positive);
  // It must come between the last `add` and the members below.
  void sort();

  [[nodiscard]] double positives() const { return static_cast<double>(scores_[1].size()); }
  [[nodiscard]] double negatives() const { return static_cast<double>(scores_[0].size()); }
  [[nodiscard]] bool has_both() const { return positives() > 0 && negatives() > 0; }

  // Calls `take(point, before)` for each distinct score, from the highest down.
  template <class Take>
  void visit(const Take& take) const {
    std::array left{scores_[0].size(), scores_[1].size()};
    for (Point before; left[0] + left[1] > 0;) {
      const std::size_t top =
          left[0] == 0 || (left[1] > 0 && scores_[1][left[1] - 1] > scores_[0][left[0] - 1]) ? 1
                                                                                             : 0;
      const double score = scores_.at(top)[left.at(top) - 1];
      for (std::size_t side = 0; side < 2; ++side) {
        while (left.at(side) > 0 && scores_.at(side)[left.at(side) - 1] == score) --left.at(side);
      }
      const Point point{score, positives() - static_cast<double>(left[1]),
                        negatives() - static_cast<double>(left[0])};
      take(point, before);
      before = point;
    }
  }

  // These three need rows of both kinds. The first two are scikit-learn's `roc_auc_score` and
  // `average_precision_score`.
  [[nodiscard]] double auc() const;
  [[nodiscard]] double average_precision() const;
  // About so many points of the ROC curve, each as its false and its true positive rate.
  [[nodiscard]] std::vector<std::array<double, 2>> roc(int points) const;

 private:
  std::array<std::vector<double>, 2> scores_;  // The negative rows come first.
};

}  // namespace tessera
