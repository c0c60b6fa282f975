// The measures of a model's quality, and the curves that show where it errs.
#pragma once

#include <array>

#include "core/document.hpp"
#include "core/page.hpp"
#include "core/parameters.hpp"

namespace tessera {

// A classifier's headline score is the first, and a regressor's the second. `loss` is what a model
// with an objective of its own, such as a quantile, was trained to lower.
enum class Metric : std::uint8_t {
  accuracy,
  rmse,
  balanced_accuracy,
  auc,
  average_precision,
  log_loss,
  f1,
  mae,
  r2,
  loss
};
inline constexpr std::array metric_names{
    "accuracy", "rmse", "balanced_accuracy", "auc", "average_precision", "log_loss", "f1", "mae",
    "r2",       "loss"};

inline const char* name_of(Metric metric) {
  return metric_names.at(static_cast<std::size_t>(metric));
}
bool is_for_regression(Metric metric);
bool is_higher_better(Metric metric);
std::string format_score(Metric metric, double score);

// Declares --metric, which is empty for `auto`.
void declare_metric(Declarer& d, std::optional<Metric>& metric, const char* help);
// The metric as that option takes it.
std::string word_of(Metric metric);

// The value of each metric that applies to some rows.
struct Measures : std::array<std::optional<double>, metric_names.size()> {
  std::optional<double>& operator[](Metric metric) { return at(static_cast<std::size_t>(metric)); }
  const std::optional<double>& operator[](Metric metric) const {
    return at(static_cast<std::size_t>(metric));
  }
  explicit operator bool() const { return (*this)[Metric::accuracy] || (*this)[Metric::rmse]; }

  void fields(Archive& a);
  // Lists all but the headline score, as in "auc 0.8412, log loss 0.4191".
  [[nodiscard]] std::string text() const;
};

// What a report shows of a classifier's errors.
struct Diagnostics {
  struct Curve {
    void fields(Archive& a) { a("class", name)("points", points); }
    std::string name;
    std::vector<std::array<double, 2>> points;
  };
  // The rows whose predicted probability lies in one tenth of the range.
  struct Bin {
    void fields(Archive& a) { a("predicted", predicted)("observed", observed)("rows", rows); }
    double predicted = 0, observed = 0;
    std::uint64_t rows = 0;
  };

  void fields(Archive& a);
  // `rows` says in words which rows were measured.
  [[nodiscard]] Page::Section section(const std::vector<std::string>& classes,
                                      const std::string& rows) const;

  std::vector<std::vector<std::uint64_t>> confusion = {};  // By true, then by predicted class.
  std::vector<Curve> roc = {};
  // With two classes it is of the positive one's probability, and otherwise of the greatest.
  std::vector<Bin> calibration = {};
};

}  // namespace tessera
