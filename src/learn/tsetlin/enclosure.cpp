// A Tsetlin machine as set inversion sees it: each clause is a box, with its votes inside.
#include <bit>
#include <map>

#include "bounds/trees.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/model.hpp"

namespace tessera::tsetlin {
namespace {

// What a clause asks of one column that varies.
struct Demand {
  // Whether a number or a category can meet it.
  [[nodiscard]] bool has_values() const { return takes_values && side.lo < side.hi; }

  Enclosed side = kernels::entire<double>();  // above the first end, and at most the second
  std::optional<double> category;
  std::vector<double> excluded;
  bool takes_values = true, takes_missing = true;
};

// Nothing if the fixed columns make the clause false.
std::optional<std::map<int, Demand>> demands_of(const Machine& machine,
                                                std::span<const kernel::Word> actions,
                                                const Domain& columns,
                                                const std::vector<int>& places) {
  const int half = machine.shape().half;
  std::map<int, Demand> demands;
  for (int word = 0; word < 2 * half; ++word) {
    for (kernel::Word rest = actions[word]; rest != 0; rest &= rest - 1) {
      const Bit& bit = machine.binarizer.bits()[word % half * 64 + std::countr_zero(rest)];
      const Variable& column = columns[places[bit.column]];
      const bool wanted = word < half;
      if (column.is_fixed()) {
        if (passes(bit, column.cell_at(column.nearest_value())) != wanted) return std::nullopt;
        continue;
      }
      Demand& own = demands[static_cast<int>(bit.column)];
      own.takes_missing = own.takes_missing && passes(bit, NAN) == wanted;
      if (bit.test <= Bit::Test::is_above) {
        own.side = wanted ? Enclosed{std::max(own.side.lo, bit.value), own.side.hi}
                          : Enclosed{own.side.lo, std::min(own.side.hi, bit.value)};
      } else if (bit.test == Bit::Test::equals && !wanted) {
        own.excluded.push_back(bit.value);
      } else if (wanted) {
        own.takes_values = own.takes_values && bit.test == Bit::Test::equals && !own.category;
        own.category = bit.value;
      }
    }
  }
  return demands;
}

// Each test has a leaf of 0 for the side that fails it, and the next test on the other side. The
// tree is empty if the clause never holds.
Tree tree_of(const Machine& machine, std::span<const kernel::Word> actions, double votes,
             const Domain& columns, const std::vector<int>& places) {
  auto demands = demands_of(machine, actions, columns, places);
  if (!demands) return {};
  Tree tree(1);
  std::size_t holds = 0;
  for (auto& [column, own] : *demands) {
    const bool may_be_missing = columns[places[column]].may_be_missing;
    const auto add = [&, column = column, takes_missing = own.takes_missing](TreeNode test,
                                                                             bool holds_left) {
      test.feature = column;
      test.left = static_cast<int>(tree.size());
      test.missing_left = takes_missing == holds_left;
      tree[holds] = std::move(test);
      holds = tree.size() + (holds_left ? 0 : 1);
      tree.resize(tree.size() + 2);
    };
    std::ranges::sort(own.excluded);
    const bool has_values = own.has_values() && !(own.category && std::ranges::binary_search(
                                                                      own.excluded, *own.category));
    if (!has_values && !(may_be_missing && own.takes_missing)) return {};
    const std::size_t before = holds;
    if (has_values && std::isfinite(own.side.lo)) add({.threshold = own.side.lo}, false);
    if (has_values && std::isfinite(own.side.hi)) add({.threshold = own.side.hi}, true);
    if (has_values && own.category) add({.listed = {*own.category}, .listed_left = true}, true);
    if (has_values && !own.category && !own.excluded.empty()) add({.listed = own.excluded}, true);
    // This test sends all numbers and categories left.
    if (holds == before && may_be_missing) add({.threshold = HUGE_VAL}, has_values);
  }
  tree[holds].value = votes;
  return tree;
}

}  // namespace

std::shared_ptr<const Enclosure> enclose(const Machine& machine,
                                         std::span<const kernel::Clauses> classes,
                                         const Domain& columns, const std::vector<int>& places) {
  const auto output = [&machine, classes, columns, places](int number) {
    const kernel::Shape shape = machine.shape();
    TreeSum votes;
    for (int clause = 0; clause < shape.clauses; ++clause) {
      const auto actions = actions_of(shape, classes[number], clause);
      if (!takes_part(shape, actions)) continue;
      Tree tree = tree_of(machine, actions, shape.sign(clause) * classes[number].weights[clause],
                          columns, places);
      if (!tree.empty()) votes.add(std::move(tree));
    }
    if (const datasets::Target& target = machine.target; target.is_regression()) {
      votes.scale = (kernels::point(target.most) - kernels::point(target.least)) /
                    kernels::point<double>(machine.settings.threshold);
      votes.offset = target.least;
      votes.most = target.most;
    }
    return votes;
  };
  return enclose(
      TreeFunction{machine.schema, columns, places, machine.classes(), machine.classes(), output});
}

}  // namespace tessera::tsetlin
