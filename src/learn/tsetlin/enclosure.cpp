// A Tsetlin machine as set inversion sees it: each clause is a box, with its votes inside.
#include <bit>
#include <map>

#include "bounds/trees.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/model.hpp"

namespace tessera::tsetlin {
namespace {

// Empty if the fixed columns make the clause false.
Tree tree_of(const Machine& machine, std::span<const kernel::Word> actions, double votes,
             const Domain& columns) {
  const int half = machine.shape().half;
  std::map<int, Enclosed> sides;  // above the first end, and at most the second
  for (int word = 0; word < 2 * half; ++word) {
    for (kernel::Word rest = actions[word]; rest != 0; rest &= rest - 1) {
      const Bit& bit = machine.binarizer.bits()[word % half * 64 + std::countr_zero(rest)];
      const Variable& column = columns[bit.column];
      const bool wanted = word < half;
      if (column.is_fixed() || bit.test > Bit::Test::is_above) {
        if (passes(bit, column.nearest_value()) != wanted) return {};
        continue;
      }
      Enclosed& side =
          sides.try_emplace(static_cast<int>(bit.column), kernels::entire<double>()).first->second;
      side = wanted ? Enclosed{std::max(side.lo, bit.value), side.hi}
                    : Enclosed{side.lo, std::min(side.hi, bit.value)};
    }
  }
  // Each test has a leaf of 0 for the side that fails it, and the next test on the other side.
  Tree tree(1);
  std::size_t holds = 0;
  for (const auto& [column, side] : sides) {
    if (side.lo >= side.hi) return {};
    for (const bool above : {true, false}) {
      const double threshold = above ? side.lo : side.hi;
      if (!std::isfinite(threshold)) continue;
      tree[holds] = {column, static_cast<int>(tree.size()), threshold};
      holds = tree.size() + (above ? 1 : 0);
      tree.resize(tree.size() + 2);
    }
  }
  tree[holds].value = votes;
  return tree;
}

}  // namespace

std::shared_ptr<const Enclosure> enclose(const Machine& machine,
                                         std::span<const kernel::Clauses> classes,
                                         const Domain& columns) {
  const auto output = [&machine, classes, columns](int number) {
    const kernel::Shape shape = machine.shape();
    TreeSum votes;
    for (int clause = 0; clause < shape.clauses; ++clause) {
      const auto actions = actions_of(shape, classes[number], clause);
      if (!takes_part(shape, actions)) continue;
      Tree tree =
          tree_of(machine, actions, shape.sign(clause) * classes[number].weights[clause], columns);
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
      TreeFunction{machine.schema, columns, machine.classes(), machine.classes(), output});
}

}  // namespace tessera::tsetlin
