#include "prove/optimum/problem.hpp"

#include <fmt/core.h>

#include <numeric>

#include "core/require.hpp"
#include "formats/distribution.hpp"
#include "ir/graph_builder.hpp"
#include "prove/verify/query.hpp"

namespace tessera::prove::optimum {
namespace {

using kernels::Op;
using Id = Formula::Id;

// A block's values are its objective and then the subjects of its constraints.
struct Piece {
  std::vector<Id> outputs{-1};
  std::vector<Inequality> inequalities{{}};
  std::vector<int> inputs = {};
};

Side side_of(const Variable& variable) {
  require(variable.lower.lo <= variable.upper.hi && variable.lower.lo < HUGE_VAL &&
              variable.upper.hi > -HUGE_VAL,
          "the domain of " + variable.name + " is reversed; put its lower end first");
  if (variable.is_integer) {
    const Enclosed range{variable.least_value(), variable.greatest_value()};
    return {range, range, true};
  }
  constexpr double largest = kernels::Format<double>::largest;
  require(variable.lower.hi <= variable.upper.lo,
          "the domain of " + variable.name + " is too narrow for double precision; widen it");
  return {{variable.lower.lo, variable.upper.hi},
          {std::max(variable.lower.hi, -largest), std::min(variable.upper.lo, largest)}};
}

std::vector<Constraint> conjunction_of(Condition condition) {
  condition.simplify();
  if (condition.constraint) return {*condition.constraint};
  std::vector<Constraint> all;
  for (const Condition& member : condition.members) {
    if (condition.spare > 0 || !member.constraint)
      throw InputError(
          "optimize takes constraints that must all hold, and no choice such as 'or' or '!='; "
          "optimise "
          "each alternative by itself, or choose categories with --allow");
    all.push_back(*member.constraint);
  }
  return all;
}

// Returns whether it is an equality.
bool add_constraint(Constraint constraint, double tolerance, Piece& piece) {
  const Enclosed lower = constraint.lower.value, upper = constraint.upper.value;
  const bool is_equality = lower.lo == upper.lo && lower.hi == upper.hi &&
                           std::isfinite(lower.lo) && !constraint.lower.strict &&
                           !constraint.upper.strict;
  const auto output = static_cast<int>(piece.outputs.size());
  for (const double sign : {1.0, -1.0}) {
    Enclosed limit = sign > 0 ? upper : -lower;
    if (is_equality) limit = limit + as_written(tolerance);
    const bool is_strict = (sign > 0 ? constraint.upper : constraint.lower).strict;
    // Even without a limit, the value must be defined.
    if (limit.lo < HUGE_VAL || (sign < 0 && piece.inequalities.back().output != output))
      piece.inequalities.push_back(
          {output, sign,
           is_strict && std::isfinite(limit.lo) ? kernels::next_down(limit.lo) : limit.lo,
           limit.hi});
  }
  piece.outputs.push_back(constraint.subject);
  return is_equality;
}

// The objective as a sum of other nodes times constants. The node `whole` is not taken apart.
std::map<Id, Enclosed> terms_of(const Formula& formula, Id objective, Id whole = -1) {
  std::map<Id, Enclosed> pending{{objective, {1, 1}}}, terms;
  const auto add = [&](Id id, Enclosed factor) {
    const auto [place, is_new] = pending.try_emplace(id, factor);
    if (!is_new) place->second = place->second + factor;
  };
  while (!pending.empty()) {
    const auto [id, factor] = *pending.rbegin();
    pending.erase(id);
    const Formula::Node& node = formula.nodes()[id];
    const auto fixed_a = node.op == Op::multiply ? formula.nodes()[node.a].fixed : std::nullopt;
    const auto fixed_b = node.op == Op::multiply ? formula.nodes()[node.b].fixed : std::nullopt;
    const bool parts = !node.fixed && id != whole;
    if (parts && (node.op == Op::add || node.op == Op::subtract || node.op == Op::negate)) {
      add(node.a, node.op == Op::negate ? -factor : factor);
      if (node.op != Op::negate) add(node.b, node.op == Op::add ? factor : -factor);
    } else if (parts && (fixed_a || fixed_b)) {
      add(fixed_a ? node.b : node.a, factor * (fixed_a ? *fixed_a : *fixed_b));
    } else {
      terms[id] = factor;
    }
  }
  return terms;
}

// Interval arithmetic finds no bound for an entropy's x ln x near 0. That is never below -sqrt x,
// so the greater of the two is the same function, and has one.
void bound_entropies(Formula& formula, std::map<Id, Enclosed>& terms) {
  for (const auto& [id, factor] : std::exchange(terms, {})) {
    std::pair term{id, factor};
    const Formula::Node node = formula.nodes()[id];
    for (const auto& [weight, other] : {std::pair{node.a, node.b}, {node.b, node.a}}) {
      if (node.fixed || node.op != Op::multiply) continue;
      const auto logs = terms_of(formula, other);
      const auto [log, scale] = *logs.begin();
      if (logs.size() != 1 || formula.nodes()[log].op != Op::log) continue;
      const Id x = formula.nodes()[log].a;
      const auto multiple = terms_of(formula, weight, x);
      if (multiple.size() != 1 || !multiple.contains(x)) continue;
      const Id product = formula.apply(Op::multiply, x, log);
      term = {
          formula.apply(Op::max, product, formula.apply(Op::negate, formula.apply(Op::sqrt, x))),
          factor * scale * multiple.at(x)};
    }
    const auto [place, is_new] = terms.insert(term);
    if (!is_new) place->second = place->second + term.second;
  }
}

// Nodes that vary are joined to their operands that vary, so each root ends in the group of its
// variables.
class Groups {
 public:
  Groups(const Formula& formula, const std::vector<Id>& roots)
      : parents_(formula.nodes().size(), -1) {
    for (const Id root : roots) parents_[root] = root;
    for (Id id = static_cast<Id>(parents_.size()) - 1; id >= 0; --id) {
      const Formula::Node& node = formula.nodes()[id];
      for (const Id operand : {node.a, node.b}) {
        if (parents_[id] < 0 || operand < 0 || formula.nodes()[operand].fixed) continue;
        if (parents_[operand] < 0) parents_[operand] = operand;
        parents_[of(operand)] = of(id);
      }
    }
  }

