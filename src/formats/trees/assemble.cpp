#include "formats/trees/assemble.hpp"

#include <fmt/core.h>

#include <cfloat>
#include <set>

#include "core/require.hpp"
#include "core/text.hpp"

namespace tessera::importer {
namespace {

void deal_out(TreeEnsemble& ensemble, const std::vector<int>& outputs) {
  std::vector<std::vector<Tree>> of_class(ensemble.outputs());
  for (std::size_t tree = 0; tree < outputs.size(); ++tree)
    of_class.at(outputs[tree]).push_back(std::move(ensemble.trees.at(tree)));
  ensemble.trees.clear();
  const std::size_t rounds = std::ranges::max(of_class, {}, &std::vector<Tree>::size).size();
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::vector<Tree>& own : of_class)
      ensemble.trees.push_back(round < own.size() ? std::move(own[round]) : Tree(1));
  }
}

void check_split(const TreeEnsemble& ensemble, TreeNode& node) {
  const datasets::Column& column = ensemble.schema.features.at(node.feature);
  require(!std::isnan(node.threshold), "one of its thresholds is no number");
  if (node.listed.size() > INT16_MAX)
    throw unrepresentable("a split on more than 32,767 categories of " + quoted_text(column.name));
  require(node.listed.empty() || column.kind != datasets::Column::Kind::number,
          "it splits the numbers of " + quoted_text(column.name) + " as categories");
  std::ranges::sort(node.listed);
}

// An inner node gets the mean of its children's values, by their weights.
void fill_inner_nodes(const TreeEnsemble& ensemble, Tree& tree) {
  const bool has_classes = ensemble.is_forest() && !ensemble.target.is_regression();
  for (std::size_t at = tree.size(); at-- > 0;) {
    TreeNode& node = tree[at];
    if (node.is_leaf()) {
      if (node.weights.empty()) node.weights = {1};
      require(std::ssize(node.weights) == ensemble.values_each() && std::isfinite(node.weight()),
              "one of its leaves has no usable weights");
      if (ensemble.is_forest())
        require(node.weight() > 0 && std::ranges::min(node.weights) >= 0,
                "one of its leaves has no usable weights");
    } else {
      const TreeNode &left = tree[node.left], &right = tree[node.left + 1];
      node.weights = left.weights;
      std::ranges::transform(node.weights, right.weights, node.weights.begin(), std::plus());
      const double share = node.weight() > 0 ? left.weight() / node.weight() : 0.5;
      node.value = share * left.value + (1 - share) * right.value;
      node.rows = left.rows + right.rows;
    }
    if (has_classes)
      node.value =
          static_cast<double>(std::ranges::max_element(node.weights) - node.weights.begin());
    if (!ensemble.is_forest()) node.value = ensemble.rounded(node.value);
  }
}

}  // namespace

InputError unrepresentable(const std::string& what) {
  return InputError("it has " + what + ", which Tessera cannot represent exactly");
}

void require_task(TreeEnsemble::Loss loss, bool is_classifier) {
  if (is_classifier == TreeEnsemble::is_for_regression(loss))
    throw unrepresentable(is_classifier ? "classes, but an objective that gives no probabilities"
                                        : "an objective for classes, but predicts numbers");
}

Tree linked_tree(std::int64_t root, std::size_t count,
                 const std::function<LinkedNode(std::int64_t)>& node_of) {
  constexpr int max_depth = 1000;
  std::vector<std::int64_t> order{root};
  Tree tree;
  for (std::size_t at = 0; at < order.size(); ++at) {
    require(at < count, "its nodes do not form a tree");
    LinkedNode own = node_of(order[at]);
    if (!own.node.is_leaf()) {
      own.node.left = static_cast<int>(order.size());
      order.insert(order.end(), {own.left, own.right});
    }
    tree.push_back(std::move(own.node));
  }
  if (depth_of(tree) > max_depth) throw unrepresentable("a tree that is more than 1,000 deep");
  return tree;
}

// The double midway between two floats rounds to the even one.
double threshold_of_float(float limit) {
  const float next = std::nextafter(limit, HUGE_VALF);
  if (std::isinf(limit) || std::isinf(next)) return limit > FLT_MAX ? HUGE_VAL : limit * 2.0;
  const double middle = (double{limit} + next) / 2;
  return static_cast<float>(middle) == limit ? middle : std::nextafter(middle, -HUGE_VAL);
}

double threshold_below_float(float limit) {
  return threshold_of_float(std::nextafter(limit, -HUGE_VALF));
}

