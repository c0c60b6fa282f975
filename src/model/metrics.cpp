#include "model/metrics.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "core/text.hpp"

namespace tessera {
namespace {

constexpr std::size_t widest_matrix = 30;  // classes, when printed
constexpr std::size_t largest_matrix = 2000;

Json share_of(std::uint64_t part, std::uint64_t all) {
  return all == 0 ? Json() : Json(static_cast<double>(part) / static_cast<double>(all));
}

std::string percent(const Json& share) {
  return share.is_null() ? "-" : format_score("accuracy", share);
}

}  // namespace

void Metrics::add(double truth, double answer) {
  if (std::isnan(truth)) return;
  ++rows_;
  if (target_.is_regression()) {
    squared_error_ += (answer - truth) * (answer - truth);
    absolute_error_ += std::abs(answer - truth);
    const double offset = truth - mean_;
    mean_ += offset / static_cast<double>(rows_);
    spread_ += offset * (truth - mean_);
    return;
  }
  const auto given = static_cast<int>(answer);
  const auto actual = static_cast<int>(truth);
  ++given_[given];
  if (actual < 0) return;
  ++rows_of_[actual];
  if (given == actual) {
    ++right_[actual];
    ++all_right_;
  } else {
    ++confused_[{actual, given}];
  }
}

double Metrics::score() const {
  const auto rows = static_cast<double>(rows_);
  return target_.is_regression() ? std::sqrt(squared_error_ / rows)
                                 : static_cast<double>(all_right_) / rows;
}

double Metrics::baseline() const {
  return static_cast<double>(std::ranges::max(rows_of_)) / static_cast<double>(rows_);
}

Report Metrics::report() const {
  Report report{{{"rows", rows_}, {name(target_), score()}}, {}};
  if (!target_.is_regression()) report.values["baseline"] = baseline();
  report.say(name(target_),
             fmt::format("{} on {}{}", format_score(name(target_), score()), counted(rows_, "row"),
                         baseline_text(report.values, "baseline")));
  if (!target_.is_regression()) {
    report_classes(report);
    report_confusion(report);
    return report;
  }
  report.values["mae"] = absolute_error_ / static_cast<double>(rows_);
  report.values["r2"] = spread_ > 0 ? Json(1 - squared_error_ / spread_) : Json();
  report.say("mae", format_score("mae", report.values["mae"]));
  if (spread_ > 0) report.say("r2", fmt::format("{:.4f}", report.values["r2"].get<double>()));
  return report;
}

void Metrics::report_classes(Report& report) const {
  report.say("class", fmt::format("{:>9}  {:>9}  {:>9}", "precision", "recall", "rows"));
  for (std::size_t i = 0; i < rows_of_.size(); ++i) {
    const Json precision = share_of(right_[i], given_[i]);
    const Json recall = share_of(right_[i], rows_of_[i]);
    report.values["classes"].push_back({{"name", target_.classes[i]},
                                        {"precision", precision},
                                        {"recall", recall},
                                        {"rows", rows_of_[i]}});
    report.say("  " + target_.classes[i], fmt::format("{:>9}  {:>9}  {:>9}", percent(precision),
                                                      percent(recall), format_count(rows_of_[i])));
  }
}

void Metrics::report_confusion(Report& report) const {
  const std::size_t classes = rows_of_.size();
  report.values["confusion"] = nullptr;
  if (classes > largest_matrix) return;
  std::vector matrix(classes, std::vector<std::uint64_t>(classes));
  for (std::size_t i = 0; i < classes; ++i) matrix[i][i] = right_[i];
  for (const auto& [cell, count] : confused_) matrix[cell.first][cell.second] = count;
  report.values["confusion"] = matrix;
  if (classes > widest_matrix) return report.say("confusion", "too wide to print; see --json");

  const auto line = [&](const auto& cells) {
    std::string text;
    for (std::size_t i = 0; i < classes; ++i) {
      const std::size_t width =
          std::max(target_.classes[i].size(), std::to_string(given_[i]).size());
      text += fmt::format("{:>{}}", cells[i], width + (i > 0 ? 2 : 0));
    }
    return text;
  };
  report.say("true \\ given", line(target_.classes));
  for (std::size_t i = 0; i < classes; ++i) report.say("  " + target_.classes[i], line(matrix[i]));
}

std::string metric_of(const Json& result) {
  return result.at("classes").is_null() ? "rmse" : "accuracy";
}

std::string task_of(const Json& result) {
  const Json& classes = result.at("classes");
  return classes.is_null() ? "regression" : counted(classes.size(), "class", "classes");
}

void describe_unseen(const Json& result, Report& report) {
  std::vector<std::string> labels;
  for (const auto& [name, rows] : result.at("unseen_labels").items())
    labels.push_back(fmt::format("{}, in {}", quoted_text(name), counted(rows, "row")));
  if (!labels.empty()) report.say("unseen", some_of(labels) + ", counted as errors");
}

Json to_json(const datasets::LeftOut& left_out) {
  return {{"unlabelled", left_out.unlabelled},
          {"bad_lines", left_out.bad_lines},
          {"commented_out", left_out.commented_out}};
}

void add_left_out(const datasets::Schema& schema, const datasets::LeftOut& training,
                  const datasets::Table* tests, Json& result) {
  result["identifiers"] = schema.identifiers;
  result["left_out"] = to_json(training);
  if (tests != nullptr) result["test_left_out"] = to_json(tests->left_out());
}

void describe_left_out(const Json& result, Report& report) {
  std::vector<std::string> parts;
  for (const Json& name : result.value("identifiers", Json::array()))
    parts.push_back("the identifier " + quoted_text(name.get<std::string>()));
  for (const auto& [key, unit] : {std::pair{"left_out", "row"}, {"test_left_out", "test row"}}) {
    for (const auto& [cause, how] : {std::pair{"unlabelled", " without a label"},
                                     {"bad_lines", " on a bad line"},
                                     {"commented_out", " behind a #"}}) {
      const auto rows = result.value(key, Json::object()).value(cause, std::uint64_t{0});
      if (rows > 0) parts.push_back(counted(rows, unit) + how);
    }
  }
  if (!parts.empty()) report.say("left out", join(parts, ", "));
}

std::string baseline_text(const Json& result, const std::string& key) {
  return result.contains(key) ? " (majority class " + format_score("accuracy", result[key]) + ")"
                              : "";
}

void describe_scores(const Json& result, const std::string& metric, Report& report) {
  std::string label = metric;
  for (const std::string name :
       {"test", "holdout", "tuning", "validation", "out_of_bag", "training"}) {
    const std::string key = fmt::format("{}_{}", name, metric);
    if (!result.contains(key)) continue;
    report.say(std::exchange(label, ""),
               fmt::format("{} on {}{}", format_score(metric, result[key]),
                           counted(result.at("rows").at(name), replaced(name, "_", "-") + " row"),
                           baseline_text(result, name + "_baseline")));
  }
  describe_unseen(result, report);
  describe_left_out(result, report);
}

std::string format_score(const std::string& name, double score) {
  return name == "accuracy" ? fmt::format("{:.2f}%", 100 * score) : fmt::format("{:.6g}", score);
}

}  // namespace tessera
