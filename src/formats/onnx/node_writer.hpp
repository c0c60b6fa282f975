// Adds nodes and constants to an ONNX graph, and names their values.
#pragma once

#include <fmt/core.h>

#include "formats/onnx/model_file.hpp"

namespace tessera {

struct NodeWriter {
  using AttributeProto = onnx::AttributeProto;
  using TensorProto = onnx::TensorProto;
  using Integers = std::vector<std::int64_t>;
  using Value = std::string;

  explicit NodeWriter(onnx::GraphProto& to) : graph(to) {}

  onnx::NodeProto& last() { return *graph.mutable_node()->rbegin(); }

  Value node(const char* type, const std::vector<Value>& inputs,
             std::initializer_list<std::pair<const char*, std::int64_t>> attributes = {}) {
    onnx::NodeProto& made = *graph.add_node();
    made.set_op_type(type);
    for (const Value& input : inputs) made.add_input(input);
    made.add_output(fmt::format("value{}", graph.node_size()));
    for (const auto& [name, value] : attributes)
      add_attribute(made, name, AttributeProto::INT).set_i(value);
    return made.output(0);
  }
  void set_list(const char* name, const Integers& values) {
    AttributeProto& list = add_attribute(last(), name, AttributeProto::INTS);
    for (const std::int64_t value : values) list.add_ints(value);
  }
  Value cast(const Value& value, TensorProto::DataType type) {
    return node("Cast", {value}, {{"to", type}});
  }
  Value gather(const Value& value, const Integers& places, int axis) {
    return node("Gather", {value, integers(places)}, {{"axis", axis}});
  }

  TensorProto& constant(TensorProto::DataType type, const Integers& shape) {
    TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(fmt::format("constant{}", graph.initializer_size()));
    tensor.set_data_type(type);
    for (const std::int64_t side : shape) tensor.add_dims(side);
    return tensor;
  }
  Value integers(const Integers& values) {
    TensorProto& tensor = constant(TensorProto::INT64, {std::ssize(values)});
    for (const std::int64_t value : values) tensor.add_int64_data(value);
    return tensor.name();
  }
  Value reals(const std::vector<double>& values, const Integers& shape,
              TensorProto::DataType type = TensorProto::DOUBLE) {
    TensorProto& tensor = constant(type, shape);
    for (const double value : values) {
      if (type == TensorProto::DOUBLE) {
        tensor.add_double_data(value);
      } else {
        tensor.add_float_data(static_cast<float>(value));
      }
    }
    return tensor.name();
  }
  Value real(double value) { return reals({value}, {}); }

  onnx::GraphProto& graph;
};

}  // namespace tessera
