// A Tsetlin machine as set inversion sees it: a plain clause is a box, with its votes inside, and a
// fuzzy one is a rectifier.
#include <bit>
#include <map>

#include "bounds/trees.hpp"
#include "core/require.hpp"
#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/model.hpp"

namespace tessera::tsetlin {
namespace {

// Calls `visit(bit, wanted)` for each of a clause's literals. A pixel's bit tests its own column.
template <class Visit>
void each_literal(const Machine& machine, std::span<const kernel::Word> actions,
                  const Visit& visit) {
  const std::size_t half = actions.size() / 2;
  const Image& image = machine.image;
  for (std::size_t word = 0; word < actions.size(); ++word) {
    for (kernel::Word rest = actions[word]; rest != 0; rest &= rest - 1) {
      const std::size_t feature = word % half * 64 + std::countr_zero(rest);
      if (!image.is_given()) {
        visit(machine.binarizer.bits()[feature], word < half);
        continue;
      }
      const std::size_t line = feature / image.width, y = line / image.planes.size();
      const Plane& plane = image.planes[line % image.planes.size()];
      const std::size_t pixel = y * image.width + feature % image.width;
      visit(Bit{static_cast<std::uint32_t>(pixel * image.channels + plane.channel),
                Bit::Test::is_above, plane.level},
            word < half);
    }
  }
}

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
  std::map<int, Demand> demands;
  bool is_possible = true;
  each_literal(machine, actions, [&](const Bit& bit, bool wanted) {
    const Variable& column = columns[places[bit.column]];
    if (column.is_fixed()) {
      is_possible = is_possible && passes(bit, column.cell_at(column.nearest_value())) == wanted;
      return;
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
  });
  return is_possible ? std::optional(demands) : std::nullopt;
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

// A cell that passes a bit's test goes right.
Tree stumps_of(const Machine& machine, std::span<const kernel::Word> actions) {
  Tree stumps;
  each_literal(machine, actions, [&](const Bit& bit, bool wanted) {
    TreeNode test = bit.test == Bit::Test::equals       ? TreeNode{.listed = {bit.value}}
                    : bit.test == Bit::Test::is_missing ? TreeNode{.threshold = HUGE_VAL}
                                                        : TreeNode{.threshold = bit.value};
    test.feature = static_cast<int>(bit.column);
    test.left = static_cast<int>(stumps.size()) + 1;
    test.missing_left = bit.test != Bit::Test::is_missing;
    stumps.insert(stumps.end(),
                  {test, {.value = wanted ? 1.0 : 0.0}, {.value = wanted ? 0.0 : 1.0}});
  });
  return stumps;
}

}  // namespace

std::shared_ptr<const Enclosure> enclose(const Machine& machine,
                                         std::span<const kernel::Clauses> classes,
                                         const Domain& columns, const std::vector<int>& places) {
  const auto is_below_zero = [](const Plane& plane) { return plane.level < 0; };
  require(
      std::ranges::none_of(machine.image.planes, is_below_zero) ||
          std::ranges::none_of(columns, &Variable::may_be_missing),
      "a missing pixel counts as 0, so give the pixels a range that has 0 and no missing value");
  const auto output = [&machine, classes, columns, places](int number) {
    const kernel::Shape shape = machine.shape();
    TreeSum votes;
    for (int clause = 0; clause < shape.clauses; ++clause) {
      const auto actions = actions_of(shape, classes[number], clause);
      const int weight = shape.sign(clause) * classes[number].weights[clause];
      if (weight == 0 || !takes_part(shape, actions)) continue;
      const int strength = shape.strength(kernel::size_of(actions), 0);
      if (strength > 1) {
        votes.add(stumps_of(machine, actions), {strength, weight});
        continue;
      }
      Tree tree = tree_of(machine, actions, weight, columns, places);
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
