#include "sivia/formula.hpp"

#include <fmt/core.h>

#include <cmath>

#include "kernels/enclosure/relation.hpp"

namespace tessera::sivia {

Formula::Id Formula::intern(const Node& node) {
  return intern(node, fmt::format("{} {} {} {} {}", static_cast<int>(node.op), node.a, node.b,
                                  node.number, node.minus));
}

Formula::Id Formula::intern(const Node& node, const std::string& key) {
  const auto [found, added] = known_.try_emplace(key, nodes_.size());
  if (added) nodes_.push_back(node);
  return found->second;
}

// Constraints on one node are joined, so two numbers that only have one enclosure must not share
// it.
Formula::Id Formula::constant(Enclosed value, const std::string& origin) {
  if (value.lo == value.hi) return intern({.value = value}, fmt::format("= {:a}", value.lo));
  return intern({.value = value},
                origin.empty() ? fmt::format("node {}", nodes_.size()) : "~ " + origin);
}

Formula::Id Formula::variable(int number) { return intern({.op = Op::variable, .number = number}); }
Formula::Id Formula::input(int number, int minus) {
  return intern({.op = Op::input, .number = number, .minus = minus});
}

std::optional<Enclosed> Formula::value_of(Id id) const {
  return nodes_[id].op == Op::constant ? std::optional(nodes_[id].value) : std::nullopt;
}

bool Formula::has_variable(Id id) const {
  std::vector<bool> found(id + 1);
  for (Id at = 0; at <= id; ++at) {
    const Node& node = nodes_[at];
    found[at] = node.op == Op::variable || (node.a >= 0 && (found[node.a] || found[node.b]));
  }
  return found[id];
}

Formula::Id Formula::operate(const Node& node) {
  const auto x = value_of(node.a);
  const auto y = value_of(node.b);
  if (!x || !y) return intern(node);
  const auto relation =
      kernels::relate<double>(node.op, node.number, {*x, 0, 0, 0, false}, {*y, 0, 0, 0, false});
  return relation.partial
             ? intern(node)
             : constant(relation.range, fmt::format("{}({}, {}, {})", static_cast<int>(node.op),
                                                    node.a, node.b, node.number));
}

Formula::Id Formula::apply(Op op, Id a, Id b) {
  const auto is_output = [&](Id id) { return nodes_[id].op == Op::input && nodes_[id].minus < 0; };
  if (op == Op::subtract && is_output(a) && is_output(b) &&
      (nodes_[a].number < second_model) == (nodes_[b].number < second_model))
    return input(nodes_[a].number, nodes_[b].number);
  return operate({op == Op::multiply && a == b ? Op::square : op, a, b});
}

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
  if (x && y && !has_zero(*y)) return constant(*x / *y, fmt::format("{} / {}", a, b));
  return apply(Op::multiply, a, apply(Op::reciprocal, b));
}

Formula::Id Formula::power(Id base, Id exponent) {
  const auto known = value_of(exponent);
  if (known && known->lo == known->hi && known->lo == std::floor(known->lo) &&
      std::abs(known->lo) <= largest_whole_power) {
    const int whole = static_cast<int>(known->lo);
    return whole == 1    ? base
           : whole == 2  ? apply(Op::square, base)
           : whole == -1 ? apply(Op::reciprocal, base)
                         : operate({Op::power, base, base, whole});
  }
  return operate({Op::real_power, base, exponent, known ? 1 : 0});
}

}  // namespace tessera::sivia
