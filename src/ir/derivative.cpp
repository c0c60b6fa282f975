#include "ir/derivative.hpp"

#include "ir/graph_builder.hpp"

namespace tessera {
namespace {

using kernels::Op;
using kernels::point;

// The slope of a function of one operand, from that and its value.
std::optional<Value> slope_of(GraphBuilder& builder, const Graph::Function& function,
                              const Value& x, const Value& y) {
  const Enclosed one{1, 1}, half{0.5, 0.5};
  const auto less_square = [&](Enclosed from, const Value& base) {
    return builder.shift(builder.scale(builder.apply(Op::square, base), -one), from);
  };
  switch (function.op) {
    case Op::relu:
      return builder.shift(
          builder.scale(builder.apply(Op::sign, x), (one - function.parameter) * half),
          (one + function.parameter) * half);
    case Op::tanh: return less_square(one, y);
    case Op::logistic: return less_square(point(0.25), builder.shift(y, -half));
    case Op::softplus: return builder.apply(Op::logistic, x);
    case Op::exp: return y;
    case Op::square: return builder.scale(x, point(2.0));
    case Op::sin: return builder.apply(Op::cos, x);
    case Op::cos: return builder.scale(builder.apply(Op::sin, x), -one);
    case Op::erf:
      return builder.scale(builder.apply(Op::exp, less_square({0, 0}, x)),
                           {0x1.20dd750429b6cp0, 0x1.20dd750429b6ep0});
    default: return std::nullopt;
  }
}

}  // namespace

// This is forward differentiation. A node that does not depend on the input has no derivative.
std::optional<Graph> derivative_of(const Graph& graph, int input) {
  GraphBuilder builder(graph.inputs());
  std::vector<double> direction(graph.inputs());
  direction[input] = 1;
  std::vector<Value> values{builder.input()};
  std::vector<std::optional<Value>> changes{Value(Constants(direction))};
  for (const Graph::Node& node : std::span(graph.nodes).subspan(1)) {
    std::optional<Value> change;
    if (node.is_sum()) {
      std::vector<GraphBuilder::Term> terms, changing;
      for (const Graph::Term& term : node.terms) {
        terms.push_back({values[term.source], term.matrix});
        if (const auto& own = changes[term.source]) changing.push_back({*own, term.matrix});
      }
      values.push_back(builder.sum(terms, node.biases));
      if (!changing.empty()) change = builder.sum(changing, Constants(node.size, {0, 0}));
    } else if (node.applies(Op::multiply)) {
      values.push_back(builder.multiply(values[node.operands[0]], values[node.operands[1]]));
      for (const int side : {0, 1}) {
        const auto& own = changes[node.operands[side]];
        if (!own) continue;
        const Value part = builder.multiply(*own, values[node.operands[1 - side]]);
        change = change ? builder.add(*change, part) : part;
      }
    } else {
      const Value x = values[node.operands[0]];
      values.push_back(builder.apply(node.function, x));
      if (const auto& own = changes[node.operands[0]]) {
        const auto slope = slope_of(builder, node.function, x, values.back());
        if (!slope) return std::nullopt;
        change = builder.multiply(*slope, *own);
      }
    }
    changes.push_back(std::move(change));
  }
  return builder.finish(changes.back().value_or(Value(graph.outputs(), {0, 0})));
}

}  // namespace tessera
