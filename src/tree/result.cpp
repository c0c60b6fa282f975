#include "tree/result.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "model/metrics.hpp"
#include "model/scores.hpp"
#include "tree/model.hpp"

namespace tessera::tree {
namespace {

// From the leaves' sums, so by weight, and without reading the rows again.
double training_score(const Tree& tree, const Input& input) {
  const Scale& scale = input.scale();
  double all = 0;
  double explained = 0;
  for (const Node& node : tree.nodes) {
    if (!node.is_leaf()) continue;
    all += node.weight();
    const double offset = node.value - scale.centre;
    explained += tree.target.is_regression() ? node.weight() * offset * offset
                                             : node.weights[static_cast<std::size_t>(node.value)];
  }
  if (!tree.target.is_regression()) return explained / all;
  const double unit = scale.unit * scale.full_weight;
  return std::sqrt(std::max(input.squares() * scale.weight_unit * unit * unit - explained, 0.0) /
                   all);
}

// Each has about twice the leaves of the one before.
std::string some_pruning_steps(const Json& steps, const std::string& metric, std::uint64_t chosen) {
  std::vector<std::string> shown;
  std::uint64_t next = 1;
  for (const Json& step : steps) {
    const auto leaves = step.at("leaves").get<std::uint64_t>();
    if (leaves < next && leaves != chosen && &step != &steps.back()) continue;
    next = 2 * leaves;
    shown.push_back(fmt::format("{}: {}{}", leaves, format_score(metric, step.at(metric)),
                                leaves == chosen ? " (kept)" : ""));
  }
  return join(shown, ", ");
}

}  // namespace

Json score_on_others(Context& context, Scores& scores, const Input& input, const Settings& settings,
                     const datasets::Table* tests) {
  if (settings.holdout > 0)
    scores.measure(input.table(), input.partition(), {{datasets::Part::holdout, "holdout"}});
  if (tests != nullptr) scores.measure(*tests);
  context.notices(scores.notices);
  const datasets::Target& target = input.target();
  Json values{{Metrics::name(target), nullptr}};
  values.update(scores.values);
  add_left_out(input.table().schema(), input.left_out(), tests, values);
  values.update({{"skipped_lines", input.left_out().bad_lines},
                 {"weighted", input.scale().sums.weighted},
                 {"classes", target.classes_or_null()},
                 {"columns", input.table().schema().features.size()}});
  return values;
}

Json score(Context& context, const Tree& tree, const Input& input, const Settings& settings,
           const datasets::Table* tests) {
  const std::string metric = Metrics::name(tree.target);
  const auto model = make_model(tree, "");
  Scores scores(context.cluster(), *model);
  scores.values["rows"]["training"] = tree.nodes[0].rows;
  // A pipe's earlier rows are not in the leaves that later ones made.
  if (!input.has_several_batches())
    scores.set("training", training_score(tree, input), tree.nodes[0].rows, input.baseline(false));
  Json values{{"digest", tree.digest()}};
  values.update(score_on_others(context, scores, input, settings, tests));
  values.update({{"leaves", tree.leaves()}, {"depth", depth_of(tree.nodes)}});
  for (const PruningStep& step : tree.pruning)
    values["pruning"].push_back({{"leaves", step.leaves}, {metric, step.score}});
  return values;
}

void describe_data(const Json& result, Report& report) {
  const std::string metric = metric_of(result);
  describe_scores(result, metric, report);
  if (!result.contains("training_" + metric)) {
    report.say("rows", counted(result.at("rows").at("training"), "training row"));
  } else if (result.value("weighted", false)) {
    report.say("", "the training rows count by their weights");
  }
  if (result.at("skipped_lines") > 0 && !result.contains("left_out"))
    report.say("skipped", counted(result.at("skipped_lines"), "bad line"));
  report.say("data",
             fmt::format("{}; {}", counted(result.at("columns"), "column"), task_of(result)));
}

void describe_result(const Json& result, Report& report) {
  if (result.at("digest").is_null())
    return report.say("tree",
                      fmt::format("growing; {} so far", counted(result.at("nodes"), "node")));
  describe_data(result, report);
  report.say("tree", fmt::format("{}, {} deep", counted(result.at("leaves"), "leaf", "leaves"),
                                 result.at("depth").get<int>()));
  if (result.contains("pruning"))
    report.say("pruning",
               "by leaves, " + some_pruning_steps(result.at("pruning"), metric_of(result),
                                                  result.at("leaves")));
  report.say("digest", result.at("digest"));
}

}  // namespace tessera::tree
