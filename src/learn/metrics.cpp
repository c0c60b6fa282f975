#include "learn/metrics.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <numeric>
#include "core/text.hpp"

namespace tessera {
namespace {

constexpr std::size_t max_printed_classes = 30, max_confusion_classes = 2000;
constexpr std::size_t max_drawn_classes = 6;
constexpr std::uint64_t max_ranked_scores = std::uint64_t{1} << 28U;
// As in scikit-learn, a probability of 0 costs no more than this one does.
constexpr double min_probability = std::numeric_limits<double>::epsilon();

double cost_of(double probability) {
  return -std::log(std::clamp(probability, min_probability, 1 - min_probability));
}

// The mean of those that exist.
template <class ValueOf>
std::optional<double> macro_mean(std::size_t count, const ValueOf& value_of) {
  double sum = 0, terms = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (const std::optional<double> value = value_of(i)) sum += *value, ++terms;
  }
  return terms > 0 ? std::optional(sum / terms) : std::nullopt;
}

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

Metrics::Metrics(const datasets::Target& target, std::optional<ScoreKind> kind, int positive)
    : target_(target),
      kind_(target.is_regression() ? std::nullopt : kind),
      positive_(positive),
      rankings_(!kind_                                                   ? 0
                : target.classes.size() == 2 && !target.is_multi_label() ? 1
                                                                         : target.classes.size()),
      rows_of_(target.classes.size()),
      given_(rows_of_),
      right_(rows_of_) {}

Metrics::Metrics(const Model& model, int positive)
    : Metrics(model.target(),
              model.scores_each_class() ? std::optional(model.score_kind()) : std::nullopt,
              positive) {
  own_loss_ = model.own_loss();
}

void Metrics::add(double truth, const BatchPredictions& predictions, std::size_t row) {
  add(truth, predictions.values[row]);
  const std::size_t width = rows_of_.size();
  if (kind_ && !std::isnan(truth))
    add_scores(static_cast<int>(truth), std::span(predictions.scores).subspan(row * width, width));
}

// A row of a class that the model lacks is a negative for all of its own.
void Metrics::add_scores(int truth, std::span<const double> scores) {
  const ScoreKind kind = kind_.value_or(ScoreKind::output);
  if (sums.rows * rankings_.size() > max_ranked_scores) rankings_.clear();
  is_sorted_ = false;
  std::vector<double> shares;
  if (kind == ScoreKind::probability && ranking_score(kind, scores, 0) != scores[0]) {
    for (int number = 0; number < std::ssize(scores); ++number)
      shares.push_back(ranking_score(kind, scores, number));
    scores = shares;
  }
  for (std::size_t i = 0; i < rankings_.size(); ++i) {
    const int number = class_of_ranking(i);
    rankings_[i].add(
        kind == ScoreKind::probability ? scores[number] : ranking_score(kind, scores, number),
        truth == number);
  }
  if (!has_probabilities()) return;
  if (kind == ScoreKind::probability) return add_probabilities(truth, scores);
  shares.assign(scores.begin(), scores.end());
  calibrate(target_, shares);
  add_probabilities(truth, shares);
}

void Metrics::add_probabilities(int truth, std::span<const double> shares) {
  loss_.add(cost_of(truth < 0 ? 0 : shares[truth]));
  const auto shown =
      shares.size() == 2 ? positive_ : std::ranges::max_element(shares) - shares.begin();
  add_to_bin(shares[shown], truth == shown);
}

void Metrics::add_to_bin(double predicted, bool is_observed) {
  if (!(predicted >= 0 && predicted <= 1)) return;
  BinSums& bin = bins_.at(std::min(
      static_cast<std::size_t>(predicted * static_cast<double>(bins_.size())), bins_.size() - 1));
  bin = {bin.predicted + predicted, bin.observed + (is_observed ? 1 : 0), bin.rows + 1};
}

// Its log loss is the mean over the labels.
void Metrics::add(const datasets::LabelSet& truth, std::span<const double> votes) {
  if (++sums.rows * rankings_.size() > max_ranked_scores) rankings_.clear();
  is_sorted_ = false;
  ++rows_of_sets_[truth];
  std::vector<double> shares(votes.begin(), votes.end());
  if (has_probabilities()) calibrate(target_, shares);
  bool is_right = truth.empty() || truth[0] >= 0;
  for (std::size_t i = 0; i < votes.size(); ++i) {
    const bool has = std::ranges::binary_search(truth, static_cast<int>(i)), gets = votes[i] > 0;
    is_right = is_right && has == gets;
    rows_of_[i] += has ? 1 : 0;
    given_[i] += gets ? 1 : 0;
    right_[i] += has && gets ? 1 : 0;
    if (!rankings_.empty()) rankings_[i].add(votes[i], has);
    if (!has_probabilities()) continue;
    loss_.add(cost_of(has ? shares[i] : 1 - shares[i]) / static_cast<double>(votes.size()));
    add_to_bin(shares[i], has);
  }
  sums.right += is_right ? 1 : 0;
}

void Metrics::add(double truth, double prediction) {
  if (std::isnan(truth)) return;
  ++sums.rows;
  if (target_.is_regression()) {
    sums.squared_error += (prediction - truth) * (prediction - truth);
    absolute_error_ += std::abs(prediction - truth);
    if (own_loss_) loss_.add(own_loss_(truth, prediction));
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
  std::uint64_t most = target_.is_multi_label() ? 0 : std::ranges::max(rows_of_);
  for (const auto& [labels, rows] : rows_of_sets_) most = std::max(most, rows);
  return static_cast<double>(most) / static_cast<double>(sums.rows);
}

void Metrics::sort_scores() {
  if (!std::exchange(is_sorted_, true)) std::ranges::for_each(rankings_, &Ranking::sort);
}

const Ranking* Metrics::ranking() {
  sort_scores();
  return rankings_.size() == 1 ? rankings_.data() : nullptr;
}

Measures Metrics::measures() {
  using enum Metric;
  Measures found{};
  const auto count = static_cast<double>(rows());
  found[metric_of(target_)] = score();
  if (target_.is_regression()) {
    found[mae] = absolute_error_ / count;
    if (spread_ > 0) found[r2] = 1 - sums.squared_error / spread_;
    if (own_loss_) found[loss] = loss_.value() / count;
    return found;
  }
  const std::size_t classes = rows_of_.size();
  found[balanced_accuracy] =
      macro_mean(classes, [&](std::size_t i) { return share_of(right_[i], rows_of_[i]); });
  const auto f1_of = [&](std::size_t i) {
    return share_of(2 * right_[i], rows_of_[i] + given_[i]);
  };
  found[f1] = is_binary() ? f1_of(positive_).value_or(0) : macro_mean(classes, f1_of);
  if (has_probabilities()) found[log_loss] = loss_.value() / count;
  sort_scores();
  for (const auto& [metric, member] :
       {std::pair{auc, &Ranking::auc}, {average_precision, &Ranking::average_precision}})
    found[metric] = macro_mean(rankings_.size(), [&, own = member](std::size_t i) {
      return rankings_[i].has_both() ? std::optional((rankings_[i].*own)()) : std::nullopt;
    });
  return found;
}

std::vector<std::vector<std::uint64_t>> Metrics::confusion() const {
  std::vector matrix(right_.size(), std::vector<std::uint64_t>(right_.size()));
  for (std::size_t i = 0; i < right_.size(); ++i) matrix[i][i] = right_[i];
  for (const auto& [cell, count] : confused_) matrix[cell.first][cell.second] = count;
  return matrix;
}

// Of many classes, the curves show those that are ranked worst.
Diagnostics Metrics::diagnostics() {
  Diagnostics found;
  if (rows_of_.size() <= max_printed_classes && !target_.is_multi_label())
    found.confusion = confusion();
  sort_scores();
  std::vector<std::pair<double, std::size_t>> areas;
  for (std::size_t i = 0; i < rankings_.size(); ++i) {
    if (rankings_[i].has_both()) areas.emplace_back(rankings_[i].auc(), i);
  }
  std::ranges::sort(areas);
  areas.resize(std::min(areas.size(), max_drawn_classes));
  for (const auto& [area, i] : areas)
    found.roc.push_back(
        {target_.classes[class_of_ranking(i)], rankings_[i].roc(areas.size() == 1 ? 60 : 30)});
  for (const BinSums& bin : bins_) {
    if (const auto observed = share_of(bin.observed, bin.rows))
      found.calibration.push_back(
          {bin.predicted / static_cast<double>(bin.rows), *observed, bin.rows});
  }
  return found;
}

Evaluation Metrics::evaluation() {
  Evaluation result{rows(), measures()};
  if (target_.is_regression()) return result;
  result.baseline = baseline();
  const std::size_t classes = rows_of_.size();
  if (is_binary()) result.positive = target_.classes[positive_];
  if (target_.decision) result.threshold = target_.decision->threshold;
  for (std::size_t i = 0; i < classes; ++i)
    result.classes.push_back({target_.classes[i], share_of(right_[i], given_[i]),
                              share_of(right_[i], rows_of_[i]), rows_of_[i], given_[i]});
  if (target_.is_multi_label()) {
    const auto total = [](const auto& counts) { return std::reduce(counts.begin(), counts.end()); };
    const std::uint64_t both = total(rows_of_) + total(given_);
    result.micro_f1 = share_of(2 * total(right_), both).value_or(0);
    result.hamming_loss = share_of(both - 2 * total(right_), rows() * classes);
    return result;
  }
  if (classes <= max_confusion_classes) result.confusion = confusion();
  return result;
}

// A metric that does not apply to the model or to these rows is null.
void Evaluation::fields(Archive& a) {
  using enum Metric;
  a("rows", rows);
  for (const Metric metric : classes.empty() ? std::vector{rmse, mae, r2}
                                             : std::vector{accuracy, balanced_accuracy, auc,
                                                           average_precision, log_loss, f1})
    a(name_of(metric), measures[metric]);
  a.optional(name_of(loss), measures[loss]);
  a.optional("micro_f1", micro_f1).optional("hamming_loss", hamming_loss);
  a.optional("positive", positive).optional("decision_threshold", threshold);
  if (!classes.empty()) a("baseline", baseline)("classes", classes)("confusion", confusion);
  a("unseen_labels", unseen_labels)("left_out", left_out);
}

Lines Evaluation::describe() const {
  using enum Metric;
  const Metric headline = classes.empty() ? rmse : accuracy;
  Lines lines;
  lines.say(name_of(headline),
            fmt::format("{} on {}{}", format_score(headline, measures[headline].value_or(0)),
                        counted(rows, "row"), baseline_text(baseline)));
  if (classes.empty()) {
    for (const Metric metric : {mae, r2, loss}) {
      if (const auto value = measures[metric])
        lines.say(name_of(metric), format_score(metric, *value));
    }
  } else {
    lines.say("metrics", measures.text());
    if (micro_f1 && hamming_loss)
      lines.say("labels",
                fmt::format("micro F1 {:.4f}, Hamming loss {:.4f}", *micro_f1, *hamming_loss));
    if (!positive.empty())
      lines.say(
          "positive",
          positive + (threshold ? fmt::format(", by a threshold of {:.4g}", *threshold) : ""));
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
