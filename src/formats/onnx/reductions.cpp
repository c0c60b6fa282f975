// Reductions, softmax and normalisations.
#include "formats/onnx/operator.hpp"

namespace tessera::importer {
namespace {

using kernels::Op;
using Groups = GraphBuilder::Groups;
using Reduce = std::function<Value(GraphBuilder&, const Value&, const Groups&)>;

constexpr Enclosed not_negative{0, HUGE_VAL};

std::vector<bool> axes_from(const Tensor& x, int first) {
  std::vector<bool> is_reduced(x.rank());
  for (int d = first; d < x.rank(); ++d) is_reduced[d] = true;
  return is_reduced;
}

Tensor reduced(Call& call, const std::vector<bool>& is_reduced, const Reduce& reduce) {
  const Tensor& x = call[0];
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) {
    if (!is_reduced[d] || call.integer("keepdims", 1) != 0)
      shape.push_back(is_reduced[d] ? 1 : x.shape[d]);
  }
  const std::string& type = call.node.op_type();
  require(
      !x.is_integer || (type != "ReduceMean" && type != "ReduceL2" && type != "ReduceLogSumExp"),
      "it rounds its result to an integer");
  return {shape, reduce(call.graph, x.value, groups_along(x.shape, is_reduced)), x.is_integer};
}

auto over_axes(const Reduce& reduce) {
  return [reduce](Call& call) {
    const Shape axes = call.list("axes", 1).value_or(Shape{});
    std::vector<bool> is_reduced(call[0].rank(),
                                 axes.empty() && call.integer("noop_with_empty_axes", 0) == 0);
    for (const std::int64_t axis : axes) is_reduced[call[0].axis(axis)] = true;
    return reduced(call, is_reduced, reduce);
  };
}

auto over_places(const Reduce& reduce) {
  return [reduce](Call& call) { return reduced(call, axes_from(call[0], 2), reduce); };
}

Value means(GraphBuilder& graph, const Value& x, const Groups& groups) {
  const Value totals = graph.totals(x, groups);
  return graph.divide(totals, {totals.size, kernels::point(static_cast<double>(groups[0].size()))});
}

Value sums_of_squares(GraphBuilder& graph, const Value& x, const Groups& groups) {
  return graph.bounded(graph.totals(graph.apply(Op::square, x), groups), not_negative);
}

Value members(GraphBuilder& graph, const Value& x, const Groups& groups, std::size_t place) {
  std::vector<int> indices(groups.size());
  std::ranges::transform(groups, indices.begin(),
                         [&](const std::vector<int>& group) { return group[place]; });
  return graph.select(x, indices);
}

Value products(GraphBuilder& graph, const Value& x, const Groups& groups) {
  Value product = members(graph, x, groups, 0);
  for (std::size_t place = 1; place < groups[0].size(); ++place)
    product = graph.multiply(product, members(graph, x, groups, place));
  return product;
}

// Before operator set 13, it took all axes from the given one on.
Groups softmax_groups(const Call& call) {
  const Tensor& x = call[0];
  const int axis = x.axis(call.integer("axis", call.opset < 13 && x.rank() > 1 ? 1 : -1));
  std::vector<bool> is_reduced = axes_from(x, call.opset < 13 ? axis : x.rank());
  is_reduced[axis] = true;
  return groups_along(x.shape, is_reduced);
}

// No value is further from its group's mean than the root of the group's size, in deviations.
Tensor standardised(Call& call, int first_axis) {
  GraphBuilder& graph = call.graph;
  const Tensor& x = call[0];
  const Groups groups = groups_along(x.shape, axes_from(x, first_axis));
  const double epsilon = call.real("epsilon", 1e-5F);
  require(epsilon >= 0, "its epsilon is negative");
  const Value centred =
      graph.subtract(x.value, graph.spread(means(graph, x.value, groups), groups, x.value.size));
  const Value variance = graph.bounded(
      graph.shift(means(graph, graph.apply(Op::square, centred), groups), kernels::point(epsilon)),
      {epsilon, HUGE_VAL});
  const Value factor = graph.apply(Op::reciprocal, graph.apply(Op::sqrt, variance));
  const double limit = kernels::sqrt_up(static_cast<double>(groups[0].size()));
  return {x.shape,
          graph.bounded(graph.multiply(centred, graph.spread(factor, groups, x.value.size)),
                        {-limit, limit})};
}

// The channels are the dimension after the batch.
Tensor by_channel(const Call& call, std::size_t input) {
  Tensor tensor{call[input].shape, call[input].value};
  if (call[0].rank() > 2 && tensor.rank() == 1) tensor.shape.resize(call[0].rank() - 1, 1);
  return tensor;
}

Tensor scaled_and_shifted(GraphBuilder& graph, const Tensor& x, const Tensor& scale,
                          const Tensor& shift) {
  const Value scaled = graph.multiply(x.value, broadcast(graph, scale, x.shape));
  return {x.shape, graph.add(scaled, broadcast(graph, shift, x.shape))};
}

Tensor batch_normalisation(Call& call) {
  GraphBuilder& graph = call.graph;
  // Before operator set 14, further outputs meant that it normalises by the batch's own statistics.
  require(call.integer("training_mode", 0) == 0 &&
              (call.node.output_size() == 1 || call.node.output(1).empty()),
          "export the network for inference, not training");
  Tensor deviation = by_channel(call, 4);
  deviation.value =
      graph.shift(Value(call.constants(4)), kernels::point(call.real("epsilon", 1e-5F)));
  for (int i = 0; i < deviation.value.size; ++i)
    require(deviation.value.is_constant() && (*deviation.value.constants)[i].lo > 0,
            "a variance is not above 0");
  deviation.value = graph.apply(Op::sqrt, deviation.value);
  const Tensor scale = combine(graph, &GraphBuilder::divide, by_channel(call, 1), deviation);
  const Tensor moved = combine(graph, &GraphBuilder::multiply, by_channel(call, 3), scale);
  return scaled_and_shifted(graph, call[0], scale,
                            combine(graph, &GraphBuilder::subtract, by_channel(call, 2), moved));
}

}  // namespace

