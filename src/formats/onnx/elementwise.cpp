// Arithmetic and activations.
#include <cfloat>

#include "formats/onnx/operator.hpp"

namespace tessera::importer {
namespace {

using kernels::Op;
using kernels::point;
using Binary = Value (GraphBuilder::*)(const Value&, const Value&);

// Before operator set 7, the second operand was aligned at an axis.
Tensor aligned_second(const Call& call) {
  Tensor second = call[1];
  if (call.attribute("axis") != nullptr && second.rank() > 0) {
    const int rank = call[0].rank() - call[0].axis(call.integer("axis", 0));
    second.shape.resize(std::max(rank, second.rank()), 1);
  }
  return second;
}

auto binary(Binary operation) {
  return [operation](Call& call) {
    return combine(call.graph, operation, call[0], aligned_second(call));
  };
}

Tensor fold_inputs(Call& call, Binary operation) {
  Tensor result{call[0].shape, call[0].value, call[0].is_integer};
  for (std::size_t i = 1; i < call.inputs.size(); ++i)
    result = combine(call.graph, operation, result, call[i]);
  return result;
}

auto variadic(Binary operation) {
  return [operation](Call& call) { return fold_inputs(call, operation); };
}

auto unary(std::function<Value(Call&, const Value&)> function) {
  return [function = std::move(function)](Call& call) {
    return Tensor{call[0].shape, function(call, call[0].value), call[0].is_integer};
  };
}

// A label that is taken before such a function is that of its results too.
auto rising(Op op) {
  return [op](Call& call) {
    return Tensor{.shape = call[0].shape,
                  .value = call.graph.apply(op, call[0].value),
                  .ordered_as = call[0].order()};
  };
}

auto unary(Op op) {
  return unary([op](Call& call, const Value& x) { return call.graph.apply(op, x); });
}

Tensor divide(Call& call) {
  const Tensor divisor = aligned_second(call);
  for (int i = 0; divisor.value.is_constant() && i < divisor.value.size; ++i)
    require(!has_zero((*divisor.value.constants)[i]), "it divides by 0");
  Tensor quotient = combine(call.graph, &GraphBuilder::divide, call[0], divisor);
  if (!quotient.is_integer) return quotient;
  require(quotient.value.is_constant(), "it divides integers that depend on the network's input");
  std::vector<double> truncated(quotient.value.size);
  for (std::size_t i = 0; i < truncated.size(); ++i)
    truncated[i] = std::trunc(quotient.value.constants->nearest(i));
  return {quotient.shape, Value(Constants(std::move(truncated))), true};
}

// Each constant exponent makes a node of its own. Any other needs a positive base.
Tensor raise(Call& call) {
  GraphBuilder& graph = call.graph;
  const Shape shape = broadcast_shape(call[0].shape, aligned_second(call).shape);
  const Value base = broadcast(graph, call[0], shape),
              exponent = broadcast(graph, aligned_second(call), shape);
  for (int i = 0; call[0].is_integer && i < exponent.size; ++i) {
    const double power = exponent.is_constant() ? exponent.constants->nearest(i) : -1;
    require(power >= 0 && power == std::floor(power), "it rounds its result to an integer");
  }
  if (!exponent.is_constant() || base.size == 0)
    return {shape, graph.apply(Op::exp, graph.multiply(exponent, graph.apply(Op::log, base)))};
  std::map<std::pair<double, double>, std::vector<int>> by_exponent;
  for (int i = 0; i < base.size; ++i)
    by_exponent[{(*exponent.constants)[i].lo, (*exponent.constants)[i].hi}].push_back(i);
  std::vector<Value> parts;
  std::vector<int> places(base.size);
  int next = 0;
  for (const auto& [ends, indices] : by_exponent) {
    require(std::isfinite(ends.second - ends.first), "its exponent is infinite");
    parts.push_back(graph.power(graph.select(base, indices), {ends.first, ends.second}));
    for (const int index : indices) places[index] = next++;
  }
  return {shape, graph.select(graph.concatenate(parts), places), call[0].is_integer};
}

// Exporters write the greatest float for a limit that is absent.
Value clamp(GraphBuilder& graph, Value x, const Value& lower, const Value& upper) {
  const auto is_absent = [](const Value& limit, double sign) {
    return limit.is_constant() && limit.size == 1 && sign * limit.constants->nearest(0) >= FLT_MAX;
  };
  const Shape all{x.size};
  if (!is_absent(lower, -1)) x = graph.max(x, broadcast(graph, {{lower.size}, lower}, all));
  return is_absent(upper, 1) ? x : graph.min(x, broadcast(graph, {{upper.size}, upper}, all));
}

Value clip(Call& call, const Value& x) {
  return clamp(call.graph, x,
               call.has(1) ? call[1].value : Value(1, point(call.real("min", -HUGE_VAL))),
               call.has(2) ? call[2].value : Value(1, point(call.real("max", HUGE_VAL))));
}

Value hard_sigmoid(GraphBuilder& graph, const Value& x, Enclosed slope, double offset) {
  return clamp(graph, graph.shift(graph.scale(x, slope), point(offset)), {1, {0, 0}}, {1, {1, 1}});
}

// x above 0, and below it alpha (e^(rate x) - 1).
Value elu(GraphBuilder& graph, const Value& x, double alpha, Enclosed rate) {
  const Value below = graph.scale(graph.apply(Op::relu, graph.scale(x, {-1, -1})), -rate);
  const Value curved =
      graph.scale(graph.shift(graph.apply(Op::exp, below), {-1, -1}), point(alpha));
  return graph.add(graph.apply(Op::relu, x), curved);
}

Value gelu(Call& call, const Value& x) {
  GraphBuilder& graph = call.graph;
  constexpr Enclosed root_two_by_pi{0x1.9884533d43650p-1, 0x1.9884533d43651p-1};
  Value step;
  if (call.text("approximate", "none") == "tanh") {
    const Value cubic =
        graph.add(x, graph.scale(graph.power(x, {3, 3}), enclose_decimal("0.044715")));
    step = graph.apply(Op::tanh, graph.scale(cubic, root_two_by_pi));
  } else {
    step = graph.apply(Op::erf, graph.scale(x, kernels::sqrt_image(point(0.5)).range));
  }
  return graph.multiply(x, graph.shift(graph.scale(step, {0.5, 0.5}), {0.5, 0.5}));
}

// Before operator set 7, a vector had a slope for each channel.
Value prelu(Call& call, const Value& x) {
  Tensor slopes = call[1];
  if (call.opset < 7 && slopes.rank() == 1 && call[0].rank() > 2)
    slopes.shape.resize(call[0].rank() - 1, 1);
  return call.graph.leaky_relu(x, broadcast(call.graph, slopes, call[0].shape));
}

Value absolute(GraphBuilder& graph, const Value& x) { return graph.apply({Op::relu, {-1, -1}}, x); }

Operators activations() {
  return {{"Celu", unary([](Call& call, const Value& x) {
             const double alpha = call.real("alpha", 1);
             require(alpha > 0, "its alpha must be above 0");
             return elu(call.graph, x, alpha, point(1.0) / point(alpha));
           })},
          {"Clip", unary(clip)},
          {"Elu", unary([](Call& call, const Value& x) {
             return elu(call.graph, x, call.real("alpha", 1), {1, 1});
           })},
          {"Gelu", unary(gelu)},
          {"HardSigmoid", unary([](Call& call, const Value& x) {
             return hard_sigmoid(call.graph, x, point(call.real("alpha", 0.2F)),
                                 call.real("beta", 0.5));
           })},
          {"HardSwish", unary([](Call& call, const Value& x) {
             return call.graph.multiply(x,
                                        hard_sigmoid(call.graph, x, point(1.0) / point(6.0), 0.5));
           })},
          {"LeakyRelu", unary([](Call& call, const Value& x) {
             return call.graph.leaky_relu(x, {x.size, point(call.real("alpha", 0.01F))});
           })},
          {"Mish", unary([](Call& call, const Value& x) {
             return call.graph.multiply(
                 x, call.graph.apply(Op::tanh, call.graph.apply(Op::softplus, x)));
           })},
          {"PRelu", unary(prelu)},
          {"Relu", unary(Op::relu)},
          {"Selu", unary([](Call& call, const Value& x) {
             return call.graph.scale(elu(call.graph, x, call.real("alpha", 1.6732632F), {1, 1}),
                                     point(call.real("gamma", 1.050701F)));
           })},
          {"Sigmoid", rising(Op::logistic)},
          {"Softplus", unary(Op::softplus)},
          {"Softsign", unary([](Call& call, const Value& x) {
             return call.graph.divide(x, call.graph.shift(absolute(call.graph, x), {1, 1}));
           })},
          {"Tanh", unary(Op::tanh)}};
}

}  // namespace

Tensor combine(GraphBuilder& graph, Binary operation, const Tensor& a, const Tensor& b) {
  const Shape shape = broadcast_shape(a.shape, b.shape);
  const Value first = broadcast(graph, a, shape);
  return {shape, (graph.*operation)(first, broadcast(graph, b, shape)),
          a.is_integer && b.is_integer};
}

Operators elementwise_operators() {
  Operators all{{"Abs", unary([](Call& call, const Value& x) { return absolute(call.graph, x); })},
                {"Acos", unary(Op::acos)},
                {"Add", binary(&GraphBuilder::add)},
                {"Asin", unary(Op::asin)},
                {"Atan", unary(Op::atan)},
                {"Cos", unary(Op::cos)},
                {"Cosh", unary(Op::cosh)},
                {"Div", divide},
                {"Erf", unary(Op::erf)},
                {"Exp", rising(Op::exp)},
                {"Log", unary(Op::log)},
                {"Max", variadic(&GraphBuilder::max)},
                {"Mean",
                 [](Call& call) {
                   const Tensor total = fold_inputs(call, &GraphBuilder::add);
                   return Tensor{total.shape,
                                 call.graph.scale(
                                     total.value,
                                     point(1.0) / point(static_cast<double>(call.inputs.size())))};
                 }},
                {"Min", variadic(&GraphBuilder::min)},
                {"Mul", binary(&GraphBuilder::multiply)},
                {"Neg", unary([](Call& call, const Value& x) {
                   return call.graph.scale(x, {-1, -1});
                 })},
                {"Pow", raise},
                {"Reciprocal", unary(Op::reciprocal)},
                {"Sign", unary(Op::sign)},
                {"Sin", unary(Op::sin)},
                {"Sinh", unary(Op::sinh)},
                {"Sqrt", unary(Op::sqrt)},
                {"Sub", binary(&GraphBuilder::subtract)},
                {"Sum", variadic(&GraphBuilder::add)},
                {"Tan", unary(Op::tan)}};
  all.merge(activations());
  return all;
}

}  // namespace tessera::importer
