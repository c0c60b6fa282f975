// A tensor of an ONNX graph as the reader sees it: a shape over a vector in row-major order.
#pragma once

#include "ir/graph_builder.hpp"

namespace tessera::importer {

using Shape = std::vector<std::int64_t>;

struct Tensor {
  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  // Counts a negative axis from the end. Throws InputError if it is out of range.
  [[nodiscard]] int axis(std::int64_t given) const;

  [[nodiscard]] Graph::Id order() const { return ordered_as >= 0 ? ordered_as : value.node; }

  Shape shape = {};
  Value value = {};
  bool is_integer = false;
  // It stands for the class whose score in `value` is greatest, which is no real function.
  bool is_label = false;
  Graph::Id ordered_as = -1;  // another node, whose elements have the order of this one's
  bool is_binary = false;  // It is the scores of two classes, and they are each other's negatives.
  bool is_decision = false;  // It is the second of such scores.
  bool is_positive = false;  // It is set only for the scores of a linear classifier.
  bool sums_to_one = false;  // Its elements are probabilities of classes.
  // It is the softmax of all of these, or the logistic function of the only one.
  std::optional<Value> logits = std::nullopt;
  std::vector<std::string> texts = {};  // the elements of a constant of strings
};

// These throw InputError for a side that is negative, or a tensor with more elements than `limit`.
int size_of(const Shape& shape, double limit = GraphBuilder::max_size);
int size_of(const Shape& shape, int first, int end);
std::string text_of(const Shape& shape);

Shape strides_of(const Shape& shape);
// For each element of `shape`, `first` plus the sum of its coordinates times the strides.
std::vector<int> strided_indices(const Shape& shape, const Shape& strides, std::int64_t first = 0);
// The same, where each coordinate is first looked up in its axis's list. A negative one gives -1.
std::vector<int> listed_indices(const std::vector<Shape>& lists, const Shape& strides);

Shape broadcast_shape(const Shape& a, const Shape& b);
// For each element of `to`, the element of `from` that broadcasting gives it.
std::vector<int> broadcast_indices(const Shape& from, const Shape& to);
Value broadcast(GraphBuilder& graph, const Tensor& tensor, const Shape& to);

// The elements that differ only along the marked axes form a group.
GraphBuilder::Groups groups_along(const Shape& shape, const std::vector<bool>& is_reduced);

}  // namespace tessera::importer