Tensor softmax(GraphBuilder& graph, const Tensor& x, const Groups& groups) {
  if (groups[0].size() == 1) return {x.shape, {x.value.size, {1, 1}}};
  return {.shape = x.shape,
          .value = graph.apply(Op::exp, graph.log_softmax(x.value, groups)),
          .ordered_as = groups.size() == 1 ? x.order() : -1,
          .sums_to_one = groups.size() == 1,
          .logits = groups.size() == 1 ? std::optional(x.value) : std::nullopt};
}

Operators reduction_operators() {
  return {
      {"BatchNormalization", batch_normalisation},
      {"GlobalAveragePool", over_places(means)},
      {"GlobalMaxPool", over_places(&GraphBuilder::maxima)},
      {"InstanceNormalization",
       [](Call& call) {
         return scaled_and_shifted(call.graph, standardised(call, 2), by_channel(call, 1),
                                   by_channel(call, 2));
       }},
      {"LayerNormalization",
       [](Call& call) {
         return scaled_and_shifted(call.graph,
                                   standardised(call, call[0].axis(call.integer("axis", -1))),
                                   call[1], call.has(2) ? call[2] : Tensor{{}, {1, {0, 0}}});
       }},
      {"LogSoftmax",
       [](Call& call) {
         const Groups groups = softmax_groups(call);
         return Tensor{.shape = call[0].shape,
                       .value = call.graph.log_softmax(call[0].value, groups),
                       .ordered_as = groups.size() == 1 ? call[0].order() : -1};
       }},
      {"ReduceL1", over_axes([](GraphBuilder& graph, const Value& x, const Groups& groups) {
         return graph.bounded(graph.totals(graph.apply({Op::relu, {-1, -1}}, x), groups),
                              not_negative);
       })},
      {"ReduceL2", over_axes([](GraphBuilder& graph, const Value& x, const Groups& groups) {
         return graph.apply(Op::sqrt, sums_of_squares(graph, x, groups));
       })},
      {"ReduceLogSumExp", over_axes([](GraphBuilder& graph, const Value& x, const Groups& groups) {
         return members(graph, graph.subtract(x, graph.log_softmax(x, groups)), groups, 0);
       })},
      {"ReduceMax", over_axes(&GraphBuilder::maxima)},
      {"ReduceMean", over_axes(means)},
      {"ReduceMin", over_axes([](GraphBuilder& graph, const Value& x, const Groups& groups) {
         return graph.scale(graph.maxima(graph.scale(x, {-1, -1}), groups), {-1, -1});
       })},
      {"ReduceProd", over_axes(products)},
      {"ReduceSum", over_axes(&GraphBuilder::totals)},
      {"ReduceSumSquare", over_axes(sums_of_squares)},
      {"Softmax", [](Call& call) { return softmax(call.graph, call[0], softmax_groups(call)); }}};
}

}  // namespace tessera::importer
