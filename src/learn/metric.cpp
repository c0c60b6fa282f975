#include "learn/metric.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace tessera {
namespace {

Page::Table confusion_table(const Diagnostics& found, const std::vector<std::string>& classes) {
  Page::Table table{{"true class"}, {}, true};
  for (std::size_t i = 0; i < classes.size(); ++i) {
    table.header.push_back("predicted " + classes[i]);
    std::vector<std::string>& row = table.rows.emplace_back(1, classes[i]);
    for (const std::uint64_t count : found.confusion.at(i)) row.push_back(format_count(count));
  }
  return table;
}

Chart::Series diagonal(const char* name) {
  return {name, {{0, 0}, {1, 1}}, Chart::Series::Style::guide};
}

}  // namespace

bool is_for_regression(Metric metric) {
  using enum Metric;
  return metric == rmse || metric == mae || metric == r2 || metric == loss;
}

bool is_higher_better(Metric metric) {
  return metric == Metric::r2 || (!is_for_regression(metric) && metric != Metric::log_loss);
}

std::string format_score(Metric metric, double score) {
  if (metric == Metric::accuracy || metric == Metric::balanced_accuracy)
    return fmt::format("{:.2f}%", 100 * score);
  return is_for_regression(metric) && metric != Metric::r2 ? fmt::format("{:.6g}", score)
                                                           : fmt::format("{:.4f}", score);
}

void declare_metric(Declarer& d, std::optional<Metric>& metric, const char* help) {
  using enum Metric;
  d.choice("metric", metric,
           {{"auto", {}},
            {"accuracy", accuracy},
            {"balanced-accuracy", balanced_accuracy},
            {"auc", auc},
            {"average-precision", average_precision},
            {"log-loss", log_loss},
            {"f1", f1},
            {"rmse", rmse},
            {"mae", mae},
            {"r2", r2}},
           help);
}

std::string word_of(Metric metric) { return replaced(name_of(metric), "_", "-"); }

void Measures::fields(Archive& a) {
  for (std::size_t i = 0; i < size(); ++i) a.optional(metric_names.at(i), at(i));
}

std::string Measures::text() const {
  using enum Metric;
  std::vector<std::string> parts;
  for (const Metric metric :
       {auc, average_precision, log_loss, balanced_accuracy, f1, loss, mae, r2}) {
    if (const auto value = (*this)[metric])
      parts.push_back(replaced(name_of(metric), "_", " ") + " " + format_score(metric, *value));
  }
  return join(parts, ", ");
}

void Diagnostics::fields(Archive& a) {
  a("confusion", confusion)("roc", roc)("calibration", calibration);
}

Page::Section Diagnostics::section(const std::vector<std::string>& classes,
                                   const std::string& rows) const {
  Page::Section made{"Errors on " + rows};
  if (!confusion.empty())
    made.parts.insert(made.parts.end(),
                      {Page::Note{"The confusion matrix:"}, confusion_table(*this, classes)});
  if (!roc.empty()) {
    Chart::Panel panel{"true positive rate", {}};
    for (const Curve& curve : roc)
      panel.series.push_back({curve.name, curve.points, Chart::Series::Style::curve});
    panel.series.push_back(diagonal("chance"));
    made.parts.emplace_back(Chart{"ROC curve", "false positive rate", {panel}});
  }
  if (!calibration.empty()) {
    Chart::Series observed{"the model", {}};
    // The frequency among a few rows is mostly chance.
    const std::uint64_t min_rows =
        std::min<std::uint64_t>(5, std::ranges::max(calibration, {}, &Bin::rows).rows);
    for (const Bin& bin : calibration) {
      if (bin.rows >= min_rows) observed.points.push_back({bin.predicted, bin.observed});
    }
    made.parts.emplace_back(Chart{"Calibration",
                                  roc.size() == 1 ? "predicted probability of " + roc[0].name
                                                  : "probability of the likeliest class",
                                  {{"observed frequency", {observed, diagonal("perfect")}}}});
  }
  return made;
}

}  // namespace tessera
