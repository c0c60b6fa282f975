#include "formats/onnx/tensor.hpp"

#include <fmt/core.h>

#include "core/require.hpp"

namespace tessera::importer {

int Tensor::axis(std::int64_t given) const {
  require(given >= -rank() && given < rank(),
          fmt::format("its axis {} is out of range for the shape {}", given, text_of(shape)));
  return static_cast<int>(given < 0 ? given + rank() : given);
}

// A side of 0 does not excuse the others, as they still give strides.
int size_of(const Shape& shape, double limit) {
  constexpr std::size_t max_rank = 32;
  double size = 1, extent = 1;
  for (const std::int64_t side : shape) {
    size *= static_cast<double>(side);
    extent *= side < 0 ? HUGE_VAL : std::max(static_cast<double>(side), 1.0);
  }
  if (extent > limit || shape.size() > max_rank)
    throw InputError(fmt::format(
        "the shape {} is invalid or too large; it may have {} dimensions and {}", text_of(shape),
        max_rank, counted(static_cast<std::uint64_t>(limit), "element")));
  return static_cast<int>(size);
}

int size_of(const Shape& shape, int first, int end) {
  return size_of(Shape(shape.begin() + first, shape.begin() + end), INT32_MAX);
}

std::string text_of(const Shape& shape) {
  std::vector<std::string> sides(shape.size());
  std::ranges::transform(shape, sides.begin(),
                         [](std::int64_t side) { return std::to_string(side); });
  return "[" + join(sides, ",") + "]";
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
  return strides;
}

std::vector<int> listed_indices(const std::vector<Shape>& lists, const Shape& strides) {
  std::vector<int> indices{0}, longer;
  for (std::size_t d = 0; d < lists.size(); ++d) {
    require(indices.size() * lists[d].size() <= INT32_MAX / 8, "its result is too large");
    longer.clear();
    for (const int outer : indices) {
      for (const std::int64_t own : lists[d])
        longer.push_back(outer < 0 || own < 0 ? -1 : static_cast<int>(outer + own * strides[d]));
    }
    indices.swap(longer);
  }
  return indices;
}

std::vector<int> strided_indices(const Shape& shape, const Shape& strides, std::int64_t first) {
  std::vector<int> indices{static_cast<int>(first)}, longer;
  if (size_of(shape, INT32_MAX / 8) == 0) return {};
  for (std::size_t d = 0; d < shape.size(); ++d) {
    longer.clear();
    for (const int outer : indices) {
      for (std::int64_t i = 0; i < shape[d]; ++i)
        longer.push_back(static_cast<int>(outer + i * strides[d]));
    }
    indices.swap(longer);
  }
  return indices;
}

Shape broadcast_shape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shape(b, a);
  Shape shape = a;
  for (std::size_t d = 0; d < b.size(); ++d) {
    std::int64_t& side = shape[d + a.size() - b.size()];
    if (side != b[d] && side != 1 && b[d] != 1)
      throw InputError(
          fmt::format("the shapes {} and {} do not fit together", text_of(a), text_of(b)));
    if (side == 1) side = b[d];
  }
  size_of(shape);
  return shape;
}

std::vector<int> broadcast_indices(const Shape& from, const Shape& to) {
  require(broadcast_shape(from, to) == to,
          fmt::format("the shape {} does not fit into {}", text_of(from), text_of(to)));
  Shape strides = strides_of(from);
  for (std::size_t d = 0; d < from.size(); ++d) strides[d] = from[d] == 1 ? 0 : strides[d];
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return strided_indices(to, strides);
}

Value broadcast(GraphBuilder& graph, const Tensor& tensor, const Shape& to) {
  return tensor.shape == to ? tensor.value
                            : graph.select(tensor.value, broadcast_indices(tensor.shape, to));
}

GraphBuilder::Groups groups_along(const Shape& shape, const std::vector<bool>& is_reduced) {
  require(size_of(shape) > 0, "its input is empty");
  Shape kept = shape;
  for (std::size_t d = 0; d < shape.size(); ++d) kept[d] = is_reduced[d] ? 1 : shape[d];
  GraphBuilder::Groups groups(size_of(kept));
  int index = 0;
  for (const int group : broadcast_indices(kept, shape)) groups[group].push_back(index++);
  return groups;
}

}  // namespace tessera::importer
