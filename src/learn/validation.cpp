#include "learn/validation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/metrics.hpp"

namespace tessera {
namespace {

void require_two_classes(const datasets::Target& target, const char* flag) {
  require(!target.is_multi_label(), std::string(flag) + " is not for --multi-label");
  if (target.classes.size() == 2) return;
  throw InputError(fmt::format("{} is for two classes, and {}", flag,
                               target.is_regression()
                                   ? "this is regression"
                                   : "there are " + format_count(target.classes.size())));
}

}  // namespace

void Validation::declare_rows(Declarer& d) {
  d.group("Validation");
  d("validation", share, "SHARE",
    "Fraction of the training rows that is set aside to validate on. The default is 0.15 where "
    "early stopping or a decision threshold needs such rows, and otherwise 0.")
      .fraction();
  d("validation-file", file, "FILE", "Validate on this table, and set no training rows aside.")
      .input();
  d("validation-labels", labels_file, "FILE",
    "The file with the labels of --validation-file, if that holds IDX images.")
      .input();
}

void Validation::declare_stopping(Declarer& d, const char* patience_help, const char* metric_help) {
  d.group("Validation");
  d("patience", patience, "N", patience_help);
  declare_metric(d, metric, metric_help);
}

void Validation::declare_threshold(Declarer& d) {
  d.group("Validation");
  d("decision-threshold", threshold, "X|RULE",
    "With two classes, predict the positive one where its probability, or its lead in votes, is at "
    "least X. A rule chooses X on the validation rows: f1, balanced-accuracy, accuracy, or a "
    "demand such as precision=0.8 or recall=0.9. The model keeps the threshold.");
  d("positive", positive, "CLASS",
    "The class, of two, that the threshold, average precision and F1 are about. The default is the "
    "second in sorted order.");
}

void Validation::check() const {
  require(!threshold || chooses_threshold() || !has_probabilities ||
              (threshold->value > 0 && threshold->value <= 1),
          "--decision-threshold is a probability, so it must be above 0 and at most 1");
  require(file.empty() || share.value_or(0) == 0,
          "--validation and --validation-file exclude each other; give one");
  require(labels_file.empty() || !file.empty(), "--validation-labels needs --validation-file FILE");
  require(!patience || has_rows(), "--patience needs a --validation share above 0");
  require(
      !chooses_threshold() || has_rows(),
      "this --decision-threshold is chosen on validation rows, so --validation must be above 0");
}

void Validation::check(const datasets::Target& target) const {
  if (metric) require_metric_to_suit(*metric, target);
  require(!metric || has_rows(),
          "--metric is measured on validation rows, so it needs --patience, --validation or "
          "--validation-file");
  if (threshold) require_two_classes(target, "--decision-threshold");
  positive_class(target, positive);
}

std::size_t Validation::kept_epochs(const History& history, std::size_t first) const {
  if (!patience || history.size() <= first) return history.size();
  // A metric of the classes may stand still for the first epochs, so the loss breaks ties.
  const auto cost = [&](const Epoch& epoch) {
    const double loss = epoch.validation_loss.value_or(0);
    if (!metric && epoch.validation_loss) return std::pair(loss, 0.0);
    const Metric own = metric.value_or(history.metric);
    const std::optional<double> value = history.on_validation(epoch, own);
    return std::pair(!value ? HUGE_VAL : is_higher_better(own) ? -*value : *value, loss);
  };
  const auto epochs = std::span(history.epochs).subspan(first);
  return first + (std::ranges::min_element(epochs, {}, cost) - epochs.begin()) + 1;
}

double choose_threshold(const ThresholdRule& rule, Metrics& validation,
                        std::vector<std::string>& notices) {
  const Ranking* ranking = validation.ranking();
  if (ranking == nullptr) throw InputError("a threshold is chosen on at most 2^28 validation rows");
  return rule.choose(*ranking, notices);
}

void require_metric_to_suit(Metric metric, const datasets::Target& target) {
  require(is_for_regression(metric) == target.is_regression(),
          fmt::format("--metric {} is not for {}", word_of(metric),
                      target.is_regression() ? "regression" : "classification"));
}

int positive_class(const datasets::Target& target, const std::string& typed) {
  if (typed.empty()) return target.decision ? target.decision->positive : 1;
  require_two_classes(target, "--positive");
  return target.class_named(typed, "--positive");
}

}  // namespace tessera
