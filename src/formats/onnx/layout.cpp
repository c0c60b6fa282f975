// Operators that only reshape, pick, repeat or join elements.
#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "formats/onnx/operator.hpp"

namespace tessera::importer {
namespace {

Tensor reshaped(Tensor x, const Shape& shape) {
  if (size_of(shape, INT32_MAX) != x.value.size)
    throw InputError(fmt::format("its shape must hold the {} values of its input, but is {}",
                                 x.value.size, text_of(shape)));
  x.shape = shape;
  return x;
}

Shape counting(std::int64_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Each axis keeps all its coordinates, until its list is replaced.
std::vector<Shape> all_coordinates(const Shape& shape) {
  std::vector<Shape> lists(shape.size());
  std::ranges::transform(shape, lists.begin(), counting);
  return lists;
}

Tensor picked(GraphBuilder& graph, const Tensor& x, const std::vector<Shape>& lists) {
  Shape shape;
  for (const Shape& list : lists) shape.push_back(std::ssize(list));
  size_of(shape, x.value.is_constant() ? INT32_MAX / 8 : GraphBuilder::max_size);
  return {shape, graph.select(x.value, listed_indices(lists, strides_of(x.shape))), x.is_integer};
}

Tensor reshape(Call& call) {
  Shape shape = call.list("shape", 1).value_or(Shape{});
  const Tensor& x = call[0];
  if (!x.value.is_constant() && !shape.empty() && shape[0] == call.stated_batch)
    shape[0] = call.batch;
  for (std::size_t d = 0;
       call.integer("allowzero", 0) == 0 && d < std::min(shape.size(), x.shape.size()); ++d)
    shape[d] = shape[d] == 0 ? x.shape[d] : shape[d];
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    *free = x.value.size / std::max(size_of(shape, INT32_MAX), 1);
  }
  return reshaped(x, shape);
}

Tensor flatten(Call& call) {
  const Tensor& x = call[0];
  const std::int64_t given = call.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : x.axis(given);
  return reshaped(x, {size_of(x.shape, 0, axis), size_of(x.shape, axis, x.rank())});
}

Tensor squeeze(Call& call) {
  const Tensor& x = call[0];
  const std::optional<Shape> axes = call.list("axes", 1);
  std::vector<bool> is_named(x.rank(), !axes || axes->empty());
  for (const std::int64_t axis : axes.value_or(Shape{})) is_named[x.axis(axis)] = true;
  Shape shape;
  for (int d = 0; d < x.rank(); ++d) {
    if (!is_named[d] || x.shape[d] != 1) shape.push_back(x.shape[d]);
  }
  return reshaped(x, shape);
}

Tensor unsqueeze(Call& call) {
  const Shape axes = call.list("axes", 1).value_or(Shape{});
  Tensor longer{Shape(call[0].shape.size() + axes.size(), -1)};
  for (const std::int64_t axis : axes) longer.shape[longer.axis(axis)] = 1;
  for (const std::int64_t side : call[0].shape) *std::ranges::find(longer.shape, -1) = side;
  return reshaped(call[0], longer.shape);
}

Tensor transpose(Call& call) {
  Shape reversed = counting(call[0].rank());
  std::ranges::reverse(reversed);
  return transposed(call.graph, call[0], call.list("perm").value_or(reversed));
}

Tensor slice(Call& call) {
  const Tensor& x = call[0];
  const Shape starts = call.list("starts", 1).value_or(Shape{}),
              ends = call.list("ends", 2).value_or(Shape{});
  const Shape axes = call.list("axes", 3).value_or(counting(std::ssize(starts)));
  const Shape steps = call.list("steps", 4).value_or(Shape(starts.size(), 1));
  require(ends.size() == starts.size() && axes.size() == starts.size() &&
              steps.size() == starts.size() && std::ranges::count(steps, 0) == 0,
          "its starts, ends, axes and steps do not fit together");
  std::vector<Shape> lists = all_coordinates(x.shape);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t side = x.shape[x.axis(axes[i])], step = steps[i];
    const auto place = [&](std::int64_t given, std::int64_t least) {
      return std::min(std::max(given < 0 ? given + side : given, least),
                      step > 0 ? side : side - 1);
    };
    const std::int64_t end = place(ends[i], step > 0 ? 0 : -1);
    Shape& list = lists[x.axis(axes[i])] = {};
    for (std::int64_t at = place(starts[i], 0); step > 0 ? at < end : at > end; at += step)
      list.push_back(at);
  }
  return picked(call.graph, x, lists);
}

Tensor split_parts(Call& call) {
  const Tensor& x = call[0];
  const int axis = x.axis(call.integer("axis", 0));
  const std::int64_t side = x.shape[axis], parts = call.node.output_size(),
                     each = (side + parts - 1) / parts;
  Shape equal(parts, each);
  equal.back() = side - each * (parts - 1);
  const Shape sizes = call.list("split", 1).value_or(equal);
  require(std::ssize(sizes) == parts && std::ranges::min(sizes) >= 0 &&
              std::reduce(sizes.begin(), sizes.end()) == side,
          "its parts do not add up to its input");
  std::vector<Shape> lists = all_coordinates(x.shape);
  std::vector<Tensor> made;
  std::int64_t first = 0;
  for (const std::int64_t size : sizes) {
    lists[axis] = counting(size);
    for (std::int64_t& at : lists[axis]) at += first;
    made.push_back(picked(call.graph, x, lists));
    first += size;
  }
  call.further_outputs.assign(made.begin() + 1, made.end());
  return made[0];
}

Tensor concat(Call& call) {
  const int axis = call[0].axis(call.integer("axis", 1));
  Shape shape = call[0].shape;
  shape[axis] = 0;
  const Shape others = shape;
  std::vector<Value> parts;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    Shape own = call[i].shape;
    if (own.size() == shape.size()) shape[axis] += std::exchange(own[axis], 0);
    require(own == others, fmt::format("the shapes {} and {} do not fit together",
                                       text_of(call[0].shape), text_of(call[i].shape)));
    parts.push_back(call[i].value);
  }
  std::vector<int> indices;
  indices.reserve(size_of(shape));
  const int rows = size_of(shape, 0, axis);
  for (int row = 0; row < rows; ++row) {
    int first = 0;
    for (const Value& part : parts) {
      for (int i = 0; i < part.size / rows; ++i)
        indices.push_back(first + row * (part.size / rows) + i);
      first += part.size;
    }
  }
  return {shape, call.graph.select(call.graph.concatenate(parts), indices), call[0].is_integer};
}

