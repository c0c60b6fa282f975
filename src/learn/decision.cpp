#include "learn/decision.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/require.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

constexpr std::array rule_words{"f1", "balanced-accuracy", "accuracy", "precision", "recall"};

// A greater merit is better. The first part of it says how nearly a demand is met.
std::pair<double, double> merit_of(const ThresholdRule& rule, const Ranking& rows,
                                   const Ranking::Point& point) {
  using enum ThresholdRule::Kind;
  const double hits = point.true_positives, alarms = point.false_positives;
  const double own_precision = hits / (hits + alarms), own_recall = hits / rows.positives();
  switch (rule.kind) {
    case f1: return {0, 2 * hits / (hits + alarms + rows.positives())};
    case balanced_accuracy: return {0, hits * rows.negatives() - alarms * rows.positives()};
    case precision: return {std::min(own_precision, rule.value), own_recall};
    case recall: return {std::min(own_recall, rule.value), own_precision};
    default: return {0, hits - alarms};
  }
}

}  // namespace

ThresholdRule ThresholdRule::parse(const std::string& typed) {
  if (const auto number = parse_real(typed); number && std::isfinite(*number))
    return {Kind::fixed, *number};
  const std::vector<std::string> parts = split(typed, '=');
  const auto kind = static_cast<Kind>(std::ranges::find(rule_words, parts[0]) - rule_words.begin());
  const double level = parts.size() == 2 ? parse_real(parts[1]).value_or(0) : 0;
  const bool takes_level = kind == Kind::precision || kind == Kind::recall;
  require(
      kind != Kind::fixed && (takes_level ? level > 0 && level <= 1 : parts.size() == 1),
      "--decision-threshold must be a number, f1, balanced-accuracy, accuracy, or a demand such "
      "as precision=0.8 or recall=0.9, not " +
          quoted_text(typed));
  return {kind, level};
}

std::string ThresholdRule::text() const {
  if (kind == Kind::fixed) return fmt::format("{}", value);
  const std::string word = rule_words.at(static_cast<std::size_t>(kind));
  return value > 0 ? fmt::format("{}={}", word, value) : word;
}

double ThresholdRule::choose(const Ranking& rows, std::vector<std::string>& notices) const {
  if (!needs_rows()) return value;
  std::pair best{-HUGE_VAL, -HUGE_VAL};
  double score = 0, next_score = 0;  // They are equal until a lower score has come.
  rows.visit([&](const Ranking::Point& point, const Ranking::Point& /*before*/) {
    if (next_score == score) next_score = point.score;
    if (const auto merit = merit_of(*this, rows, point); merit > best) {
      best = merit;
      score = next_score = point.score;
    }
  });
  if (best.first < value)
    notices.push_back(fmt::format(
        "no threshold reaches {} on the validation rows; the one that is stored has the "
        "highest precision, {:.3g}",
        text(), best.first));
  const double halfway = score / 2 + next_score / 2;
  return halfway > next_score ? halfway : score;
}

}  // namespace tessera
