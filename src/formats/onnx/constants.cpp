// Constants, types, and the computations on shapes that exporters leave in a graph.
#include <fmt/core.h>

#include "formats/onnx/operator.hpp"
#include "formats/onnx/weights.hpp"

namespace tessera::importer {
namespace {

Tensor integer_tensor(Shape shape, const Shape& values) {
  return {std::move(shape), Value(Constants(std::vector<double>(values.begin(), values.end()))),
          true};
}

Tensor constant(Call& call) {
  if (const auto* stored = call.attribute("value")) return decode(stored->t());
  if (call.attribute("value_floats") != nullptr) return call.reals("value_floats");
  if (const auto values = call.list("value_ints"))
    return integer_tensor({std::ssize(*values)}, *values);
  if (call.attribute("value_int") != nullptr)
    return integer_tensor({}, {call.integer("value_int", 0)});
  require(call.attribute("value_float") != nullptr, "its value must be a dense tensor of numbers");
  return {{}, {1, kernels::point(call.real("value_float", 0))}};
}

Tensor constant_of_shape(Call& call) {
  const auto* stored = call.attribute("value");
  const Tensor one = stored != nullptr ? decode(stored->t()) : Tensor{{}, {1, {0, 0}}};
  require(one.value.size == 1, "its value must be one number");
  const Shape shape = call.integers(0);
  return {shape, {size_of(shape), (*one.value.constants)[0]}, one.is_integer};
}

Tensor shape_of(Call& call) {
  const Shape& shape = call[0].shape;
  const auto place = [&](std::int64_t given) {
    return std::clamp<std::int64_t>(given < 0 ? given + std::ssize(shape) : given, 0,
                                    std::ssize(shape));
  };
  const std::int64_t first = place(call.integer("start", 0));
  const std::int64_t end = std::max(place(call.integer("end", INT32_MAX)), first);
  return integer_tensor({end - first}, {shape.begin() + first, shape.begin() + end});
}

Tensor range(Call& call) {
  const Shape first = call.integers(0), end = call.integers(1), step = call.integers(2);
  require(first.size() == 1 && end.size() == 1 && step.size() == 1 && step[0] != 0,
          "it needs three integers");
  Shape values;
  for (std::int64_t at = first[0]; step[0] > 0 ? at < end[0] : at > end[0]; at += step[0]) {
    require(values.size() < GraphBuilder::max_size, "its result is too large");
    values.push_back(at);
  }
  Tensor result = integer_tensor({std::ssize(values)}, values);
  result.is_integer = call[0].is_integer;
  return result;
}

// A step function of the inputs, which must be constants. Its value at both ends of each enclosure
// must be the same.
template <class Function>
Tensor stepwise(Call& call, std::size_t inputs, bool is_integer, const Function& function) {
  const Tensor &a = call[0], &b = call[inputs - 1];
  const Constants &x = call.constants(0), &y = call.constants(inputs - 1);
  const Shape shape = broadcast_shape(a.shape, b.shape);
  const std::vector<int> of_a = broadcast_indices(a.shape, shape),
                         of_b = broadcast_indices(b.shape, shape);
  std::vector<double> values(of_a.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Enclosed u = x[of_a[i]], v = y[of_b[i]];
    values[i] = function(u.lo, v.hi);
    require(values[i] == function(u.hi, v.lo) &&
                (inputs == 1 || (u.lo == u.hi && v.lo == v.hi) || is_empty(intersect(u, v))),
            "its result depends on how its constants are rounded");
  }
  return {shape, Value(Constants(std::move(values))), is_integer};
}

template <class Test>
auto logical(std::size_t inputs, Test test) {
  return [=](Call& call) {
    return stepwise(call, inputs, true, [&](double a, double b) { return test(a, b) ? 1.0 : 0.0; });
  };
}

auto rounding(double (*round)(double)) {
  return [=](Call& call) {
    return stepwise(call, 1, false, [&](double a, double) { return round(a); });
  };
}

// A weight that is cast to a narrower type is the rounded one, as if it were stored so.
Tensor narrowed(const Tensor& x, std::int64_t type) {
  using Proto = onnx::TensorProto;
  if (!x.value.is_constant() || x.is_integer ||
      (type != Proto::FLOAT && type != Proto::FLOAT16 && type != Proto::BFLOAT16))
    return x;
  const int digits = type == Proto::FLOAT     ? 24
                     : type == Proto::FLOAT16 ? 11
                                              : 8,
            top = type == Proto::FLOAT16 ? 15 : 127;
  std::vector<double> values(x.value.size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = x.value.constants->nearest(i);
    const int shift = digits - 1 - std::clamp(std::ilogb(value), 1 - top, top);
    values[i] = std::ldexp(std::nearbyint(std::ldexp(value, shift)), -shift);
    if (std::abs(values[i]) >= std::ldexp(2, top)) values[i] = std::copysign(HUGE_VAL, value);
  }
  return {x.shape, Value(Constants(std::move(values)))};
}

// Between floating-point types, a value that depends on the input stays the real number that it is.
Tensor cast(Call& call, bool to_integer, bool to_bool) {
  Tensor result = call[0];
  if (to_bool) return logical(1, [](double a, double) { return a != 0; })(call);
  if (to_integer && !result.is_integer) {
    require(result.value.is_constant(), "it rounds the network's values to integers");
    result = rounding(std::trunc)(call);
  }
  result.is_integer = to_integer;
  return result;
}

Tensor where(Call& call) {
  const Shape shape = broadcast_shape(call[0].shape, broadcast_shape(call[1].shape, call[2].shape));
  const Shape holds = call.integers(0);
  std::vector<int> indices = broadcast_indices(call[0].shape, shape);
  const std::vector<int> first = broadcast_indices(call[1].shape, shape),
                         second = broadcast_indices(call[2].shape, shape);
  for (std::size_t i = 0; i < indices.size(); ++i)
    indices[i] = holds[indices[i]] != 0 ? first[i] : call[1].value.size + second[i];
  return {shape, call.graph.select(call.graph.concatenate({call[1].value, call[2].value}), indices),
          call[1].is_integer};
}

Tensor dropout(Call& call) {
  require(!call.has(2) || call.integers(2) == Shape{0},
          "export the network for inference, not training");
  call.further_outputs = {{call[0].shape, {call[0].value.size, {1, 1}}, true}};
  return call[0];
}

}  // namespace

Operators constant_operators() {
  return {{"And", logical(2, std::logical_and<bool>())},
          {"Cast",
           [](Call& call) {
             const std::int64_t to = call.integer("to", onnx::TensorProto::FLOAT);
             require(to <= onnx::TensorProto::BFLOAT16 && to != onnx::TensorProto::STRING,
                     "it casts to an unsupported type");
             return narrowed(
                 cast(call, is_integer_type(static_cast<int>(to)), to == onnx::TensorProto::BOOL),
                 to);
           }},
          {"CastLike", [](Call& call) { return cast(call, call[1].is_integer, false); }},
          {"Ceil", rounding(std::ceil)},
          {"Constant", constant},
          {"ConstantOfShape", constant_of_shape},
          {"Dropout", dropout},
          {"Equal", logical(2, std::equal_to())},
          {"Floor", rounding(std::floor)},
          {"Greater", logical(2, std::greater())},
          {"Identity", [](Call& call) { return call[0]; }},
          {"Less", logical(2, std::less())},
          {"Not", logical(1, [](double a, double) { return a == 0; })},
          {"Or", logical(2, std::logical_or<bool>())},
          {"Range", range},
          {"Shape", shape_of},
          {"Size", [](Call& call) { return integer_tensor({}, {call[0].value.size}); }},
          {"Where", where}};
}

}  // namespace tessera::importer