Tensor tile(Call& call) {
  const Shape repeats = call.integers(1);
  require(repeats.size() == call[0].shape.size(), "it needs a count for each axis");
  std::vector<Shape> lists;
  for (std::size_t d = 0; d < repeats.size(); ++d) {
    lists.push_back(counting(size_of({call[0].shape[d], repeats[d]})));
    for (std::int64_t& at : lists.back()) at %= call[0].shape[d];
  }
  return picked(call.graph, call[0], lists);
}

// Returns -1 for a place that takes the constant.
std::int64_t padded_coordinate(const std::string& mode, std::int64_t at, std::int64_t side) {
  if (at >= 0 && at < side) return at;
  if (mode == "constant" || side == 0) return -1;
  if (mode == "edge" || side == 1) return at < 0 ? 0 : side - 1;
  if (mode == "wrap") return (at % side + side) % side;
  require(mode == "reflect", "its mode is unknown");
  const std::int64_t within = std::abs(at) % (2 * side - 2);
  return within < side ? within : 2 * side - 2 - within;
}

Tensor pad(Call& call) {
  const Tensor& x = call[0];
  const Shape pads = call.list("pads", 1).value_or(Shape{}),
              axes = call.list("axes", 3).value_or(counting(x.rank()));
  require(pads.size() == 2 * axes.size(), "it needs two pads for each axis");
  const std::string mode = call.text("mode", "constant");
  std::vector<Shape> lists = all_coordinates(x.shape);
  Shape shape = x.shape;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = x.axis(axes[i]);
    require(mode == "constant" || std::min(pads[i], pads[axes.size() + i]) >= 0 ||
                std::max(pads[i], pads[axes.size() + i]) <= 0,
            "runtimes differ on an axis that it both cuts and pads; do that in two nodes");
    shape[axis] = x.shape[axis] + pads[i] + pads[axes.size() + i];
    size_of(shape);
    lists[axis] = counting(shape[axis]);
    for (std::int64_t& at : lists[axis]) at = padded_coordinate(mode, at - pads[i], x.shape[axis]);
  }
  const Value filler =
      call.has(2) ? call[2].value : Value(1, kernels::point(call.real("value", 0)));
  require(filler.size == 1, "its constant must be one number");
  std::vector<int> indices = listed_indices(lists, strides_of(x.shape));
  std::ranges::replace(indices, -1, x.value.size);
  return {shape, call.graph.select(call.graph.concatenate({x.value, filler}), indices),
          x.is_integer};
}

}  // namespace

Tensor transposed(GraphBuilder& graph, const Tensor& x, const Shape& order) {
  require(std::ranges::is_permutation(order, counting(x.rank())),
          "its permutation does not fit its input");
  const Shape own = strides_of(x.shape);
  Shape shape, strides;
  for (const std::int64_t axis : order) {
    shape.push_back(x.shape[axis]);
    strides.push_back(own[axis]);
  }
  return {shape, graph.select(x.value, strided_indices(shape, strides)), x.is_integer};
}

Tensor gather(Call& call, int axis) {
  const Tensor& x = call[0];
  std::vector<Shape> lists = all_coordinates(x.shape);
  lists[axis] = call.integers(1);
  for (std::int64_t& index : lists[axis]) {
    require(index >= -x.shape[axis] && index < x.shape[axis], "an index is out of range");
    if (index < 0) index += x.shape[axis];
  }
  Tensor result = picked(call.graph, x, lists);
  result.shape.insert(result.shape.erase(result.shape.begin() + axis), call[1].shape.begin(),
                      call[1].shape.end());
  return result;
}

Operators layout_operators() {
  return {
      {"Concat", concat},
      {"Expand",
       [](Call& call) {
         const Shape shape = broadcast_shape(call[0].shape, call.integers(1));
         return Tensor{shape, broadcast(call.graph, call[0], shape), call[0].is_integer};
       }},
      {"Flatten", flatten},
      {"Gather", [](Call& call) { return gather(call, call[0].axis(call.integer("axis", 0))); }},
      {"Pad", pad},
      {"Reshape", reshape},
      {"Slice", slice},
      {"Split", split_parts},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze}};
}

}  // namespace tessera::importer
