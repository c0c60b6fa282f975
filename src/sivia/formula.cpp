#include "sivia/formula.hpp"

#include <cmath>

#include "kernels/enclosure/relation.hpp"

namespace tessera::sivia {

Formula::Id Formula::intern(const Node& node) {
  // Two numbers with one enclosure may share a node, as every use allows for all of it.
  const auto [found, added] = known_.try_emplace(
      {node.op, node.a, node.b, node.number, node.value.lo, node.value.hi}, nodes_.size());
  if (added) nodes_.push_back(node);
  return found->second;
}

Formula::Id Formula::constant(Enclosed value) { return intern({.value = value}); }
Formula::Id Formula::variable(int number) { return intern({.op = Op::variable, .number = number}); }
Formula::Id Formula::input(int number) { return intern({.op = Op::input, .number = number}); }

std::optional<Enclosed> Formula::value_of(Id id) const {
  return nodes_[id].op == Op::constant ? std::optional(nodes_[id].value) : std::nullopt;
}

Formula::Id Formula::operate(const Node& node) {
  const auto x = value_of(node.a);
  const auto y = value_of(node.b);
  if (!x || !y) return intern(node);
  const auto relation =
      kernels::relate<double>(node.op, node.number, {*x, 0, 0, 0, false}, {*y, 0, 0, 0, false});
  return relation.partial ? intern(node) : constant(relation.range);
}

Formula::Id Formula::apply(Op op, Id a, Id b) { return operate({op, a, b}); }

Formula::Id Formula::apply(Activation activation, Id a) {
  switch (activation) {
    case Activation::relu: return apply(Op::max, a, constant({0, 0}));
    case Activation::tanh: return apply(Op::tanh, a);
    case Activation::logistic: return apply(Op::logistic, a);
    default: return a;
  }
}

Formula::Id Formula::divide(Id a, Id b) {
  const auto x = value_of(a);
  const auto y = value_of(b);
  if (x && y && !has_zero(*y)) return constant(*x / *y);
  return apply(Op::multiply, a, apply(Op::reciprocal, b));
}

Formula::Id Formula::power(Id base, Id exponent) {
  const auto known = value_of(exponent);
  if (known && known->lo == known->hi && known->lo == std::floor(known->lo) &&
      std::abs(known->lo) <= largest_whole_power) {
    const int whole = static_cast<int>(std::abs(known->lo));
    const Id raised = whole == 1   ? base
                      : whole == 2 ? apply(Op::square, base)
                                   : operate({Op::power, base, base, whole});
    return known->lo < 0 ? apply(Op::reciprocal, raised) : raised;
  }
  return apply(Op::exp, apply(Op::multiply, exponent, apply(Op::log_of_base, base)));
}

}  // namespace tessera::sivia
