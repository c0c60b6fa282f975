#include "prove/trees/prune.hpp"

#include <tuple>
#include <utility>

namespace tessera::prove::trees {
namespace {

class Pruner {
 public:
  explicit Pruner(const Domain& variables)
      : variables_(variables), values_(variables.begin(), variables.end()) {}

  void add(const Term& term, PrunedSum& to) {
    if (term.minus && std::ranges::none_of(*term.tree, [&](const TreeNode& node) {
          return !node.is_leaf() && term.view->places[node.feature] == term.view->replaced;
        }))
      return;
    if (term.rectifier.strength > 0) {
      add_rectifier(term, *term.view, term.factor, to);
      if (term.minus) add_rectifier(term, *term.minus, -term.factor, to);
      return;
    }
    term_ = &term;
    max_nodes_ = (1 << 16) + 32 * term.tree->size();
    grow(0, nullptr);
    if (tree_.size() <= max_nodes_) return to.trees.push_back(std::exchange(tree_, {}));
    tree_.clear();
    add({term.tree, term.value, term.view, term.factor}, to);
    add({term.tree, term.value, term.minus, -term.factor}, to);
  }

 private:
  void add_rectifier(const Term& term, const ColumnView& view, Enclosed factor,
                     PrunedSum& to) const {
    PrunedRectifier made{
        {}, term.rectifier.strength, factor * kernels::point<double>(term.rectifier.weight)};
    for (std::size_t root = 0; root < term.tree->size(); root += 3) {
      const TreeNode& node = (*term.tree)[root];
      const Test test = test_of(node, view);
      const bool fails_left = (*term.tree)[node.left].value > 0;
      if (!reaches(test, !fails_left)) {
        --made.strength;
      } else if (reaches(test, fails_left)) {
        made.literals.push_back({test, fails_left});
      }
    }
    if (made.strength > 0) to.rectifiers.push_back(std::move(made));
  }

  // It has no variable if the column is fixed, and `missing_left` then says where the cell goes.
  [[nodiscard]] Test test_of(const TreeNode& node, const ColumnView& view) const {
    const int place = view.places[node.feature];
    const int own = place == view.replaced ? view.twin : place;
    if (own != place && !view.steps.empty()) {
      const auto cells = std::ranges::upper_bound(view.steps, node.threshold) - view.steps.begin();
      const bool is_beyond = node.threshold >= values_[place].hi;
      return {own, is_beyond ? HUGE_VAL : static_cast<double>(cells - 1 - view.shift)};
    }
    const Variable& column = (view.columns != nullptr ? *view.columns : variables_)[place];
    const auto is_left = [&](double cell) { return node.child(*view.schema, cell) == node.left; };
    if (column.is_fixed()) return {-1, 0, is_left(column.cell_at(column.nearest_value()))};
    Test test{own, 0, node.missing_left && column.may_be_missing};
    for (const double code : column.codes) test.categories.push_back(is_left(code));
    if (!column.is_categorical())
      test.threshold = column.is_integer ? std::floor(node.threshold) : node.threshold + 0.0;
    return test;
  }

  [[nodiscard]] bool reaches(const Test& test, bool is_left) const {
    if (test.variable < 0) return test.missing_left == is_left;
    const Values& own = values_[test.variable];
    if (own.has_missing && test.missing_left == is_left) return true;
    for (std::size_t i = 0; i < test.categories.size(); ++i) {
      if (own.categories[i] && test.categories[i] == is_left) return true;
    }
    return test.categories.empty() && own.lo <= own.hi &&
           (is_left ? own.lo <= test.threshold : own.hi > test.threshold);
  }

  void keep(const Test& test, bool is_left) {
    Values& own = values_[test.variable];
    own.has_missing = own.has_missing && test.missing_left == is_left;
    for (std::size_t i = 0; i < test.categories.size(); ++i)
      own.categories[i] = own.categories[i] && test.categories[i] == is_left;
    if (!test.categories.empty()) return;
    if (is_left) {
      own.hi = std::min(own.hi, test.threshold);
    } else {
      own.lo = std::max(own.lo, variables_[test.variable].is_integer
                                    ? test.threshold + 1
                                    : std::nextafter(test.threshold, HUGE_VAL));
    }
  }

  // With `first`, this is the tree that is subtracted from that leaf.
  void grow(int at, const TreeNode* first) {
    if (tree_.size() > max_nodes_) return;
    const TreeNode& node = (*term_->tree)[at];
    if (node.is_leaf() && term_->minus && first == nullptr) return grow(0, &node);
    if (node.is_leaf()) {
      const Enclosed value = kernels::point(term_->value(node));
      tree_.push_back(
          {{},
           0,
           term_->factor *
               (first == nullptr ? value : kernels::point(term_->value(*first)) - value)});
      return;
    }
    const Test test = test_of(node, first == nullptr ? *term_->view : *term_->minus);
    if (const bool has_left = reaches(test, true); !has_left || !reaches(test, false))
      return grow(node.left + (has_left ? 0 : 1), first);
    const std::size_t own = tree_.size();
    tree_.push_back({test});
    Values& values = values_[test.variable];
    const auto before = std::tuple(values.lo, values.hi, values.has_missing);
    const std::optional categories =
        test.categories.empty() ? std::nullopt : std::optional(values.categories);
    for (const bool is_left : {true, false}) {
      tree_[own].right = tree_.size();
      keep(test, is_left);
      grow(node.left + (is_left ? 0 : 1), first);
      std::tie(values.lo, values.hi, values.has_missing) = before;
      if (categories) values.categories = *categories;
    }
    if (tree_.size() != own + 3 || tree_.size() > max_nodes_) return;
    const Enclosed left = tree_[own + 1].value, right = tree_[own + 2].value;
    if (left.lo != right.lo || left.hi != right.hi) return;
    tree_.resize(own + 1);
    tree_[own] = {{}, 0, left};
  }

  const Domain& variables_;
  std::vector<Values> values_;  // that the path so far leaves
  const Term* term_ = nullptr;
  PrunedTree tree_;
  std::size_t max_nodes_ = 0;
};

}  // namespace

Values::Values(const Variable& variable)
    : lo(variable.least_value()),
      hi(variable.greatest_value()),
      has_missing(variable.may_be_missing),
      categories(variable.codes.size(), true) {}

PrunedSum pruned(const Sum& sum, const Domain& variables) {
  PrunedSum all;
  Pruner pruner(variables);
  for (const Term& term : sum.terms) pruner.add(term, all);
  return all;
}

}  // namespace tessera::prove::trees
