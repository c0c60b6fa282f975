// Trees as tables of nodes, with one loop that walks them. The sums are those of `predict`, since
// all that leaves add is exact.
#include <fmt/core.h>

#include <map>

#include "core/text.hpp"
#include "formats/c/source.hpp"
#include "formats/c/write.hpp"

namespace tessera {
namespace {

constexpr std::string_view walk = R"(
/* Returns the values of the leaf that a row reaches. A node's left child is 0 in a leaf, and its
   right child follows the left. The flag 1 sends a missing cell left, 2 marks a list of categories,
   which starts with its length, and 4 sends the listed ones left. */
static const double *@leaf(uint_fast32_t tree, const double *row) {
  const uint_fast32_t root = @roots[tree];
  uint_fast32_t node = root;
  while (@left[node] != 0) {
    const double cell = row[@column[node]], *number = &@numbers[@first_number[node]];
    const unsigned flags = @flags[node];
    int goes_left = cell <= *number;
    if (cell != cell) {
      goes_left = (flags & 1u) != 0;
    } else if ((flags & 2u) != 0) {
      uint_fast32_t at = (uint_fast32_t)*number;
      while (at > 0 && number[at] != cell) --at;
      goes_left = (at > 0) == ((flags & 4u) != 0);
    }
    node = root + @left[node] + (goes_left ? 0u : 1u);
  }
  return &@numbers[@first_number[node]];
}
)";

constexpr std::string_view sum = R"(
static void @add_trees(const double *row, double *outputs) {
  uint_fast32_t tree, k;
  for (k = 0; k < @outputs; ++k) outputs[k] = 0;
  for (tree = 0; tree != @trees; ++tree) {
    const double *values = @leaf(tree, row);
    for (k = 0; k < @values_each; ++k) outputs[@first_output[tree] + k] += values[k];
  }
  for (k = 0; k < @outputs; ++k) outputs[k] = @bases[k] + outputs[k] / @divisor;
}
)";

constexpr std::string_view softmax = R"(  {
    const double most = scores[best];
    double total = 0;
    for (k = 0; k < @classes; ++k) total += scores[k] = @exp(scores[k] - most);
    for (k = 0; k < @classes; ++k) scores[k] /= total;
  }
)";

class Nodes {
 public:
  explicit Nodes(const TreeEnsemble& trees) : trees_(trees) {
    for (const Tree& tree : trees.trees) {
      roots_.push_back(std::ssize(left_));
      for (const TreeNode& node : tree) add(node);
    }
  }

  void write(CSource& file) const {
    file.add_table("roots", roots_);
    file.add_table("left", left_);
    file.add_table("column", column_);
    file.add_table("flags", flags_);
    file.add_table("first_number", first_number_);
    file.add_table("numbers", numbers_);
    file.add(walk);
  }

 private:
  void add(const TreeNode& node) {
    const bool is_list = !node.is_leaf() && trees_.schema.features[node.feature].kind !=
                                                datasets::Column::Kind::number;
    left_.push_back(node.is_leaf() ? 0 : node.left);
    column_.push_back(std::max(node.feature, 0));
    flags_.push_back((node.missing_left ? 1 : 0) + (is_list ? 2 : 0) + (node.listed_left ? 4 : 0));
    std::vector<double> own = node.is_leaf() ? values_of(node)
                              : is_list      ? node.listed
                                             : std::vector{node.threshold};
    if (is_list) own.insert(own.begin(), static_cast<double>(own.size()));
    const auto [place, is_new] = places_.try_emplace(own, std::ssize(numbers_));
    if (is_new) numbers_.insert(numbers_.end(), own.begin(), own.end());
    first_number_.push_back(place->second);
  }

  // A single tree's leaf has its prediction, and then each class's probability.
  [[nodiscard]] std::vector<double> values_of(const TreeNode& leaf) const {
    std::vector<double> values;
    if (!trees_.is_single_tree) {
      trees_.append_values(leaf, values);
      return values;
    }
    values.push_back(leaf.value);
    for (std::size_t k = 0; k < trees_.target.classes.size(); ++k)
      values.push_back(leaf.weights[k] / leaf.weight());
    return values;
  }

  const TreeEnsemble& trees_;
  std::vector<std::int64_t> roots_, left_, column_, flags_, first_number_;
  std::vector<double> numbers_;
  std::map<std::vector<double>, std::int64_t> places_;  // Equal runs of numbers are stored once.
};

void add_single_tree(const TreeEnsemble& tree, CSource& file) {
  file.add(tree.target.is_regression()
               ? "\nstatic double @value(const double *row) { return *@leaf(0, row); }\n"
               : R"(
static int @classify(const double *row, double *scores) {
  const double *values = @leaf(0, row);
  int k;
  for (k = 0; k < @classes; ++k) scores[k] = values[k + 1];
  return (int)values[0];
}
)");
}

void add_ensemble(const TreeEnsemble& trees, CSource& file) {
  std::vector<std::int64_t> first_outputs(trees.trees.size());
  for (std::size_t tree = 0; tree < first_outputs.size(); ++tree)
    first_outputs[tree] = trees.first_output(tree);
  file.add_table("first_output", first_outputs);
  file.add_table("bases", trees.bases);
  file.add("\n");
  file.add_constant("trees", std::ssize(trees.trees));
  file.add_constant("outputs", trees.outputs());
  file.add_constant("values_each", trees.values_each());
  file.add_constant("divisor", static_cast<std::int64_t>(trees.divisor()));
  file.add(sum);
  if (trees.has_softmax() || trees.has_log_link()) file.add_exponential();
  if (trees.target.is_regression())
    return file.add(fmt::format(R"(
static double @value(const double *row) {{
  double output;
  @add_trees(row, &output);
  return {};
}}
)",
                                trees.has_log_link() ? "@exp(output)" : "output"));
  file.add(fmt::format(R"(
static int @classify(const double *row, double *scores) {{
  int k, best = 0;
  @add_trees(row, scores);
  for (k = 1; k < @classes; ++k) best = scores[k] > scores[best] ? k : best;
{}  return best;
}}
)",
                       trees.has_softmax() ? softmax : ""));
}

}  // namespace

std::string to_c(const TreeEnsemble& trees, const std::string& prefix) {
  CSource file(prefix, trees.schema, trees.target,
               trees.is_single_tree ? "a decision tree"
                                    : "an ensemble of " + counted(trees.trees.size(), "tree"),
               ScoreKind::probability);
  Nodes(trees).write(file);
  trees.is_single_tree ? add_single_tree(trees, file) : add_ensemble(trees, file);
  return file.finish();
}

}  // namespace tessera
