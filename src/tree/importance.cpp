// What each column does in some trees: for their gain, and for one row's answer.
#include <fmt/core.h>

#include <algorithm>

#include "tree/model.hpp"

namespace tessera::tree {
namespace {

using datasets::Column;

// For each output: what it starts from at the roots, under -1, and what each column's splits add on
// the row's paths.
std::vector<std::map<int, double>> contributions(const Ensemble& ensemble,
                                                 const Question& question) {
  std::vector<std::map<int, double>> parts;
  parts.reserve(ensemble.bases.size());
  for (const double base : ensemble.bases) parts.push_back({{-1, base * ensemble.divisor()}});
  for (std::size_t tree = 0; tree < ensemble.trees.size(); ++tree) {
    std::vector<double> before(ensemble.values_each());
    for (int number = 0, column = -1;;) {
      const Node& node = ensemble.trees[tree][number];
      std::vector<double> values;
      ensemble.append_values(node, values);
      for (std::size_t k = 0; k < values.size(); ++k)
        parts[ensemble.first_output(tree) + k][column] += values[k] - before[k];
      if (node.is_leaf()) break;
      before = values;
      column = node.feature;
      number = node.child(ensemble.schema, question.batch->cell(question.row, column));
    }
  }
  return parts;
}

void tell_contributions(const Ensemble& ensemble, const Question& question, Report& report) {
  const auto parts = contributions(ensemble, question);
  const auto total = [](const std::map<int, double>& own) {
    double sum = 0;
    for (const auto& part : own) sum += part.second;
    return sum;
  };
  const int asked =
      question.class_number.value_or(std::ranges::max_element(parts, {}, total) - parts.begin());
  const bool is_logistic = ensemble.loss == kernel::Loss::logistic;
  const std::map<int, double>& own = parts[is_logistic ? 1 : asked];
  const double scale = (is_logistic && asked == 0 ? -1 : 1) / ensemble.divisor();
  const std::string of = ensemble.target.is_regression()
                             ? "the value"
                             : fmt::format("the {} of {}",
                                           ensemble.is_forest() ? "probability"
                                           : is_logistic        ? "log-odds"
                                                                : "score",
                                           ensemble.target.classes[asked]);
  report.values.update({{"explained", of},
                        {"start", scale * own.at(-1)},
                        {"total", scale * total(own)},
                        {"contributions", Json::array()}});
  report.say("total", fmt::format("{} is {:.6g}, from {:.6g} before any split", of,
                                  scale * total(own), scale * own.at(-1)));
  std::vector<std::pair<int, double>> ranked(std::next(own.begin()), own.end());
  std::ranges::stable_sort(ranked, {}, [](const auto& part) { return -std::abs(part.second); });
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    const Column& column = ensemble.schema.features[ranked[i].first];
    const std::string cell = column.spell(question.batch->cell(question.row, ranked[i].first));
    report.values["contributions"].push_back(
        {{"column", column.name}, {"cell", cell}, {"adds", scale * ranked[i].second}});
    if (question.most == 0 || i < 2 * question.most)
      report.say(i == 0 ? "columns" : "",
                 fmt::format("{:+10.4g}  {} = {}", scale * ranked[i].second, column.name, cell));
  }
}

}  // namespace

void tell_importance(const std::vector<const std::vector<Node>*>& trees,
                     const datasets::Schema& schema, std::size_t most, Report& report) {
  std::map<int, double> gains;
  double all = 0;
  for (const std::vector<Node>* nodes : trees) {
    for (const Node& node : *nodes) {
      if (node.gain > 0) gains[node.feature] += node.gain;
      all += node.gain;
    }
  }
  std::vector<std::pair<int, double>> ranked(gains.begin(), gains.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<int, double>::second);
  report.values["importance"] = Json::array();
  if (ranked.empty()) report.say("importance", "none, as no split gains anything");
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    const std::string& name = schema.features[ranked[i].first].name;
    report.values["importance"].push_back({{"column", name}, {"share", ranked[i].second / all}});
    if (most == 0 || i < 2 * most)
      report.say(i == 0 ? "importance" : "",
                 fmt::format("{:5.1f}%  {}", 100 * ranked[i].second / all, name));
  }
}

Report explain(const Ensemble& ensemble, const Question& question) {
  Report report;
  if (question.batch != nullptr) {
    tell_contributions(ensemble, question, report);
    return report;
  }
  if (question.class_number && ensemble.loss != kernel::Loss::softmax)
    throw InputError(
        "all classes share these trees, so --class needs a row; give a table and --row");
  std::vector<const std::vector<Node>*> trees;
  for (std::size_t tree = 0; tree < ensemble.trees.size(); ++tree) {
    if (question.class_number.value_or(ensemble.first_output(tree)) == ensemble.first_output(tree))
      trees.push_back(&ensemble.trees[tree]);
  }
  tell_importance(trees, ensemble.schema, question.most, report);
  return report;
}

}  // namespace tessera::tree