datasets::Schema columns_named(const std::vector<std::string>& names, std::size_t count) {
  require(count > 0 && count <= datasets::max_columns && (names.empty() || names.size() == count),
          "its columns do not match their number");
  datasets::Schema schema;
  schema.named = !names.empty();
  for (std::size_t i = 0; i < count; ++i)
    schema.features.push_back({schema.named ? names[i] : fmt::format("x{}", i + 1)});
  return schema;
}

void name_categories(datasets::Column& column, std::vector<std::string> categories) {
  require(std::set(categories.begin(), categories.end()).size() == categories.size(),
          "two categories of " + quoted_text(column.name) + " are spelt alike");
  const bool are_numbers = std::ranges::all_of(
      categories, [](const std::string& name) { return parse_real(name).has_value(); });
  column.kind = datasets::Column::Kind::text;
  column.match = are_numbers ? datasets::Column::Match::normalized : datasets::Column::Match::exact;
  column.categories = std::move(categories);
}

void set_classes(ImportedTrees& model, std::size_t count, std::vector<std::string> names) {
  using Kind = datasets::Column::Kind;
  require(count <= datasets::max_categories && (names.empty() || names.size() == count),
          "its classes do not match their number");
  std::vector<std::string> numbers(count);
  for (std::size_t k = 0; k < count; ++k) numbers[k] = std::to_string(k);
  model.names_classes = !names.empty() && names != numbers;
  const bool has_texts = !std::ranges::all_of(
      names, [](const std::string& name) { return parse_real(name).has_value(); });
  datasets::Column& label = model.ensemble.schema.label.emplace();
  label.kind = count == 0 ? Kind::number : has_texts ? Kind::text : Kind::code;
  if (has_texts) label.categories = names;
  model.ensemble.target.classes = names.empty() ? numbers : std::move(names);
}

// The grain leaves the largest sum 51 bits, so it moves a leaf by about as much as one addition of
// doubles would.
void complete(TreeEnsemble& ensemble, const std::vector<int>& outputs) {
  require(!ensemble.trees.empty(), "it has no trees");
  if (ensemble.loss == TreeEnsemble::Loss::softmax) deal_out(ensemble, outputs);
  ensemble.bases.resize(ensemble.outputs());
  ensemble.had_missing.assign(ensemble.schema.features.size(), true);
  double largest_sum = 0x1p-900;
  for (const double base : ensemble.bases) largest_sum += std::abs(base);
  for (Tree& tree : ensemble.trees) {
    double largest = ensemble.is_forest() && !ensemble.target.is_regression() ? 1 : 0;
    for (TreeNode& node : tree) {
      if (!node.is_leaf()) check_split(ensemble, node);
      require(!node.is_leaf() || std::isfinite(node.value), "one of its leaves is no number");
      if (node.is_leaf()) largest = std::max(largest, std::abs(node.value));
    }
    largest_sum += largest;
  }
  require(std::isfinite(largest_sum), "its leaves and its base score have no finite sum");
  ensemble.grain = std::ldexp(1, std::ilogb(largest_sum) - 50);
  for (double& base : ensemble.bases) base = ensemble.rounded(base);
  for (Tree& tree : ensemble.trees) fill_inner_nodes(ensemble, tree);
}

Document parse_loose_json(const std::string& text) {
  std::string strict;
  strict.reserve(text.size());
  constexpr int max_nesting = 100;  // The library copies values recursively.
  int nesting = 0;
  bool is_quoted = false;
  for (std::string_view rest = text; !rest.empty();) {
    std::size_t length = is_quoted && rest[0] == '\\' ? 2 : 1;
    is_quoted = is_quoted != (rest[0] == '"');
    if (!is_quoted && (rest[0] == ']' || rest[0] == '}')) --nesting;
    if (!is_quoted && (rest[0] == '[' || rest[0] == '{'))
      require(++nesting <= max_nesting, "it is nested too deeply to be a model");
    if (!is_quoted && rest.starts_with("NaN")) {
      strict += "null";
      length = 3;
    } else if (!is_quoted && rest.starts_with("Infinity")) {
      strict += "1.7976931348623157e308";
      length = 8;
    } else {
      strict += rest.substr(0, length);
    }
    rest.remove_prefix(std::min(length, rest.size()));
  }
  return Document::parse(strict);
}

void Spelling::fields(Archive& a) {
  if (a.reads_text()) return a.value(text);
  Document value;
  a.value(value);
  text = value.dump();
  if (const auto number = parse_real(text); number && text.find_first_of(".e") != std::string::npos)
    text = fmt::format("{}", *number + 0.0);
  if (text == "true" || text == "false") text = text == "true" ? "True" : "False";
}

std::vector<std::string> texts_of(const std::vector<Spelling>& spellings) {
  std::vector<std::string> texts(spellings.size());
  std::ranges::transform(spellings, texts.begin(), &Spelling::text);
  return texts;
}

}  // namespace tessera::importer
