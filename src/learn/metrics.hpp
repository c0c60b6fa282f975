// Measures predictions against labels. Rows are added in their order, so the sums are
// deterministic.
#pragma once

#include "core/exact_sum.hpp"
#include "datasets/label_sets.hpp"
#include "ir/model.hpp"
#include "learn/ranking.hpp"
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
  Measures measures = {};
  std::optional<double> baseline = {};
  std::string positive = {};  // Only one of two classes is called so.
  std::optional<double> threshold = {};
  std::vector<Class> classes = {};  // There are none in regression.
  // By true and then by predicted class. There is none for very many classes.
  std::optional<std::vector<std::vector<std::uint64_t>>> confusion = {};
  // With several labels: F1 over all pairs of a row and a label, and the share of those that are
  // wrong.
  std::optional<double> micro_f1 = {}, hamming_loss = {};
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

  // Without the kind of the scores, it leaves out the metrics that need those. `target` must
  // outlast it, and `positive` counts only with two classes.
  explicit Metrics(const datasets::Target& target, std::optional<ScoreKind> kind = {},
                   int positive = 1);
  Metrics(const Model& model, int positive);

  [[nodiscard]] bool takes_scores() const { return kind_.has_value(); }
  // Whether the last bits of the result depend on the order of the rows.
  [[nodiscard]] bool sums_in_order() const { return target_.is_regression(); }

  // `truth` is as datasets::Truth gives it.
  void add(double truth, double prediction);
  void add(double truth, const BatchPredictions& predictions, std::size_t row);
  // Adds a multi-label row, which is right if it gets just its own labels.
  void add(const datasets::LabelSet& truth, std::span<const double> votes);

  [[nodiscard]] std::uint64_t rows() const { return sums.rows; }
  [[nodiscard]] double score() const;
  // The accuracy of always predicting the commonest class among these rows, or 0 in regression.
  [[nodiscard]] double baseline() const;
  // These sort the scores. With more than two classes, each counts against the rest, and a metric
  // is the mean over those that have rows.
  Measures measures();
  Diagnostics diagnostics();
  Evaluation evaluation();
  // The positive class's ranking, or null if the scores were not kept.
  const Ranking* ranking();

  ScoreSums sums;

 private:
  struct BinSums {
    double predicted = 0;
    std::uint64_t observed = 0, rows = 0;
  };

  void add_scores(int truth, std::span<const double> scores);
  void add_probabilities(int truth, std::span<const double> shares);
  void add_to_bin(double predicted, bool is_observed);
  void sort_scores();
  [[nodiscard]] bool is_binary() const { return rows_of_.size() == 2 && !target_.is_multi_label(); }
  [[nodiscard]] bool has_probabilities() const {
    return kind_ == ScoreKind::probability || (kind_ && target_.temperature);
  }
  [[nodiscard]] int class_of_ranking(std::size_t i) const {
    return is_binary() ? positive_ : static_cast<int>(i);
  }
  [[nodiscard]] std::vector<std::vector<std::uint64_t>> confusion() const;

  const datasets::Target& target_;
  std::optional<ScoreKind> kind_;
  int positive_;
  Model::LossOf own_loss_;
  std::vector<Ranking> rankings_;  // They are given up if they would take too much memory.
  bool is_sorted_ = false;
  ExactSum loss_;
  std::array<BinSums, 10> bins_{};
  std::vector<std::uint64_t> rows_of_, given_, right_;  // For each class.
  std::map<std::pair<int, int>, std::uint64_t> confused_;
  std::map<datasets::LabelSet, std::uint64_t> rows_of_sets_;
  double absolute_error_ = 0;
  double mean_ = 0, spread_ = 0;  // The labels' mean and squared deviations (Welford).
};

}  // namespace tessera
