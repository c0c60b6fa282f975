// Builds ONNX files for tests.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

#include "tests/support/network.hpp"

namespace tessera::test {

class OnnxBuilder {
 public:
  explicit OnnxBuilder(const std::vector<int>& input_shape) {
    model.set_ir_version(8);
    model.add_opset_import()->set_version(13);
    onnx::ValueInfoProto& input = *graph().add_input();
    input.set_name(last);
    auto& shape = *input.mutable_type()->mutable_tensor_type()->mutable_shape();
    for (const int size : input_shape) shape.add_dim()->set_dim_value(size);
  }

  explicit OnnxBuilder(const Network& network) : OnnxBuilder({1, network.inputs()}) {
    for (const Layer& layer : network.layers) {
      node("Gemm", {last, weight({layer.outputs, layer.inputs}, layer.weights),
                    weight({layer.outputs}, layer.biases)});
      attribute("transB").set_i(1);
      const std::vector<std::string> names{"", "Relu", "Tanh", "Sigmoid", "Softmax"};
      if (layer.activation != Activation::identity)
        node(layer.leak != 0 ? "LeakyRelu" : names[static_cast<int>(layer.activation)], {last});
      if (layer.leak != 0) attribute("alpha").set_f(static_cast<float>(layer.leak));
    }
  }

  std::string weight(const std::vector<int>& shape, const std::vector<double>& values) {
    onnx::TensorProto& tensor = *graph().add_initializer();
    tensor.set_name("w" + std::to_string(graph().initializer_size()));
    tensor.set_data_type(onnx::TensorProto::DOUBLE);
    for (const int size : shape) tensor.add_dims(size);
    for (const double value : values) tensor.add_double_data(value);
    return tensor.name();
  }

  void node(const std::string& type, const std::vector<std::string>& inputs) {
    onnx::NodeProto& made = *graph().add_node();
    made.set_op_type(type);
    for (const std::string& input : inputs) made.add_input(input);
    last = "v" + std::to_string(graph().node_size());
    made.add_output(last);
  }

  // Of the last node.
  onnx::AttributeProto& attribute(const std::string& name) {
    onnx::AttributeProto& made = *graph().mutable_node()->rbegin()->add_attribute();
    made.set_name(name);
    return made;
  }

  onnx::GraphProto& graph() { return *model.mutable_graph(); }

  std::string bytes() {
    graph().clear_output();
    graph().add_output()->set_name(last);
    return model.SerializeAsString();
  }

  onnx::ModelProto model;
  std::string last = "x";
};

}  // namespace tessera::test
