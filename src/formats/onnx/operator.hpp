// What an ONNX operator is given, to add itself to a graph. To support another, write its function
// and add a line to the table of its family's file. It needs no bounds and no gradient of its own.
#pragma once

#include <onnx/onnx_pb.h>

#include <functional>
#include <map>

#include "core/require.hpp"
#include "formats/onnx/tensor.hpp"

namespace tessera::importer {

// Its members throw InputError, which does not yet name the node.
struct Call {
  [[nodiscard]] bool has(std::size_t input) const { return input < inputs.size() && inputs[input]; }
  [[nodiscard]] const Tensor& operator[](std::size_t input) const;
  // These two are for an input that must not depend on the network's.
  [[nodiscard]] const Constants& constants(std::size_t input) const;
  [[nodiscard]] Shape integers(std::size_t input) const;

  [[nodiscard]] const onnx::AttributeProto* attribute(const std::string& name) const;
  [[nodiscard]] double real(const std::string& name, double default_value) const;
  [[nodiscard]] std::int64_t integer(const std::string& name, std::int64_t default_value) const;
  [[nodiscard]] std::string text(const std::string& name, const std::string& default_value) const;
  [[nodiscard]] Tensor reals(const std::string& name) const;
  // Later operator sets take many lists as inputs that earlier ones had as attributes.
  [[nodiscard]] std::optional<Shape> list(const std::string& name,
                                          std::size_t input = SIZE_MAX) const;

  const onnx::NodeProto& node;
  std::vector<std::optional<Tensor>> inputs;
  GraphBuilder& graph;
  std::int64_t opset;
  // A network that was exported for a batch of `stated_batch` rows is being read for `batch` rows.
  std::int64_t stated_batch, batch;
  std::vector<std::string>& classes;  // A classifier's tail names them here.
  std::vector<Tensor> further_outputs = {};
};

// Each returns its first output.
using Operators = std::map<std::string, std::function<Tensor(Call&)>>;

Operators elementwise_operators();
Operators constant_operators();
Operators layout_operators();
Operators product_operators();
Operators window_operators();
Operators reduction_operators();
Operators learning_operators();

// These serve several families.
Tensor combine(GraphBuilder& graph, Value (GraphBuilder::*operation)(const Value&, const Value&),
               const Tensor& a, const Tensor& b);
Tensor transposed(GraphBuilder& graph, const Tensor& x, const Shape& order);
Tensor gather(Call& call, int axis);
Tensor matrix_product(GraphBuilder& graph, Tensor a, Tensor b, bool transposes_b = false);
Tensor softmax(GraphBuilder& graph, const Tensor& x, const GraphBuilder::Groups& groups);

}  // namespace tessera::importer
