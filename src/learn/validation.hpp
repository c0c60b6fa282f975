// The options for validation rows, and for what is decided on them.
#pragma once

#include "datasets/target.hpp"
#include "learn/decision.hpp"
#include "learn/history.hpp"

namespace tessera {

struct Validation {
  static constexpr double usual_share = 0.15;

  void declare_rows(Declarer& d);
  void declare_stopping(Declarer& d, const char* patience_help, const char* metric_help);
  void declare_threshold(Declarer& d);
  // These throw InputError.
  void check() const;
  void check(const datasets::Target& target) const;

  [[nodiscard]] bool chooses_threshold() const { return threshold && threshold->needs_rows(); }
  // The fraction of the training rows that is set aside.
  [[nodiscard]] double fraction() const {
    return share.value_or(file.empty() && (patience || chooses_threshold()) ? usual_share : 0);
  }
  [[nodiscard]] bool has_rows() const { return fraction() > 0 || !file.empty(); }
  // Whether the validation rows must hold more than one class.
  [[nodiscard]] bool ranks_rows() const {
    return chooses_threshold() || metric == Metric::auc || metric == Metric::average_precision;
  }

  // The number of epochs to keep: those up to the first best one, or without patience all. Those
  // before `first` belong to an earlier job.
  [[nodiscard]] std::size_t kept_epochs(const History& history, std::size_t first = 0) const;
  [[nodiscard]] bool stops(const History& history, std::size_t first = 0) const {
    return patience && history.size() - kept_epochs(history, first) >= *patience;
  }

  std::optional<double> share;
  std::string file, labels_file;
  std::optional<std::size_t> patience;
  std::optional<Metric> metric;
  std::optional<ThresholdRule> threshold;
  std::string positive;
  bool has_probabilities = true;  // If not, the threshold is in votes.
};

// `validation` has measured the validation rows with their scores. Throws InputError.
double choose_threshold(const ThresholdRule& rule, Metrics& validation,
                        std::vector<std::string>& notices);

// Throws InputError unless the metric is for that kind of target.
void require_metric_to_suit(Metric metric, const datasets::Target& target);
// The class that --positive names, or else that of the target's threshold, or else the second.
// Throws InputError.
int positive_class(const datasets::Target& target, const std::string& typed);

}  // namespace tessera
