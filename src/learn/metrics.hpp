// Measures predictions against labels. Rows are added in their order, so the sums are
// deterministic.
#pragma once

#include "datasets/target.hpp"
#include "learn/scores.hpp"

namespace tessera {

inline Metric metric_of(const datasets::Target& target) {
  return target.is_regression() ? Metric::rmse : Metric::accuracy;
}

// What `tessera evaluate` reports.
struct Evaluation {
  struct Class {
    void fields(Archive& a) {
      a("name", name)("precision", precision)("recall", recall)("rows", rows);
    }
    std::string name;
    std::optional<double> precision, recall;
    std::uint64_t rows = 0, predicted = 0;
  };

  void fields(Archive& a);
  [[nodiscard]] Lines describe() const;

  std::uint64_t rows = 0;
  double score = 0;
  std::optional<double> baseline = {}, r2 = {};
  double mae = 0;
  std::vector<Class> classes = {};  // There are none in regression.
  // By true and then by predicted class. There is none for very many classes.
  std::optional<std::vector<std::vector<std::uint64_t>>> confusion = {};
  UnseenLabels unseen_labels = {};
  datasets::LeftOut left_out = {};
};

class Metrics {
 public:
  // The sums that `score` needs, which a checkpoint keeps.
  struct ScoreSums {
    void fields(Archive& a) { a.tuple(rows, right, squared_error); }
    std::uint64_t rows = 0, right = 0;
    double squared_error = 0;
  };

  explicit Metrics(const datasets::Target& target)
      : target_(target), rows_of_(target.classes.size()), given_(rows_of_), right_(rows_of_) {}

  // `truth` is as datasets::Truth gives it.
  void add(double truth, double prediction);

  [[nodiscard]] std::uint64_t rows() const { return sums.rows; }
  [[nodiscard]] double score() const;
  // The accuracy of always predicting the commonest class among these rows, or 0 in regression.
  [[nodiscard]] double baseline() const;
  [[nodiscard]] Evaluation evaluation() const;

  ScoreSums sums;

 private:
  const datasets::Target& target_;
  std::vector<std::uint64_t> rows_of_, given_, right_;  // For each class.
  std::map<std::pair<int, int>, std::uint64_t> confused_;
  double absolute_error_ = 0;
  double mean_ = 0, spread_ = 0;  // The labels' mean and squared deviations (Welford).
};

}  // namespace tessera