  [[nodiscard]] bool has(Id id) const { return parents_[id] >= 0; }
  Id of(Id id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

 private:
  std::vector<Id> parents_;
};

// The nodes that a root needs, each before its operands.
std::vector<Id> needed_by(const Formula& formula, Id root) {
  std::vector<Id> found;
  for (std::set<Id> pending{root}; !pending.empty(); pending.erase(found.back())) {
    const Formula::Node& node = formula.nodes()[found.emplace_back(*pending.rbegin())];
    if (node.a >= 0 && !node.fixed) pending.insert({node.a, node.b});
  }
  return found;
}

void write_tape(const Formula& formula, const Piece& piece, Block& block) {
  std::vector<std::vector<Id>> needed;
  std::map<Id, int> places;
  for (const Id output : piece.outputs) {
    for (const Id id : needed.emplace_back(needed_by(formula, output))) places[id];
  }
  for (int i = 0; i < block.variables(); ++i) block.instructions.push_back({Op::variable, {0, i}});
  for (auto& [id, place] : places) {
    const Formula::Node& node = formula.nodes()[id];
    place = static_cast<int>(block.instructions.size());
    if (node.fixed) {
      block.instructions.push_back({.to = {0, place}, .value = *node.fixed});
    } else if (node.op == Op::variable) {
      place = static_cast<int>(std::ranges::lower_bound(piece.inputs, node.number) -
                               piece.inputs.begin());
    } else {
      block.instructions.push_back(
          {node.op, {0, place}, {0, places.at(node.a)}, {0, places.at(node.b)}, node.number});
    }
  }
  block.starts = {0};
  for (const std::vector<Id>& ids : needed) {
    for (const Id id : ids) block.order.push_back(places.at(id));
    std::sort(block.order.begin() + block.starts.back(), block.order.end(), std::greater());
    block.starts.push_back(static_cast<int>(block.order.size()));
  }
}

Graph graph_of(const Draft& draft, const Piece& piece) {
  require(verify::is_supported({draft.formula, {}, {}, {}}),
          "on a network, optimize takes no atan2, and no power with a variable exponent");
  std::vector<LinearMap::Entry> entries;
  Constants fixed;
  for (const Variable& input : draft.domain) {
    require(
        std::isfinite(input.width().hi),
        fmt::format("a network needs a finite range for {}; give --domain, such as --domain=-1:1",
                    input.name));
    if (!input.is_fixed())
      entries.push_back({static_cast<int>(fixed.size()), static_cast<int>(entries.size()), {1, 1}});
    fixed.push_back(input.is_fixed() ? input.lower : Enclosed{0, 0});
  }
  GraphBuilder builder(static_cast<int>(entries.size()));
  const auto spread = LinearMap::of_entries(static_cast<int>(fixed.size()), builder.input().size,
                                            std::move(entries));
  const Value inputs = builder.sum({{builder.input(), spread}}, fixed);
  return simplified(
      builder.finish(verify::lower_formula(builder, draft.formula, piece.outputs, inputs,
                                           builder.embed(*draft.model->graph(), inputs))));
}

}  // namespace

Minimisation::Minimisation(Draft& draft, Id objective, double tolerance) {
  Formula& formula = draft.formula;
  const std::vector<Constraint> constraints = conjunction_of(draft.condition);
  std::vector<int> free;
  for (const Variable& input : draft.domain) {
    if (!input.is_fixed()) free.push_back(static_cast<int>(values.size()));
    values.push_back(input.is_fixed()
                         ? input.nearest_value()
                         : std::clamp(0.0, side_of(input).inner.lo, side_of(input).inner.hi));
  }
  require(!free.empty(), "the domain is a point; give at least one variable a range");

  std::map<Id, Piece> pieces;
  if (draft.model) {
    Piece& all = pieces[0] = {{objective}, {{}}, free};
    for (const Constraint& one : constraints)
      has_equalities = add_constraint(one, tolerance, all) || has_equalities;
  } else {
    std::map<Id, Enclosed> terms = terms_of(formula, objective);
    bound_entropies(formula, terms);
    std::vector<Id> roots{formula.variable(free[0])};
    for (const auto& term : terms) roots.push_back(term.first);
    for (const Constraint& one : constraints) roots.push_back(one.subject);
    Groups groups(formula, roots);
    std::map<Id, Id> firsts;  // Blocks go in the order of their first variables.
    for (Id id = 0; id < std::ssize(formula.nodes()); ++id) {
      const Formula::Node& node = formula.nodes()[id];
      if (node.op == Op::variable && !node.fixed && groups.has(id))
        pieces[firsts.try_emplace(groups.of(id), id).first->second].inputs.push_back(node.number);
    }
    const auto piece_of = [&](Id id) -> Piece& {
      return firsts.contains(groups.of(id)) ? pieces[firsts[groups.of(id)]]
                                            : pieces.begin()->second;
    };
    for (const Constraint& one : constraints)
      has_equalities = add_constraint(one, tolerance, piece_of(one.subject)) || has_equalities;
    for (const auto& [id, factor] : terms) {
      if (const auto value = formula.nodes()[id].fixed) {
        constant = constant + factor * *value;
        continue;
      }
      Id& sum = piece_of(id).outputs[0];
      const Id term =
          is_point(factor, 1) ? id : formula.apply(Op::multiply, formula.constant(factor), id);
      sum = sum < 0 ? term : formula.apply(Op::add, sum, term);
    }
  }
  for (auto& [first, piece] : pieces) {
    std::ranges::sort(piece.inputs);
    if (piece.outputs[0] < 0) piece.outputs[0] = formula.constant({0, 0});
    Block& block = blocks.emplace_back();
    block.inputs = piece.inputs;
    block.inequalities = piece.inequalities;
    for (const int input : piece.inputs) block.sides.push_back(side_of(draft.domain[input]));
    if (draft.model) {
      block.graph = graph_of(draft, piece);
    } else {
      write_tape(formula, piece, block);
    }
  }
}

}  // namespace tessera::prove::optimum
