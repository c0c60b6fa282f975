#include "bounds/trees.hpp"

#include <algorithm>
#include <set>

#include "kernels/enclosure/steps.hpp"

namespace tessera {
namespace {

using kernels::StepEntry;

// Passes over the splits on fixed columns.
const TreeNode& reached(const TreeFunction& function, const Tree& tree, int number) {
  const TreeNode* node = &tree[number];
  while (!node->is_leaf()) {
    const Variable& column = function.columns[function.places[node->feature]];
    if (!column.is_fixed()) break;
    node = &tree[node->child(function.schema, column.cell_at(column.nearest_value()))];
  }
  return *node;
}

// Lays out the part of a tree that the domain reaches. A subtree of one value becomes a leaf.
class Layout {
 public:
  Layout(const TreeFunction& function, const Domain& inputs)
      : function_(function), inputs_(inputs), sides_(inputs.size()) {
    for (std::size_t i = 0; i < inputs.size(); ++i)
      sides_[i] = inputs[i].is_fixed() ? -1 : variables++;
  }

  int variables = 0;
  std::vector<StepEntry> entries;
  std::vector<int> members;

  void add(const TreeSum::Term& term, double sign) {
    const Rectifier& rectifier = term.rectifier;
    if (rectifier.strength == 0) return add(term, 0, sign, {});
    const std::size_t own = entries.size();
    entries.push_back({.strength = rectifier.strength, .value = sign * rectifier.weight});
    for (const int root : term.roots()) add(term, root, 1, {});
    entries[own].skip = static_cast<int>(entries.size());
  }

 private:
  void add(const TreeSum::Term& term, int number, double sign, StepEntry entry) {
    const TreeNode& node = reached(function_, *term.tree, number);
    if (const auto child = node.is_leaf() ? std::nullopt : only_child(node))
      return add(term, *child, sign, entry);
    const std::size_t own = entries.size();
    entry.leaf = node.feature < 0;
    entry.value = sign * (entry.leaf ? term.value(node) : 0);
    entries.push_back(entry);
    if (!entry.leaf) {
      StepEntry child = test_of(node);
      add(term, node.left, sign, child);
      child.above = true;
      add(term, node.left + 1, sign, child);
      if (entries.size() == own + 3 && entries[own + 1].value == entries[own + 2].value) {
        entries[own].leaf = true;
        entries[own].value = entries.back().value;
        entries.resize(own + 1);
      }
    }
    entries[own].skip = static_cast<int>(entries.size());
  }

  [[nodiscard]] double threshold_of(const TreeNode& node) const {
    return function_.columns[function_.places[node.feature]].is_integer
               ? std::floor(node.threshold) + 0.5
               : node.threshold;
  }

  // The child that the whole domain reaches, if there is one.
  [[nodiscard]] std::optional<int> only_child(const TreeNode& node) const {
    const int place = function_.places[node.feature];
    const Variable &input = inputs_[place], &column = function_.columns[place];
    if (input.is_fixed())
      return node.child(function_.schema,
                        input.is_missing ? NAN : column.cell_at(input.nearest_value()));
    if (column.is_categorical()) return std::nullopt;
    const double threshold = threshold_of(node);
    if (input.upper.hi <= threshold) return node.left;
    if (column.is_integer ? input.lower.lo >= threshold : input.lower.lo > threshold)
      return node.left + 1;
    return std::nullopt;
  }

  StepEntry test_of(const TreeNode& node) {
    const int place = function_.places[node.feature];
    const Variable &input = inputs_[place], &column = function_.columns[place];
    if (input.is_correlated)
      return {.side = sides_[place],
              .is_framed = true,
              .threshold = (kernels::point(node.threshold) - input.middle()) / input.radius()};
    const int shift = kernels::cell_bits - input.grid_bits();
    if (!column.is_categorical()) {
      const std::uint64_t face =
          std::lower_bound(input.faces.begin() + 1, input.faces.end(), threshold_of(node)) -
          input.faces.begin();
      return {.side = sides_[place], .face = face << shift};
    }
    const auto first = static_cast<int>(members.size());
    members.push_back(0);
    for (const double face : std::span(input.faces).subspan(1))
      members.push_back(members.back() +
                        (node.child(function_.schema, column.cell_at(face)) == node.left ? 1 : 0));
    return {.side = sides_[place], .members = first, .shift = static_cast<std::uint8_t>(shift)};
  }

  const TreeFunction& function_;
  const Domain& inputs_;
  std::vector<int> sides_;
};

class StepEnclosure final : public EnclosureOf<StepEnclosure> {
 public:
  explicit StepEnclosure(TreeFunction function) : function_(std::move(function)) {}

