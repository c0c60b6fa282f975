#include "prove/trees/compile.hpp"

#include "core/require.hpp"
#include "ir/distribution.hpp"

namespace tessera::prove::trees {
namespace {

namespace cells = kernels::cells;

// Sums stay below 2^57 of their unit, and limits below 2^60.
constexpr int sum_bits = 56;
constexpr double farthest_limit = 0x1p60;

// The trees of a sum, with the constant ones added up.
struct Forest : PrunedSum {
  Forest(const Sum& sum, const Domain& variables) : PrunedSum(pruned(sum, variables)) {
    double largest_sum = 0x1p-900;
    // The additive bounds on a rectifier reach this far.
    for (const PrunedRectifier& one : rectifiers)
      largest_sum += abs(one.weight).hi * (one.strength + static_cast<double>(one.literals.size()));
    for (const PrunedTree& tree : trees) {
      double largest = 0;
      for (const PrunedNode& node : tree) largest = std::max(largest, abs(node.value).hi);
      largest_sum += largest;
    }
    require(std::isfinite(largest_sum), "the trees' values have no finite sum");
    scale = std::ldexp(1, sum_bits - std::ilogb(largest_sum));
    for (const PrunedTree& tree : trees) {
      double worst = 0;
      for (const PrunedNode& node : tree) worst = std::max(worst, rounding_of(node.value));
      error += static_cast<std::int64_t>(std::ceil(worst));
      if (tree.size() == 1) constant += units(tree[0].value);
    }
    for (const PrunedRectifier& one : rectifiers)
      error += static_cast<std::int64_t>(std::ceil(rounding_of(one.weight))) * one.strength;
    if (trees.size() > 1 || !rectifiers.empty())
      std::erase_if(trees, [](const PrunedTree& tree) { return tree.size() == 1; });
    else
      is_one_tree = trees.size() == 1;
  }

  [[nodiscard]] std::int64_t units(Enclosed value) const { return std::llrint(value.lo * scale); }
  [[nodiscard]] double rounding_of(Enclosed value) const {
    const auto near = static_cast<double>(units(value));
    return std::max(value.hi * scale - near, near - value.lo * scale);
  }

  // The least integer that reaches a level.
  [[nodiscard]] std::int64_t limit(double level, bool is_strict) const {
    const double scaled = std::clamp(level * scale, -farthest_limit, farthest_limit);
    return is_strict ? static_cast<std::int64_t>(std::floor(scaled)) + 1
                     : static_cast<std::int64_t>(std::ceil(scaled));
  }

