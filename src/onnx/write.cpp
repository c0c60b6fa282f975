#include "onnx/write.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "onnx/frame.hpp"

namespace tessera {
namespace {

// Takes the value before it, and constants. Of two, the first is a matrix with a row for each
// number of the second.
onnx::NodeProto& add_node(onnx::GraphProto& graph, const char* type,
                          const std::vector<std::vector<double>>& constants = {}) {
  const int number = graph.node_size();
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(type);
  node.add_input(number == 0 ? "x" : graph.node(number - 1).output(0));
  node.add_output(fmt::format("value{}", number));
  for (const std::vector<double>& values : constants) {
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(fmt::format("constant{}", graph.initializer_size()));
    tensor.set_data_type(onnx::TensorProto::FLOAT);
    const std::size_t rows = &values == &constants.back() ? 1 : constants.back().size();
    if (&values != &constants.back()) tensor.add_dims(static_cast<std::int64_t>(rows));
    tensor.add_dims(static_cast<std::int64_t>(values.size() / rows));
    for (const double value : values) tensor.add_float_data(static_cast<float>(value));
    node.add_input(tensor.name());
  }
  return node;
}

}  // namespace

std::string to_onnx(const PortableNetwork& portable) {
  onnx::ModelProto model = onnx_frame("mlp", portable.network.inputs(), portable.network.outputs(),
                                      {{"inputs", nlohmann::json(portable.inputs).dump()},
                                       {"classes", nlohmann::json(portable.classes).dump()},
                                       {onnx_note_key, portable.note}});
  onnx::GraphProto& graph = *model.mutable_graph();
  add_node(graph, "Sub", {portable.centres});
  add_node(graph, "Mul", {portable.scales});
  for (const Layer& layer : portable.network.layers) {
    onnx::AttributeProto& transposed =
        *add_node(graph, "Gemm", {layer.weights, layer.biases}).add_attribute();
    transposed.set_name("transB");
    transposed.set_type(onnx::AttributeProto::INT);
    transposed.set_i(1);
    const std::array types{"Identity", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Softmax"};
    if (layer.activation != Activation::identity)
      add_node(graph, types.at(static_cast<std::size_t>(layer.activation)));
  }
  if (portable.classes.empty()) {
    add_node(graph, "Mul", {{portable.output_scale}});
    add_node(graph, "Add", {{portable.output_centre}});
  }
  graph.mutable_node()->rbegin()->set_output(0, "y");

  return serialized(model, "use smaller --hidden layers");
}

}  // namespace tessera
