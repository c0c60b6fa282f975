// How good a model's answers are. Rows are added in their order, so sums are the same everywhere.
#pragma once

#include <map>

#include "core/report.hpp"
#include "datasets/target.hpp"

namespace tessera {

class Metrics {
 public:
  explicit Metrics(const datasets::Target& target)
      : target_(target), rows_of_(target.classes.size()), given_(rows_of_), right_(rows_of_) {}

  // `truth` is as datasets::Truth gives it.
  void add(double truth, double answer);

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  // "accuracy" or "rmse", and its value.
  [[nodiscard]] static std::string name(const datasets::Target& target) {
    return target.is_regression() ? "rmse" : "accuracy";
  }
  [[nodiscard]] double score() const;
  // The accuracy of always naming the commonest class among these rows.
  [[nodiscard]] double baseline() const;
  // The sums that `score` needs, for a checkpoint. After `go_on_from` them, only `score` is right.
  [[nodiscard]] Json score_sums() const { return {rows_, all_right_, squared_error_}; }
  void go_on_from(const Json& sums) {
    rows_ = sums.at(0);
    all_right_ = sums.at(1);
    squared_error_ = sums.at(2);
  }
  // With precision, recall and the confusion matrix, or the other errors of regression.
  [[nodiscard]] Report report() const;

 private:
  void report_classes(Report& report) const;
  void report_confusion(Report& report) const;

  const datasets::Target& target_;
  std::uint64_t rows_ = 0, all_right_ = 0;
  std::vector<std::uint64_t> rows_of_, given_, right_;  // for each class
  std::map<std::pair<int, int>, std::uint64_t> confused_;
  double squared_error_ = 0, absolute_error_ = 0;
  double mean_ = 0, spread_ = 0;  // of the truth, by Welford's method
};

// Of a training job's result: "accuracy" or "rmse", and "3 classes" or "regression".
std::string metric_of(const Json& result);
std::string task_of(const Json& result);
// The lines for a result's `unseen_labels`.
void describe_unseen(const Json& result, Report& report);
// Adds the `identifiers` and the rows `left_out` of a training table to a result, and those of any
// test table as `test_left_out`.
void add_left_out(const datasets::Schema& schema, const datasets::LeftOut& training,
                  const datasets::Table* tests, Json& result);
Json to_json(const datasets::LeftOut& left_out);
// The lines for those.
void describe_left_out(const Json& result, Report& report);
// Words such as " (majority class 62.50%)" for a result's key, or nothing if it lacks that.
std::string baseline_text(const Json& result, const std::string& key);
// The lines for a training job's SET_metric, `rows` and `unseen_labels`.
void describe_scores(const Json& result, const std::string& metric, Report& report);

// A score as a person reads it: "97.81%", or a plain number for "rmse".
std::string format_score(const std::string& name, double score);

}  // namespace tessera
