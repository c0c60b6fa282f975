#include "ir/formula.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "kernels/enclosure/relation.hpp"

namespace tessera {
namespace {

// Nothing if an operand is unknown, or the operation might be undefined.
std::optional<Enclosed> fold(const Formula::Node& node, std::optional<Enclosed> x,
                             std::optional<Enclosed> y) {
  if (!x || !y) return std::nullopt;
  const auto relation =
      kernels::relate<double>(node.op, node.number, {*x, 0, 0, 0, false}, {*y, 0, 0, 0, false});
  return relation.partial ? std::nullopt : std::optional(relation.range);
}

}  // namespace

Formula::Id Formula::intern(const Node& node) {
  return intern(node, fmt::format("{} {} {} {} {}", static_cast<int>(node.op), node.a, node.b,
                                  node.number, node.minus));
}

Formula::Id Formula::intern(const Node& node, const std::string& key) {
  const auto [found, added] = known_.try_emplace(key, nodes_.size());
  if (!added) return found->second;
  Node& own = nodes_.emplace_back(node);
  own.fixed = fixed_value(own);
  own.nearest = own.value.lo == own.value.hi ? own.value.lo : midpoint(own.value);
  return found->second;
}

// Constraints on one node are joined, so two numbers that only have one enclosure must not share
// it.
Formula::Id Formula::constant(Enclosed value, const std::string& origin) {
  if (value.lo == value.hi) return intern({.value = value}, fmt::format("= {:a}", value.lo));
  return intern({.value = value},
                origin.empty() ? fmt::format("node {}", nodes_.size()) : "~ " + origin);
}

Formula::Id Formula::rounded_to(Id constant, double nearest) {
  Node& node = nodes_[constant];
  if (node.value.lo < node.value.hi && nearest >= node.value.lo && nearest <= node.value.hi)
    node.nearest = nearest;
  return constant;
}

Formula::Id Formula::decimal(const std::string& literal) {
  const Enclosed value = enclose_decimal(literal);
  const Id id = constant(value, literal);
  if (value.lo == value.hi) return id;
  const std::size_t mark = std::min(literal.find_first_of("eE"), literal.size());
  const std::size_t point = std::min(literal.find('.'), mark);
  const std::string digits = replaced(literal.substr(0, mark), ".", "");
  const std::size_t first = digits.find_first_not_of('0');
  const long long scale = mark < literal.size() ? std::strtoll(&literal[mark + 1], nullptr, 10) : 0;
  decimals_[id] = {false,
                   std::clamp(scale, -(1LL << 60), 1LL << 60) + static_cast<std::int64_t>(point) -
                       static_cast<std::int64_t>(first),
                   digits.substr(first, digits.find_last_not_of('0') + 1 - first)};
  return rounded_to(id, parse_real(literal).value_or(NAN));
}

Formula::Id Formula::copy_of(Id constant) {
  const Id id = rounded_to(this->constant(nodes_[constant].value), nodes_[constant].nearest);
  if (decimals_.contains(constant)) decimals_[id] = decimals_[constant];
  if (bands_.contains(constant)) bands_[id] = bands_[constant];
  return id;
}

bool Formula::is_greater(Id a, Id b) const {
  if (a < 0 || b < 0) return false;
  if (!decimals_.contains(a) || !decimals_.contains(b))
    return nodes_[a].value.lo > nodes_[b].value.hi;
  const Decimal &x = decimals_.at(a), &y = decimals_.at(b);
  if (x.negative != y.negative) return y.negative;
  const auto order = std::tie(x.exponent, x.digits) <=> std::tie(y.exponent, y.digits);
  return x.negative ? std::is_lt(order) : std::is_gt(order);
}

bool Formula::is_equal(Id a, Id b) const {
  if (a < 0 || b < 0) return false;
  if (decimals_.contains(a) && decimals_.contains(b)) return !is_greater(a, b) && !is_greater(b, a);
  return a == b ||
         (nodes_[a].value.lo == nodes_[b].value.hi && nodes_[a].value.hi == nodes_[b].value.lo);
}

void Formula::fix(const Domain& variables) {
  for (int number = 0; number < std::ssize(variables); ++number) {
    if (variables[number].is_fixed()) fixed_variables_[number] = variables[number].lower;
  }
  for (Node& node : nodes_) node.fixed = fixed_value(node);
}

std::optional<Enclosed> Formula::fixed_value(const Node& node) const {
  if (node.op == Op::constant) return node.value;
  if (node.a >= 0) return fold(node, nodes_[node.a].fixed, nodes_[node.b].fixed);
  const auto found = fixed_variables_.find(node.number);
  if (node.op != Op::variable || found == fixed_variables_.end()) return std::nullopt;
  return found->second;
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
  const auto value = fold(node, value_of(node.a), value_of(node.b));
  if (!value) return intern(node);
  const Id id = constant(*value, fmt::format("{}({}, {}, {})", static_cast<int>(node.op), node.a,
                                             node.b, node.number));
  if (node.op != Op::negate) return id;
  if (decimals_.contains(node.a)) {
    decimals_[id] = decimals_[node.a];
    decimals_[id].negative = !decimals_[node.a].negative;
  }
  return rounded_to(id, -nodes_[node.a].nearest);
}

Formula::Id Formula::apply(Op op, Id a, Id b) {
  const auto is_output = [&](Id id) { return nodes_[id].op == Op::input && nodes_[id].minus < 0; };
  if (op == Op::subtract && is_output(a) && is_output(b) &&
      (nodes_[a].number < second_model) == (nodes_[b].number < second_model))
    return input(nodes_[a].number, nodes_[b].number);
  const Id id = operate({op == Op::multiply && a == b ? Op::square : op, a, b});
  if (op == Op::add || op == Op::subtract || op == Op::negate) add_bands(id, op, a, b);
  if (op == Op::multiply) {
    scale_band(id, a, b, false);
    scale_band(id, b, a, false);
  }
  return id;
}

Formula::Id Formula::apply(Activation activation, Id a) {
  switch (activation) {
    case Activation::relu: return apply(Op::max, a, constant({0, 0}));
    case Activation::tanh: return apply(Op::tanh, a);
    case Activation::logistic: return apply(Op::logistic, a);
    case Activation::exp: return apply(Op::exp, a);
    default: return a;
  }
}

Formula::Id Formula::divide(Id a, Id b) {
  const auto x = nodes_[a].fixed;
  const auto y = nodes_[b].fixed;
  const auto quotient = x && y && !has_zero(*y) ? std::optional(*x / *y) : std::nullopt;
  if (quotient && value_of(a) && value_of(b)) {
    const Id id = rounded_to(constant(*quotient, fmt::format("{} / {}", a, b)),
                             nodes_[a].nearest / nodes_[b].nearest);
    scale_band(id, a, b, true);
    return id;
  }
  const Id id = apply(Op::multiply, a, apply(Op::reciprocal, b));
  if (quotient) nodes_[id].fixed = quotient;  // which is exact more often
  return id;
}

// Where the test has both signs, the blend alone would reach from 0 to the sum of the two.
Formula::Id Formula::choose(Id test, Id a, Id b) {
  const Id step = apply(Op::max, apply(Op::sign, test), constant({0, 0}));
  const Id rest = apply(Op::subtract, constant({1, 1}), step);
  const Id blend = apply(Op::add, apply(Op::multiply, rest, a), apply(Op::multiply, step, b));
  const Id raised = operate({Op::max, blend, apply(Op::min, a, b), 1});
  return operate({Op::min, raised, apply(Op::max, a, b), 1});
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

}  // namespace tessera
