// A tree as sentences about the user's columns.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "learn/tree/conditions.hpp"
#include "learn/tree/model.hpp"

namespace tessera::tree {
namespace {

// A leaf with the conditions that lead to it, or a node on a row's path with its own condition.
struct Rule {
  void fields(Archive& a) {
    probability ? a("prediction", predicted_class) : a("prediction", value);
    a.optional("probability", probability)("rows", rows);
    condition.empty() ? a("conditions", conditions) : a("condition", condition);
  }

  std::uint64_t rows;
  double value;
  std::string predicted_class = {};
  std::optional<double> probability = {};
  std::vector<std::string> conditions = {};
  std::string condition = {};
};

struct Explanation {
  void fields(Archive& a) {
    path.empty() ? a("importance", importance)("rules", rules)
                 : a("path", path)("conditions", conditions);
  }

  std::vector<Importance> importance;
  std::vector<Rule> rules, path;
  std::vector<std::string> conditions;
};

class Explainer {
 public:
  explicit Explainer(const TrainedTrees& tree)
      : tree_(tree), parents_(tree.nodes().size(), -1), categories_(tree.codes) {
    for (std::size_t i = 0; i < tree.nodes().size(); ++i) {
      const TreeNode& node = tree.nodes()[i];
      if (node.is_leaf()) continue;
      parents_[node.left] = parents_[node.left + 1] = static_cast<int>(i);
      const auto [own, is_new] = categories_.try_emplace(
          node.feature, tree.schema.features[node.feature].categories.size());
      if (is_new) std::iota(own->second.begin(), own->second.end(), 0.0);
    }
  }

  // Makes the conditions on a row's path true of that row too, which training may not have seen.
  void allow_for(const datasets::Batch& batch, std::size_t row) {
    for (auto& [feature, known] : categories_) {
      const double cell = batch.cell(row, feature);
      if (!std::isnan(cell) && !std::ranges::binary_search(known, cell)) known.clear();
    }
    tree_.walk(tree_.nodes(), batch, row, [&](int number) {
      const TreeNode& node = tree_.nodes()[number];
      if (node.is_leaf() || thresholds_.empty()) return;
      const double cell = batch.cell(row, node.feature);
      if ((cell <= thresholds_[number]) != (cell <= node.threshold))
        thresholds_[number] = node.threshold;
    });
  }

  [[nodiscard]] int parent(int number) const { return parents_[number]; }

  // The conditions between the ancestor `from` and a node, one for each column, in the order met.
  [[nodiscard]] std::vector<std::string> conditions(int number, int from = 0) const {
    std::vector<int> path;
    for (int at = number; at != from; at = parents_[at]) path.insert(path.begin(), at);
    std::vector<int> order;
    std::map<int, ColumnCondition> by_column;
    for (const int at : path) {
      const TreeNode& node = tree_.nodes()[parents_[at]];
      const auto [own, is_new] = by_column.try_emplace(
          node.feature, tree_.schema.features[node.feature], categories_.at(node.feature));
      if (is_new) order.push_back(node.feature);
      own->second.add(node, thresholds_.empty() ? node.threshold : thresholds_[parents_[at]],
                      at == node.left);
    }
    std::vector<std::string> found;
    found.reserve(order.size());
    for (const int feature : order)
      found.push_back(by_column.at(feature).text(tree_.had_missing[feature]));
    return found;
  }

  [[nodiscard]] std::string prediction_text(const TreeNode& node) const {
    if (tree_.target.is_regression()) return value_text(node.value);
    return fmt::format("{} ({:.1f}%)", tree_.target.classes[static_cast<std::size_t>(node.value)],
                       100 * probability(node));
  }

  [[nodiscard]] Rule rule_of(const TreeNode& node) const {
    if (tree_.target.is_regression()) return {node.rows, node.value};
    return {node.rows, node.value, tree_.target.classes[static_cast<std::size_t>(node.value)],
            probability(node)};
  }

