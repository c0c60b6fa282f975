#include "learn/metrics.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include "core/text.hpp"

namespace tessera {
namespace {

constexpr std::size_t max_printed_classes = 30, max_confusion_classes = 2000;

std::optional<double> share_of(std::uint64_t part, std::uint64_t all) {
  return all == 0 ? std::nullopt
                  : std::optional(static_cast<double>(part) / static_cast<double>(all));
}

std::string percent(std::optional<double> share) {
  return share ? format_score(Metric::accuracy, *share) : "-";
}

void describe_confusion(const Evaluation& result, Lines& lines) {
  if (!result.confusion) return;
  const std::vector<Evaluation::Class>& classes = result.classes;
  if (classes.size() > max_printed_classes)
    return lines.say("confusion", "too wide to print; see --json");
  const auto line = [&](const auto& cells) {
    std::string text;
    for (std::size_t i = 0; i < classes.size(); ++i) {
      const std::size_t width =
          std::max(classes[i].name.size(), std::to_string(classes[i].predicted).size());
      text += fmt::format("{:>{}}", cells[i], width + (i > 0 ? 2 : 0));
    }
    return text;
  };
  lines.say("true \\ given", line(names_of(classes)));
  for (std::size_t i = 0; i < classes.size(); ++i)
    lines.item(classes[i].name, line((*result.confusion)[i]));
}

}  // namespace

void Metrics::add(double truth, double prediction) {
  if (std::isnan(truth)) return;
  ++sums.rows;
  if (target_.is_regression()) {
    sums.squared_error += (prediction - truth) * (prediction - truth);
    absolute_error_ += std::abs(prediction - truth);
    const double offset = truth - mean_;
    mean_ += offset / static_cast<double>(sums.rows);
    spread_ += offset * (truth - mean_);
    return;
  }
  const auto given = static_cast<int>(prediction);
  const auto actual = static_cast<int>(truth);
  ++given_[given];
  if (actual < 0) return;
  ++rows_of_[actual];
  if (given == actual) {
    ++right_[actual];
    ++sums.right;
  } else {
    ++confused_[{actual, given}];
  }
}

double Metrics::score() const {
  const auto rows = static_cast<double>(sums.rows);
  return target_.is_regression() ? std::sqrt(sums.squared_error / rows)
                                 : static_cast<double>(sums.right) / rows;
}

double Metrics::baseline() const {
  if (target_.is_regression()) return 0;
  return static_cast<double>(std::ranges::max(rows_of_)) / static_cast<double>(sums.rows);
}

Evaluation Metrics::evaluation() const {
  Evaluation result{rows(), score()};
  if (target_.is_regression()) {
    result.mae = absolute_error_ / static_cast<double>(rows());
    if (spread_ > 0) result.r2 = 1 - sums.squared_error / spread_;
    return result;
  }
  result.baseline = baseline();
  const std::size_t classes = rows_of_.size();
  for (std::size_t i = 0; i < classes; ++i)
    result.classes.push_back({target_.classes[i], share_of(right_[i], given_[i]),
                              share_of(right_[i], rows_of_[i]), rows_of_[i], given_[i]});
  if (classes > max_confusion_classes) return result;
  auto& matrix = result.confusion.emplace(classes, std::vector<std::uint64_t>(classes));
  for (std::size_t i = 0; i < classes; ++i) matrix[i][i] = right_[i];
  for (const auto& [cell, count] : confused_) matrix[cell.first][cell.second] = count;
  return result;
}

void Evaluation::fields(Archive& a) {
  a("rows", rows);
  if (classes.empty()) {
    a("rmse", score)("mae", mae)("r2", r2);
  } else {
    a("accuracy", score)("baseline", baseline)("classes", classes)("confusion", confusion);
  }
  a("unseen_labels", unseen_labels)("left_out", left_out);
}

Lines Evaluation::describe() const {
  const Metric metric = classes.empty() ? Metric::rmse : Metric::accuracy;
  Lines lines;
  lines.say(name_of(metric), fmt::format("{} on {}{}", format_score(metric, score),
                                         counted(rows, "row"), baseline_text(baseline)));
  if (classes.empty()) {
    lines.say("mae", format_score(metric, mae));
    if (r2) lines.say("r2", fmt::format("{:.4f}", *r2));
  } else {
    lines.say("class", fmt::format("{:>9}  {:>9}  {:>9}", "precision", "recall", "rows"));
    for (const Class& one : classes)
      lines.item(one.name, fmt::format("{:>9}  {:>9}  {:>9}", percent(one.precision),
                                       percent(one.recall), format_count(one.rows)));
    describe_confusion(*this, lines);
  }
  describe_unseen(unseen_labels, lines);
  Omissions{{}, left_out}.describe(lines);
  return lines;
}

}  // namespace tessera