  [[nodiscard]] int inputs() const override { return static_cast<int>(function_.columns.size()); }
  [[nodiscard]] int outputs() const override { return function_.outputs; }
  [[nodiscard]] Activation link() const override { return function_.link; }
  [[nodiscard]] const TreeFunction* tree_function() const override { return &function_; }
  [[nodiscard]] bool marks_classes() const override { return function_.marks_classes; }
  [[nodiscard]] bool is_stepwise() const override { return true; }
  [[nodiscard]] bool suits_single(const Request& /*request*/) const override { return false; }

  [[nodiscard]] std::vector<std::vector<double>> thresholds() const override {
    std::vector<std::set<double>> found(inputs());
    for (int number = 0; number < function_.unlike; ++number) {
      const TreeSum sum = function_.output(number);
      for (const TreeSum::Term& term : sum.terms) {
        for (std::vector<int> pending = term.roots(); !pending.empty();) {
          const TreeNode& node = reached(function_, *term.tree, pending.back());
          pending.pop_back();
          if (node.is_leaf()) continue;
          found[function_.places[node.feature]].insert(node.threshold);
          pending.insert(pending.end(), {node.left, node.left + 1});
        }
      }
    }
    std::vector<std::vector<double>> all(inputs());
    for (int i = 0; i < inputs(); ++i) all[i].assign(found[i].begin(), found[i].end());
    return all;
  }

  template <class T>
  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<T>> make(const kernels::Device& device,
                                                                  const Request& request) const {
    Layout layout(function_, request.domain);
    std::vector<kernels::StepSum> sums;
    for (const Output& output : request.outputs) {
      const auto first = static_cast<int>(layout.entries.size());
      const TreeSum own = function_.output(output.number);
      for (const TreeSum::Term& term : own.terms) layout.add(term, 1);
      // Only classes' scores are subtracted, and those are plain sums.
      const TreeSum other = output.minus < 0 ? TreeSum{} : function_.output(output.minus);
      for (const TreeSum::Term& term : other.terms) layout.add(term, -1);
      const auto end = static_cast<int>(layout.entries.size());
      sums.push_back(output.minus < 0
                         ? kernels::StepSum{first, end, own.scale, own.offset, own.most}
                         : kernels::StepSum{first, end, own.scale});
      sums.back().divisor = own.divisor;
    }
    return kernels::make_steps_kernel<T>(device, layout.entries, layout.members, sums,
                                         layout.variables);
  }

 private:
  TreeFunction function_;
};

// A classifier's outputs are each class's probability, and then 1 for the predicted class.
TreeFunction single_tree(const TreeEnsemble& ensemble, const Domain& columns,
                         const std::vector<int>& places) {
  const auto classes = static_cast<int>(ensemble.target.classes.size());
  const auto output = [&ensemble, classes](int number) {
    TreeSum sum;
    sum.terms.push_back({ensemble.trees.data(), [classes, number](const TreeNode& leaf) {
                           return classes == 0       ? leaf.value
                                  : number < classes ? leaf.weights[number] / leaf.weight()
                                  : leaf.value == number - classes ? 1
                                                                   : 0;
                         }});
    return sum;
  };
  return {ensemble.schema, columns, places, std::max(2 * classes, 1), 1, output, classes > 0};
}

}  // namespace

std::vector<int> TreeSum::Term::roots() const {
  std::vector<int> all(rectifier.strength > 0 ? tree->size() / 3 : 1);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<int>(3 * i);
  return all;
}

std::shared_ptr<const Enclosure> enclose(TreeFunction function) {
  return std::make_shared<StepEnclosure>(std::move(function));
}

std::shared_ptr<const Enclosure> enclose(const TreeEnsemble& ensemble, const Domain& columns,
                                         const std::vector<int>& places) {
  if (ensemble.is_single_tree) return enclose(single_tree(ensemble, columns, places));
  const auto output = [&ensemble](int number) {
    TreeSum sum;
    sum.divisor = ensemble.divisor();
    // Classes' outputs are subtracted, which an offset would not survive.
    if (ensemble.target.is_regression()) {
      sum.offset = ensemble.bases[0];
    } else {
      sum.add({{.value = ensemble.bases[number]}});
    }
    for (std::size_t tree = 0; tree < ensemble.trees.size(); ++tree) {
      const int k = number - ensemble.first_output(tree);
      if (k >= 0 && k < ensemble.values_each())
        sum.terms.push_back({&ensemble.trees[tree], [&ensemble, k](const TreeNode& leaf) {
                               return ensemble.value_of(leaf, k);
                             }});
    }
    return sum;
  };
  return enclose(TreeFunction{ensemble.schema, columns, places, ensemble.outputs(),
                              ensemble.is_forest() ? 1 : ensemble.outputs(), output, false,
                              ensemble.has_softmax()    ? Activation::softmax
                              : ensemble.has_log_link() ? Activation::exp
                                                        : Activation::identity});
}

}  // namespace tessera
