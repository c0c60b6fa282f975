// A tree as sentences about the user's columns.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "learn/tree/model.hpp"

namespace tessera::tree {
namespace {

using datasets::Column;

// What the splits on a path ask of one column.
class ColumnCondition {
 public:
  void add(const TreeNode& node, const Column& column, bool left) {
    allows_missing_ = allows_missing_ && node.missing_left == left;
    if (column.kind == Column::Kind::number) {
      (left ? at_most_ : above_) =
          left ? std::min(at_most_, node.threshold) : std::max(above_, node.threshold);
    } else if (node.listed_left != left) {
      unequal_.insert(node.listed.begin(), node.listed.end());
    } else {
      // What is not listed is ruled out.
      for (const double value : among_) {
        if (!std::ranges::binary_search(node.listed, value)) unequal_.insert(value);
      }
      if (!std::exchange(is_among_, true)) among_ = node.listed;
    }
  }

  [[nodiscard]] std::string text(const Column& column, bool had_missing) const {
    const std::string& name = column.name;
    std::vector<std::string> values;
    for (const double value : is_among_ ? among_ : std::vector(unequal_.begin(), unequal_.end())) {
      if (!is_among_ || !unequal_.contains(value)) values.push_back(column.spell(value));
    }
    if (above_ == none || (is_among_ && values.empty())) return name + " is missing";
    if (above_ == -none && at_most_ == none && values.empty()) return name + " is not missing";
    const std::string limit =
        values.size() == 1 ? fmt::format("{} {} {}", name, is_among_ ? "=" : "!=", values[0])
        : !values.empty()
            ? fmt::format("{} {} {{{}}}", name, is_among_ ? "in" : "not in", join(values, ", "))
        : above_ == -none ? fmt::format("{} <= {}", name, column.spell(at_most_))
        : at_most_ == none
            ? fmt::format("{} > {}", name, column.spell(above_))
            : fmt::format("{} < {} <= {}", column.spell(above_), name, column.spell(at_most_));
    return had_missing && allows_missing_ ? "(" + limit + " or missing)" : limit;
  }

 private:
  static constexpr double none = std::numeric_limits<double>::infinity();

  double above_ = -none, at_most_ = none;
  std::vector<double> among_;
  std::set<double> unequal_;
  bool is_among_ = false;
  bool allows_missing_ = true;
};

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
  explicit Explainer(const TrainedTrees& tree) : tree_(tree), parents_(tree.nodes().size(), -1) {
    for (std::size_t i = 0; i < tree.nodes().size(); ++i) {
      if (!tree.nodes()[i].is_leaf())
        parents_[tree.nodes()[i].left] = parents_[tree.nodes()[i].left + 1] = static_cast<int>(i);
    }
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
      if (!by_column.contains(node.feature)) order.push_back(node.feature);
      by_column[node.feature].add(node, tree_.schema.features[node.feature], at == node.left);
    }
    std::vector<std::string> found;
    found.reserve(order.size());
    for (const int feature : order)
      found.push_back(
          by_column[feature].text(tree_.schema.features[feature], tree_.had_missing[feature]));
    return found;
  }

  [[nodiscard]] std::string prediction_text(const TreeNode& node) const {
    if (tree_.target.is_regression()) return fmt::format("{:.6g}", node.value);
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
};

}  // namespace

Report explain_tree(const TrainedTrees& tree, const Question& question) {
  const Explainer explainer(tree);
  Explanation result;
  Lines lines;
  if (question.batch != nullptr) {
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
