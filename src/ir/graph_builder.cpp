#include "ir/graph_builder.hpp"

#include <map>
#include <numeric>
#include <span>

#include "core/require.hpp"
#include "kernels/graph/curves.hpp"

namespace tessera {
namespace {

using kernels::Op;
using Kind = Graph::Node::Kind;

// The error analysis needs the length of any sum, times 2^-53, to be well under 2^-22.
constexpr double max_neurons = 1 << 27;

// Adding and subtracting a greater constant would cost too many digits.
constexpr double max_exact_limit = 1 << 20;

// A result is empty where the function may be undefined.
Constants applied(Graph::Function f, const Constants& x) {
  Constants values;
  for (std::size_t i = 0; i < x.size(); ++i) {
    check_interrupt_at(i);
    if (f.op == Op::relu || is_empty(x[i])) {
      values.push_back(max(x[i], times(f.parameter, x[i])));
      continue;
    }
    const kernels::Curve<double> curve = kernels::graph::curve_of(f, x[i]);
    values.push_back(kernels::empty_if(curve.partial, curve.image.range));
  }
  return values;
}

template <class Operation>
Value elementwise(const Value& x, const Value& y, const Operation& operation) {
  Constants values;
  for (int i = 0; i < x.size; ++i) {
    check_interrupt_at(i);
    values.push_back(operation((*x.constants)[i], (*y.constants)[i]));
  }
  return Value(std::move(values));
}

template <class Test>
bool all_constants(const Value& x, const Test& test) {
  bool holds = x.is_constant();
  for (int i = 0; holds && i < x.size; ++i) holds = test((*x.constants)[i]);
  return holds;
}

void require_finite(const Constants& numbers) {
  require(numbers.is_finite(), "a weight is infinite, or beyond double precision");
}

}  // namespace

GraphBuilder::GraphBuilder(int inputs) { append({Kind::input, inputs}); }

Value GraphBuilder::value_of(Graph::Id id) const {
  Value value;
  value.size = graph_.nodes[id].size;
  value.node = id;
  return value;
}

Value GraphBuilder::append(Graph::Node node) {
  neurons_ += node.size;
  require(node.size <= max_size && neurons_ <= max_neurons, "the network has too many neurons");
  graph_.nodes.push_back(std::move(node));
  return value_of(static_cast<Graph::Id>(graph_.nodes.size()) - 1);
}

Graph::Id GraphBuilder::node_for(const Value& x) {
  if (!x.is_constant()) return x.node;
  require_finite(*x.constants);
  return append({Kind::sum, x.size, {}, *x.constants}).node;
}

// A product of constants that overflows stays in the graph, which then has no finite bounds.
Value GraphBuilder::sum(const std::vector<Term>& terms, Constants biases) {
  Graph::Node node{Kind::sum, static_cast<int>(biases.size())};
  require_finite(biases);
  for (const Term& term : terms) {
    require_finite(term.matrix->values);
    if (term.source.is_constant()) {
      Constants folded = biases;
      term.matrix->add_product(*term.source.constants, folded);
      if (folded.is_finite()) {
        biases = std::move(folded);
        continue;
      }
    }
    if (term.matrix->cost() > 0) node.terms.push_back({node_for(term.source), term.matrix});
  }
  if (node.terms.empty()) return Value(std::move(biases));
  node.biases = std::move(biases);
  return append(std::move(node));
}

Value GraphBuilder::linear(const Value& x, const LinearMap::Pointer& matrix) {
  return sum({{x, matrix}}, Constants(matrix->rows, {0, 0}));
}

Value GraphBuilder::apply(Graph::Function function, const Value& x) {
  if (x.is_constant()) {
    if (Constants values = applied(function, *x.constants); values.is_finite())
      return Value(std::move(values));
  }
  return append(
      {.kind = Kind::function, .size = x.size, .function = function, .operands = {node_for(x)}});
}

Value GraphBuilder::apply(Activation activation, const Value& x) {
  if (activation == Activation::softmax) {
    Groups all(1, std::vector<int>(x.size));
    std::iota(all[0].begin(), all[0].end(), 0);
    return apply(Op::exp, log_softmax(x, all));
  }
  if (activation == Activation::identity) return x;
  return apply(activation == Activation::tanh       ? Op::tanh
               : activation == Activation::logistic ? Op::logistic
               : activation == Activation::exp      ? Op::exp
                                                    : Op::relu,
               x);
}

Value GraphBuilder::select(const Value& x, const std::vector<int>& indices) {
  if (!x.is_constant()) {
    const LinearMap::Pointer matrix = LinearMap::selection(indices, x.size);
    return matrix->is_identity() ? x : linear(x, matrix);
  }
  Constants values;
  for (const int index : indices)
    values.push_back(index < 0 ? Enclosed{0, 0} : (*x.constants)[index]);
  return Value(std::move(values));
}

Value GraphBuilder::concatenate(const std::vector<Value>& parts) {
  if (parts.size() == 1) return parts[0];
  Constants biases;
  std::map<Graph::Id, std::vector<LinearMap::Entry>> entries;
  for (const Value& part : parts) {
    require(biases.size() + part.size <= max_size, "the network has too many neurons");
    for (int i = 0; i < part.size; ++i) {
      if (!part.is_constant())
        entries[part.node].push_back({static_cast<int>(biases.size()), i, {1, 1}});
      biases.push_back(part.is_constant() ? (*part.constants)[i] : Enclosed{0, 0});
    }
  }
  std::vector<Term> terms;
  terms.reserve(entries.size());
  for (auto& [node, own] : entries)
    terms.push_back(
        {value_of(node), LinearMap::of_entries(static_cast<int>(biases.size()),
                                               graph_.nodes[node].size, std::move(own))});
  return terms.empty() ? Value(std::move(biases)) : sum(terms, std::move(biases));
}

Value GraphBuilder::combine(const Value& x, const Value& y, double sign) {
  return sum({{x, LinearMap::diagonal(Constants(x.size, {1, 1}))},
              {y, LinearMap::diagonal(Constants(x.size, {sign, sign}))}},
             Constants(x.size, {0, 0}));
}

Value GraphBuilder::add(const Value& x, const Value& y) { return combine(x, y, 1); }
Value GraphBuilder::subtract(const Value& x, const Value& y) { return combine(x, y, -1); }

Value GraphBuilder::multiply(const Value& x, const Value& y) {
  if (y.is_constant()) return linear(x, LinearMap::diagonal(*y.constants));
  if (x.is_constant()) return multiply(y, x);
  if (x.node == y.node) return apply(Op::square, x);
  return append({.kind = Kind::function,
                 .size = x.size,
                 .function = {Op::multiply},
                 .operands = {x.node, y.node}});
}

Value GraphBuilder::divide(const Value& x, const Value& y) {
  if (x.is_constant() && all_constants(y, [](Enclosed one) { return !has_zero(one); })) {
    Value quotient = elementwise(x, y, [](Enclosed a, Enclosed b) { return a / b; });
    if (quotient.constants->is_finite()) return quotient;
  }
  return multiply(x, apply(Op::reciprocal, y));
}

Value GraphBuilder::power(const Value& x, Enclosed exponent) {
  if (is_point(exponent, 1)) return x;
  const bool is_integer =
      is_point(exponent, std::floor(exponent.lo)) && abs(exponent).hi <= 1 << 24;
  return apply({is_point(exponent, 2)     ? Op::square
                : is_point(exponent, 0.5) ? Op::sqrt
                : is_point(exponent, -1)  ? Op::reciprocal
                : is_integer              ? Op::power
                                          : Op::real_power,
                exponent},
               x);
}

Value GraphBuilder::leaky_relu(const Value& x, const Value& slopes) {
  const double first = slopes.is_constant() && x.size > 0 ? (*slopes.constants)[0].lo : 0;
  if (std::abs(first) <= 1 &&
      all_constants(slopes, [&](Enclosed one) { return is_point(one, first); }))
    return apply({Op::relu, {first, first}}, x);
  const Value positive = apply(Op::relu, x);
  return add(positive, multiply(subtract(x, positive), slopes));
}

Value GraphBuilder::max(const Value& x, const Value& y) {
  if (x.is_constant() && y.is_constant())
    return elementwise(x, y, [](Enclosed a, Enclosed b) { return kernels::max(a, b); });
  if (x.is_constant()) return max(y, x);
  if (all_constants(y, [](Enclosed one) { return one.hi == -kernels::infinity<double>(); }))
    return x;
  if (y.is_constant() && !all_constants(y, [](Enclosed one) { return one.lo >= -max_exact_limit; }))
    return add(x, apply(Op::relu, subtract(y, x)));
  return add(y, apply(Op::relu, subtract(x, y)));
}

Value GraphBuilder::min(const Value& x, const Value& y) {
  const auto negated = [&](const Value& one) {
    return one.is_constant() ? elementwise(one, one, [](Enclosed a, Enclosed) { return -a; })
                             : scale(one, {-1, -1});
  };
  return negated(max(negated(x), negated(y)));
}

Value GraphBuilder::totals(const Value& x, const Groups& groups) {
  std::vector<LinearMap::Entry> entries;
  for (int row = 0; row < std::ssize(groups); ++row) {
    for (const int index : groups[row]) entries.push_back({row, index, {1, 1}});
  }
  return linear(x,
                LinearMap::of_entries(static_cast<int>(groups.size()), x.size, std::move(entries)));
}

// Each round pairs up the members of every group, and so halves it.
Value GraphBuilder::maxima(const Value& x, Groups groups) {
  std::vector<int> left, right, single;
  for (const std::vector<int>& group : groups) {
    for (std::size_t i = 0; i + 1 < group.size(); i += 2) {
      left.push_back(group[i]);
      right.push_back(group[i + 1]);
    }
    if (group.size() % 2 == 1) single.push_back(group.back());
  }
  if (left.empty()) return select(x, single);
  int next_pair = 0, next_single = static_cast<int>(left.size());
  for (std::vector<int>& group : groups) {
    const bool is_odd = group.size() % 2 == 1;
    group.resize(group.size() / 2);
    for (int& index : group) index = next_pair++;
    if (is_odd) group.push_back(next_single++);
  }
  const Value first = select(x, left);
  const Value greater = max(first, select(x, right));
  return maxima(single.empty() ? greater : concatenate({greater, select(x, single)}),
                std::move(groups));
}

Value GraphBuilder::spread(const Value& results, const Groups& groups, int size) {
  std::vector<int> owners(size);
  for (int group = 0; group < std::ssize(groups); ++group) {
    for (const int index : groups[group]) owners[index] = group;
  }
  return select(results, owners);
}

// Subtracting the maximum keeps the exponentials in range. Its own relaxation all but cancels.
Value GraphBuilder::log_softmax(const Value& x, const Groups& groups) {
  const Enclosed negative{-kernels::infinity<double>(), 0};
  const Value below = bounded(subtract(x, spread(maxima(x, groups), groups, x.size)), negative);
  const Value total = bounded(totals(apply(Op::exp, below), groups), {1, 1.0 * x.size});
  return bounded(subtract(below, spread(apply(Op::log, total), groups, x.size)), negative);
}

Value GraphBuilder::bounded(const Value& x, Enclosed range) {
  if (x.is_constant())
    return elementwise(x, x, [&](Enclosed one, Enclosed) { return intersect(one, range); });
  graph_.nodes[x.node].within = intersect(graph_.nodes[x.node].within, range);
  return x;
}

Value GraphBuilder::embed(const Graph& graph, const Value& input) {
  std::vector<Value> values{input};
  for (const Graph::Node& node : std::span(graph.nodes).subspan(1)) {
    check_interrupt();
    std::vector<Term> terms;
    terms.reserve(node.terms.size());
    for (const Graph::Term& term : node.terms) terms.push_back({values[term.source], term.matrix});
    const Value made = node.is_sum() ? sum(terms, node.biases)
                       : node.applies(Op::multiply)
                           ? multiply(values[node.operands[0]], values[node.operands[1]])
                           : apply(node.function, values[node.operands[0]]);
    values.push_back(bounded(made, node.within));
  }
  return values.back();
}

Graph GraphBuilder::finish(const Value& output, Activation link) {
  const Graph::Id last = node_for(output);
  if (last == 0 || last + 1 < std::ssize(graph_.nodes))
    linear(value_of(last), LinearMap::diagonal(Constants(output.size, {1, 1})));
  graph_.link = link;
  return std::move(graph_);
}

Graph with_link_applied(const Graph& graph) {
  GraphBuilder builder(graph.inputs());
  return builder.finish(builder.apply(graph.link, builder.embed(graph, builder.input())));
}

Constants evaluate(const Graph& graph, Constants inputs) {
  return std::move(evaluate_nodes(graph, std::move(inputs)).back());
}

std::vector<Constants> evaluate_nodes(const Graph& graph, Constants inputs) {
  std::vector<Constants> values{std::move(inputs)};
  for (const Graph::Node& node : std::span(graph.nodes).subspan(1)) {
    check_interrupt();
    Constants own =
        node.operands.size() == 1 ? applied(node.function, values[node.operands[0]]) : node.biases;
    for (const Graph::Term& term : node.terms) term.matrix->add_product(values[term.source], own);
    for (int i = 0; i < node.size; ++i) {
      if (node.applies(Op::multiply))
        own.push_back(values[node.operands[0]][i] * values[node.operands[1]][i]);
      if (!is_empty(own[i])) own.set(i, intersect(own[i], node.within));
    }
    values.push_back(std::move(own));
  }
  return values;
}

}  // namespace tessera