  double scale = 1;                      // a power of two
  std::int64_t constant = 0, error = 0;  // Leaves on a model's grain have no error.
  bool is_one_tree = false;
  std::array<std::optional<std::array<int, 2>>, 2> roots;  // of itself and of its negative
};

// A single tree's leaf is compared as it is. These stand for one within rounding and one that
// holds, and are as large as any other sum, as the sums of a clause compete for the splits.
constexpr std::int64_t unsure_leaf = std::int64_t{1} << sum_bits, true_leaf = 2 * unsure_leaf;
std::int64_t truth_of(Enclosed value, const Literal& literal) {
  const Enclosed own = literal.is_negated ? -value : value;
  const auto reaches = [&](double x, double level) {
    return literal.is_strict ? x > level : x >= level;
  };
  return reaches(own.lo, literal.level.hi)   ? true_leaf
         : reaches(own.hi, literal.level.lo) ? unsure_leaf
                                             : 0;
}

}  // namespace

Compiled::Compiled(const Question& question) {
  std::map<const Sum*, Forest> forests;
  for (const Clause& clause : question.clauses) {
    for (const Literal& literal : clause) {
      const auto [forest, is_new] =
          forests.try_emplace(literal.sum.get(), *literal.sum, question.variables);
      if (!is_new) continue;
      for (const PrunedTree& tree : forest->second.trees) {
        for (const PrunedNode& node : tree) {
          if (!node.is_leaf()) take_test(node.test, question.variables);
        }
      }
      for (const PrunedRectifier& rectifier : forest->second.rectifiers) {
        for (const auto& one : rectifier.literals) take_test(one.test, question.variables);
      }
    }
  }
  for (const bool takes_sets : {false, true}) {
    for (auto& [variable, axis] : axes_) {
      if (axis.tests.empty() != takes_sets) add_side(axis, question.variables[variable]);
    }
  }
  const auto roots = [&] { return static_cast<int>(tables.roots.size()); };
  for (const Clause& clause : question.clauses) {
    const auto first = static_cast<int>(tables.literals.size());
    tables.clauses.push_back({first, first + static_cast<int>(clause.size())});
    for (const Literal& literal : clause) {
      Forest& forest = forests.at(literal.sum.get());
      if (forest.is_one_tree) {
        add_tree(forest.trees[0], [&](Enclosed value) { return truth_of(value, literal); });
        tables.literals.push_back({roots() - 1, roots(), unsure_leaf, true_leaf});
        continue;
      }
      const std::int64_t sign = literal.is_negated ? -1 : 1;
      std::optional<std::array<int, 2>>& own = forest.roots.at(literal.is_negated ? 1 : 0);
      if (!own) {
        own = {roots(), roots() + static_cast<int>(forest.trees.size() + forest.rectifiers.size())};
        for (const PrunedTree& tree : forest.trees)
          add_tree(tree, [&](Enclosed value) { return sign * forest.units(value); });
        for (const PrunedRectifier& rectifier : forest.rectifiers)
          add_rectifier(rectifier, sign * forest.units(rectifier.weight));
      }
      const std::int64_t constant = sign * forest.constant;
      tables.literals.push_back(
          {(*own)[0], (*own)[1],
           forest.limit(literal.level.lo, literal.is_strict) - constant - forest.error,
           forest.limit(literal.level.hi, literal.is_strict) - constant + forest.error});
    }
  }
}

void Compiled::take_test(const Test& test, const Domain& variables) {
  auto found = axes_.find(test.variable);
  if (found == axes_.end())
    found = axes_
                .emplace(test.variable, Axis{Values(variables[test.variable]),
                                             variables[test.variable].is_integer})
                .first;
  Axis& axis = found->second;
  if (axis.values.has_missing || !test.categories.empty()) axis.tests.emplace(test, 0);
  if (test.categories.empty() && axis.values.lo <= test.threshold &&
      test.threshold < axis.values.hi)
    axis.thresholds.push_back(test.threshold);
}

// A missing value is the last cell, and has no width.
void Compiled::add_side(Axis& axis, const Variable& variable) {
  std::vector<double>& thresholds = axis.thresholds;
  for (std::size_t i = 1; i < axis.values.categories.size(); ++i)
    thresholds.push_back(static_cast<double>(i - 1));
  std::ranges::sort(thresholds);
  thresholds.erase(std::unique(thresholds.begin(), thresholds.end()), thresholds.end());
  const int numbers = static_cast<int>(thresholds.size()) + 1;
  const cells::Side* last = tables.sides.empty() ? nullptr : &tables.sides.back();
  const auto first_test = static_cast<int>(tables.tests.size());
  const cells::Side side{numbers + (axis.values.has_missing ? 1 : 0),
                         tables.width() - cells::Head::size,
                         static_cast<int>(tables.edges.size()),
                         last == nullptr ? 0 : last->mark + last->cells / 64 + 1,
                         first_test,
                         first_test + static_cast<int>(axis.tests.size()),
                         !axis.tests.empty()};
  axis.side = static_cast<int>(tables.sides.size());
  tables.sides.push_back(side);
  const double half = axis.is_integer ? 0.5 : 0;
  tables.edges.push_back(axis.values.lo - half);
  for (const double threshold : thresholds) tables.edges.push_back(threshold + half);
  tables.edges.resize(side.first + side.cells + 1, axis.values.hi + half);
  for (int cell = 0; variable.distribution && cell <= side.cells; ++cell) {
    double& edge = tables.edges[side.first + cell];
    const Enclosed below = cell == 0 ? Enclosed{0, 0}
                           : cell >= numbers
                               ? Enclosed{1, 1}
                               : share_between(variable, variable.lower, kernels::point(edge));
    edge = cell == 0 ? 0 : std::max(midpoint(below), tables.edges[side.first + cell - 1]);
    slack = kernels::add_up(slack, radius_about(below, edge));
  }
  for (auto& [test, number] : axis.tests) {
    number = static_cast<int>(tables.tests.size());
    const std::size_t start = tables.masks.size();
    tables.tests.push_back(static_cast<int>(start));
    tables.masks.resize(start + side.words());
    for (int cell = 0; cell < side.cells; ++cell) {
      const bool is_left =
          cell == numbers ? test.missing_left
          : !test.categories.empty()
              ? test.categories[cell]
              : (cell + 1 < numbers ? thresholds[cell] : axis.values.hi) <= test.threshold;
      if (is_left) tables.masks[start + cell / 64] |= kernels::bit_of(cell);
    }
  }
}

cells::Node Compiled::node_of(const Test& test) const {
  const Axis& axis = axes_.at(test.variable);
  return {axis.side, 0,
          axis.tests.empty()
              ? std::ranges::upper_bound(axis.thresholds, test.threshold) - axis.thresholds.begin()
              : axis.tests.at(test)};
}

void Compiled::add_rectifier(const PrunedRectifier& rectifier, std::int64_t weight) {
  std::vector<cells::Node>& nodes = tables.nodes;
  require(nodes.size() + rectifier.literals.size() < 1 << 30,
          "the question has more than 2^30 nodes; narrow the domain");
  tables.roots.push_back(static_cast<int>(nodes.size()));
  nodes.push_back({cells::rectifier_side, static_cast<int>(rectifier.literals.size()), weight});
  nodes.push_back({-1, 0, rectifier.strength});
  for (const auto& [test, fails_left] : rectifier.literals)
    nodes.emplace_back(node_of(test)).children = fails_left ? 0 : 1;
}

void Compiled::add_tree(const PrunedTree& tree,
                        const std::function<std::int64_t(Enclosed)>& value) {
  std::vector<cells::Node>& nodes = tables.nodes;
  require(nodes.size() + tree.size() < 1 << 30,
          "the question has more than 2^30 nodes; narrow the domain");
  tables.roots.push_back(static_cast<int>(nodes.size()));
  struct Part {
    std::size_t first, end, place;
  };
  nodes.emplace_back();
  for (std::vector<Part> pending{{0, tree.size(), nodes.size() - 1}}; !pending.empty();) {
    const auto [first, end, place] = pending.back();
    pending.pop_back();
    const PrunedNode& node = tree[first];
    if (node.is_leaf()) {
      nodes[place] = {-1, 0, value(node.value)};
      continue;
    }
    const std::size_t left = nodes.size();
    nodes[place] = node_of(node.test);
    nodes[place].children =
        static_cast<int>(2 * left + (end - node.right < node.right - first ? 1 : 0));
    nodes.resize(left + 2);
    pending.insert(pending.end(), {{node.right, end, left + 1}, {first + 1, node.right, left}});
  }
}

// Of a set, it takes the first run of cells.
std::vector<Pick> Compiled::picks_in(std::span<const std::uint64_t> box) const {
  std::vector<Pick> picks;
  for (const auto& [variable, axis] : axes_) {
    const cells::Side& side = tables.sides[axis.side];
    const std::uint64_t* words = &box[cells::Head::size + side.word];
    const int numbers = static_cast<int>(axis.thresholds.size()) + 1;
    int lo = side.is_set ? 0 : cells::lo_of(*words), hi = cells::hi_of(*words);
    if (side.is_set) {
      while (!kernels::has_bit(words, lo)) ++lo;
      for (hi = lo; hi < numbers && kernels::has_bit(words, hi);) ++hi;
    }
    if (lo == numbers) {
      picks.push_back({variable, NAN, NAN});
    } else if (lo > 0 || hi < numbers) {
      picks.push_back({variable,
                       lo == 0           ? axis.values.lo
                       : axis.is_integer ? axis.thresholds[lo - 1] + 1
                                         : std::nextafter(axis.thresholds[lo - 1], HUGE_VAL),
                       hi == numbers ? axis.values.hi : axis.thresholds[hi - 1]});
    }
  }
  return picks;
}

}  // namespace tessera::prove::trees