  // The leaves with the most rows, class by class.
  void list_rules(const Question& question, Explanation& result, Lines& lines) const {
    std::map<int, std::vector<int>> leaves;
    for (std::size_t i = 0; i < tree_.nodes().size(); ++i) {
      const int group = tree_.target.is_regression() ? 0 : static_cast<int>(tree_.nodes()[i].value);
      if (tree_.nodes()[i].is_leaf() && question.class_number.value_or(group) == group)
        leaves[group].push_back(static_cast<int>(i));
    }
    for (auto& [group, numbers] : leaves) {
      std::ranges::stable_sort(numbers, std::greater(),
                               [&](int number) { return tree_.nodes()[number].rows; });
      const std::size_t shown =
          question.most == 0 ? numbers.size() : std::min(question.most, numbers.size());
      lines.say(tree_.target.is_regression() ? "rules" : "class",
                (tree_.target.is_regression() ? "" : tree_.target.classes[group] + ": ") +
                    counted(numbers.size(), "rule") +
                    (shown < numbers.size() ? "; see --top" : ""));
      for (const int number : std::span(numbers).first(shown)) {
        const TreeNode& leaf = tree_.nodes()[number];
        const std::vector<std::string> found = conditions(number);
        result.rules.emplace_back(rule_of(leaf)).conditions = found;
        lines.item(counted(leaf.rows, "row"),
                   fmt::format("{} {}", prediction_text(leaf),
                               found.empty() ? "always" : "if " + join(found, " and ")));
      }
    }
  }

  void list_path(const Question& question, Explanation& result, Lines& lines) const {
    const int leaf = tree_.walk(tree_.nodes(), *question.batch, question.row, [&](int number) {
      const TreeNode& node = tree_.nodes()[number];
      const std::string condition =
          number == 0 ? "all rows" : conditions(number, parents_[number])[0];
      result.path.emplace_back(rule_of(node)).condition = condition;
      lines.say(
          number == 0 ? "path" : "",
          fmt::format("{}: {}, {}", condition, counted(node.rows, "row"), prediction_text(node)));
    });
    result.conditions = conditions(leaf);
    if (leaf > 0) lines.say("rule", join(conditions(leaf), " and "));
  }

 private:
  static double probability(const TreeNode& node) {
    return node.weights[static_cast<std::size_t>(node.value)] / node.weight();
  }

  const TrainedTrees& tree_;
  std::vector<int> parents_;
  std::map<int, std::vector<double>> categories_;  // of each column in use, if all are known
  std::vector<double> thresholds_ = tree_.short_thresholds;
};

}  // namespace

Report explain_tree(const TrainedTrees& tree, const Question& question) {
  Explainer explainer(tree);
  Explanation result;
  Lines lines;
  if (question.batch != nullptr) {
    explainer.allow_for(*question.batch, question.row);
    explainer.list_path(question, result, lines);
  } else {
    result.importance = importance_of(tree, std::nullopt);
    lines = describe_importance(result.importance, question.most);
    explainer.list_rules(question, result, lines);
  }
  return {Document::of(result), lines};
}

// Nodes lie level by level, so those that are shown come first.
Diagram diagram_of(const TrainedTrees& tree, int depth) {
  const Explainer explainer(tree);
  Diagram diagram;
  std::vector<int> depths;
  for (int number = 0; number < static_cast<int>(tree.nodes().size()); ++number) {
    const int parent = explainer.parent(number);
    depths.push_back(parent < 0 ? 0 : depths[parent] + 1);
    if (depths.back() > depth) break;
    const TreeNode& node = tree.nodes()[number];
    diagram.boxes.push_back(
        {parent,
         {parent < 0 ? "all rows" : explainer.conditions(number, parent)[0],
          explainer.prediction_text(node),
          counted(node.rows, "row") +
              (depths.back() == depth && !node.is_leaf() ? ", split further" : "")},
         node.is_leaf()
             ? std::optional(tree.target.is_regression() ? 0 : static_cast<int>(node.value))
             : std::nullopt});
  }
  return diagram;
}

}  // namespace tessera::tree
