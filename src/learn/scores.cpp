#include "learn/scores.hpp"

#include <fmt/core.h>
#include <utility>
#include "core/text.hpp"
#include "learn/metrics.hpp"

namespace tessera {

Set headline_set(const SetValues& values) {
  using enum Set;
  for (const Set set : {test, holdout, validation, out_of_bag}) {
    if (values[set]) return set;
  }
  return training;
}

std::string baseline_text(std::optional<double> baseline) {
  return baseline ? " (majority class " + format_score(Metric::accuracy, *baseline) + ")" : "";
}

void set_fields(Archive& a, const std::string& suffix, SetValues& values) {
  for (std::size_t set = 0; set < set_names.size(); ++set)
    a.optional(set_names.at(set) + ("_" + suffix), values.at(set));
}

void describe_unseen(const UnseenLabels& labels, Lines& lines) {
  std::vector<std::string> parts;
  for (const auto& [name, rows] : labels)
    parts.push_back(fmt::format("{}, in {}", quoted_text(name), counted(rows, "row")));
  if (!parts.empty()) lines.say("unseen", some_of(parts) + ", counted as errors");
}

void Scores::score_fields(Archive& a) {
  if (a.has("rmse")) metric = Metric::rmse;
  a.derived(name_of(metric), headline());
  set_fields(a, name_of(metric), values);
  if (headline_baseline()) a.derived("baseline", headline_baseline());
  set_fields(a, "baseline", baselines);
  set_fields(a, "loss", losses);
  a("unseen_labels", unseen_labels).optional("decision_threshold", threshold);
  for (std::size_t i = 0; i < metric_names.size(); ++i) {
    const std::optional<double> value = measures[headline_set(values)].at(i);
    if (value && static_cast<Metric>(i) != metric && static_cast<Metric>(i) != Metric::loss)
      a.derived(metric_names.at(i), value);
  }
  if (a.reads() ? !a.has("metrics") : std::ranges::none_of(measures, &Measures::operator bool))
    return;
  Archive all = a.at("metrics");
  for (std::size_t set = 0; set < set_names.size(); ++set) {
    if (a.reads() ? all.has(set_names.at(set)) : static_cast<bool>(measures.at(set)))
      all(set_names.at(set), measures.at(set));
  }
}

void Scores::fields(Archive& a) {
  score_fields(a);
  a.optional("diagnostics", diagnostics);
  Archive counts = a.at("rows");
  for (std::size_t set = 0; set < set_names.size(); ++set)
    counts.optional(set_names.at(set), rows.at(set));
}

void Scores::describe(Lines& lines) const {
  using enum Set;
  std::string label = name_of(metric);
  for (const Set set : {test, holdout, tuning, validation, out_of_bag, training}) {
    if (!values[set]) continue;
    lines.say(std::exchange(label, ""),
              fmt::format("{} on {}{}", format_score(metric, *values[set]),
                          counted(rows[set].value_or(0), replaced(name_of(set), "_", "-") + " row"),
                          baseline_text(baselines[set])));
  }
  if (const Set set = headline_set(values); measures[set])
    lines.say("metrics", fmt::format("{} on the {} rows", measures[set].text(), name_of(set)));
  if (threshold)
    lines.say("threshold", fmt::format("a score of {:.4g} or more predicts {}", threshold->value,
                                       threshold->positive));
  describe_unseen(unseen_labels, lines);
}

void Scores::take(Set set, Metrics& metrics) {
  if (!values[set]) this->set(set, metrics.score(), metrics.rows(), metrics.baseline());
  if (set == Set::training || set == Set::tuning) return;
  measures[set] = metrics.measures();
  if (metric == Metric::accuracy && set == headline_set(values))
    diagnostics = metrics.diagnostics();
}

void Scores::note_decision(const datasets::Target& target) {
  if (!target.decision) return;
  threshold = {target.classes[target.decision->positive], target.decision->threshold};
  values = baselines = {};
}

void Scores::set(Set set, double score, std::uint64_t row_count, double baseline) {
  values[set] = score;
  rows[set] = row_count;
  if (metric == Metric::accuracy) baselines[set] = baseline;
}

void Omissions::fields(Archive& a) {
  a.optional("left_out", left_out).optional("test_left_out", test_left_out);
  if (left_out) a("identifiers", identifiers);
}

void Omissions::describe(Lines& lines) const {
  std::vector<std::string> parts;
  parts.reserve(identifiers.size());
  for (const std::string& name : identifiers)
    parts.push_back("the identifier " + quoted_text(name));
  for (const auto& [given, unit] : {std::pair{left_out, "row"}, {test_left_out, "test row"}}) {
    const datasets::LeftOut own = given.value_or(datasets::LeftOut{});
    for (const auto& [rows, how] : {std::pair{own.unlabelled, " without a label"},
                                    {own.bad_lines, " on a bad line"},
                                    {own.commented_out, " behind a #"}}) {
      if (rows > 0) parts.push_back(counted(rows, unit) + how);
    }
  }
  if (!parts.empty()) lines.say("left out", join(parts, ", "));
}

void TrainResult::fields(Archive& a) {
  a("digest", digest);
  scores.fields(a);
  omissions.fields(a);
  a("classes", classes);
}

void TrainResult::describe_scores(Lines& lines) const {
  scores.describe(lines);
  omissions.describe(lines);
}

std::string TrainResult::task() const {
  return classes ? counted(classes->size(), "class", "classes") : "regression";
}

}  // namespace tessera
