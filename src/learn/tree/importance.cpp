// What each column does in some trees: for their gain, and for one row's prediction.
#include <fmt/core.h>

#include <algorithm>

#include "learn/tree/conditions.hpp"
#include "learn/tree/model.hpp"

namespace tessera::tree {
namespace {

using datasets::Column;

// For each output: what it starts from at the roots, under -1, and what each column's splits add on
// the row's paths.
std::vector<std::map<int, double>> contributions(const TrainedTrees& ensemble,
                                                 const Question& question) {
  std::vector<std::map<int, double>> parts;
  parts.reserve(ensemble.bases.size());
  for (const double base : ensemble.bases) parts.push_back({{-1, base * ensemble.divisor()}});
  for (std::size_t tree = 0; tree < ensemble.trees.size(); ++tree) {
    std::vector<double> before(ensemble.values_each());
    int column = -1;
    ensemble.walk(ensemble.trees[tree], *question.batch, question.row, [&](int number) {
      const TreeNode& node = ensemble.trees[tree][number];
      std::vector<double> values;
      ensemble.append_values(node, values);
      for (std::size_t k = 0; k < values.size(); ++k)
        parts[ensemble.first_output(tree) + k][column] += values[k] - before[k];
      before = values;
      column = node.feature;
    });
  }
  return parts;
}

struct Contributions {
  struct Part {
    void fields(Archive& a) { a("column", column)("cell", cell)("adds", adds); }
    std::string column, cell;
    double adds;
  };

  void fields(Archive& a) {
    a("explained", explained)("start", start)("total", total)("contributions", parts);
  }

  [[nodiscard]] Lines describe(std::size_t most) const {
    Lines lines;
    lines.say("total", fmt::format("{} is {}, from {} before any split", explained,
                                   value_text(total), value_text(start)));
    for (std::size_t i = 0; i < parts.size() && (most == 0 || i < 2 * most); ++i)
      lines.say(i == 0 ? "columns" : "",
                fmt::format("{:>10}  {} = {}",
                            (parts[i].adds < 0 ? "" : "+") + value_text(parts[i].adds, 4),
                            parts[i].column, parts[i].cell));
    return lines;
  }

  std::string explained;
  double start, total;
  std::vector<Part> parts = {};
};

Contributions ranked_contributions(const TrainedTrees& ensemble, const Question& question) {
  const auto parts = contributions(ensemble, question);
  const auto total = [](const std::map<int, double>& own) {
    double sum = 0;
    for (const auto& part : own) sum += part.second;
    return sum;
  };
  const int asked =
      question.class_number.value_or(std::ranges::max_element(parts, {}, total) - parts.begin());
  const bool is_logistic = ensemble.loss == Loss::logistic;
  const std::map<int, double>& own = parts[is_logistic ? 1 : asked];
  const double scale = (is_logistic && asked == 0 ? -1 : 1) / ensemble.divisor();
  const std::string of = ensemble.target.is_regression()
                             ? ensemble.has_log_link() ? "the logarithm of the value" : "the value"
                             : fmt::format("the {} of {}",
                                           ensemble.is_forest() ? "probability"
                                           : is_logistic        ? "log-odds"
                                                                : "score",
                                           ensemble.target.classes[asked]);
  Contributions result{of, scale * own.at(-1), scale * total(own)};
  std::vector<std::pair<int, double>> ranked(std::next(own.begin()), own.end());
  std::ranges::stable_sort(ranked, {}, [](const auto& part) { return -std::abs(part.second); });
  for (const auto& [number, adds] : ranked) {
    const Column& column = ensemble.schema.features[number];
    result.parts.push_back(
        {column.name, column.spell(question.batch->cell(question.row, number)), scale * adds});
  }
  return result;
}

}  // namespace

std::vector<Importance> importance_of(const TreeEnsemble& ensemble,
                                      std::optional<int> class_number) {
  std::map<int, double> gains;
  double all = 0;
  for (std::size_t tree = 0; tree < ensemble.trees.size(); ++tree) {
    if (class_number && ensemble.first_output(tree) != class_number) continue;
    for (const TreeNode& node : ensemble.trees[tree]) {
      if (node.gain > 0) gains[node.feature] += node.gain;
      all += node.gain;
    }
  }
  std::vector<std::pair<int, double>> ranked(gains.begin(), gains.end());
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<int, double>::second);
  std::vector<Importance> found;
  found.reserve(ranked.size());
  for (const auto& [column, gain] : ranked)
    found.push_back({ensemble.schema.features[column].name, gain / all});
  return found;
}

Lines describe_importance(const std::vector<Importance>& ranked, std::size_t most) {
  Lines lines;
  if (ranked.empty()) lines.say("importance", "none, as no split gains anything");
  for (std::size_t i = 0; i < ranked.size() && (most == 0 || i < 2 * most); ++i)
    lines.say(i == 0 ? "importance" : "",
              fmt::format("{:5.1f}%  {}", 100 * ranked[i].share, ranked[i].column));
  return lines;
}

Report explain_ensemble(const TrainedTrees& ensemble, const Question& question) {
  if (question.batch != nullptr) {
    const Contributions result = ranked_contributions(ensemble, question);
    return {Document::of(result), result.describe(question.most)};
  }
  if (question.class_number && ensemble.loss != Loss::softmax)
    throw InputError(
        "all classes share these trees, so --class needs a row; give a table and --row");
  const std::vector<Importance> ranked = importance_of(ensemble, question.class_number);
  return {Document::of(std::map{std::pair{std::string("importance"), ranked}}),
          describe_importance(ranked, question.most)};
}

}  // namespace tessera::tree
