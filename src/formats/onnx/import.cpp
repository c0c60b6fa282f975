#include "formats/onnx/import.hpp"

#include <fmt/core.h>

#include <numeric>
#include <set>

#include "formats/onnx/float32.hpp"
#include "formats/onnx/weights.hpp"

namespace tessera::importer {
namespace {

const Operators& operators() {
  static const Operators all = [] {
    Operators merged;
    for (const auto family :
         {constant_operators, elementwise_operators, layout_operators, learning_operators,
          product_operators, reduction_operators, window_operators})
      merged.merge(family());
    return merged;
  }();
  return all;
}

void require_supported(const onnx::GraphProto& graph) {
  std::set<std::string> unsupported;
  for (const onnx::NodeProto& node : graph.node()) {
    if (!node.domain().empty() && node.domain() != "ai.onnx" && node.domain() != "ai.onnx.ml") {
      unsupported.insert(node.domain() + "." + node.op_type());
    } else if (!operators().contains(node.op_type())) {
      unsupported.insert(node.op_type());
    }
  }
  require(
      unsupported.empty(),
      fmt::format(
          "unsupported operator {}; for the supported ones, run: tessera supports --onnx-operators",
          join({unsupported.begin(), unsupported.end()}, ", ")));
}

// Old exporters list the weights among the inputs too.
std::vector<const onnx::ValueInfoProto*> real_inputs(const onnx::GraphProto& graph) {
  std::set<std::string> stored;
  for (const onnx::TensorProto& tensor : graph.initializer()) stored.insert(tensor.name());
  std::vector<const onnx::ValueInfoProto*> found;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!stored.contains(input.name())) found.push_back(&input);
  }
  return found;
}

// A side that is not stated is 0 or less.
Shape stated_shape(const onnx::ValueInfoProto& input) {
  if (!input.type().tensor_type().has_shape()) return {0, 0};
  Shape shape;
  for (const auto& side : input.type().tensor_type().shape().dim())
    shape.push_back(side.dim_value());
  return shape;
}

class Importer {
 public:
  Importer(const onnx::ModelProto& model, std::int64_t batch, Arithmetic arithmetic)
      : graph_(model.graph()),
        stated_batch_(stated_batch(model)),
        batch_(batch),
        arithmetic_(arithmetic) {
    for (const onnx::OperatorSetIdProto& set : model.opset_import()) {
      if (set.domain().empty() || set.domain() == "ai.onnx") opset_ = set.version();
    }
    for (const onnx::TensorProto& tensor : graph_.initializer()) stored_[tensor.name()] = &tensor;
  }

  OnnxNetwork read(const std::string& file) {
    std::string where = file;
    try {
      require_supported(graph_);
      GraphBuilder builder = take_inputs();
      for (int n = 0; n < graph_.node_size(); ++n) {
        const onnx::NodeProto& node = graph_.node(n);
        where = fmt::format("{}, node {} ({})", file,
                            node.name().empty() ? std::to_string(n) : node.name(), node.op_type());
        check_interrupt();
        follow(node, builder);
      }
      where = file;
      take_outputs(builder);
      return std::move(network_);
    } catch (const InputError& error) {
      throw InputError(where + ": " + error.what());
    }
  }

 private:
  [[nodiscard]] bool is_real() const { return arithmetic_ == Arithmetic::real; }

  // Where the length of a row is not stated, it is what the first weights take.
  [[nodiscard]] std::int64_t row_length() const {
    for (const onnx::NodeProto& node : graph_.node()) {
      if ((node.op_type() != "Gemm" && node.op_type() != "MatMul") || node.input_size() < 2)
        continue;
      const bool is_first = stored_.contains(node.input(0));
      const auto weights = stored_.find(node.input(is_first ? 0 : 1));
      if (weights == stored_.end() || weights->second->dims_size() != 2) break;
      const bool is_transposed = std::ranges::any_of(
          node.attribute(),
          [](const onnx::AttributeProto& one) { return one.name() == "transB" && one.i() != 0; });
      return weights->second->dims(is_first || is_transposed ? 1 : 0);
    }
    return 0;
  }

  GraphBuilder take_inputs() {
    const auto inputs = real_inputs(graph_);
    require(!inputs.empty(), "the graph has no input");
    double total = 0;
    for (const onnx::ValueInfoProto* input : inputs) {
      Shape shape = stated_shape(*input);
      if (!shape.empty() && shape.back() <= 0 && inputs.size() == 1) shape.back() = row_length();
      require(shape.size() < 2 || shape.back() > 0,
              fmt::format("the size of its input {} is not stated; export it with a fixed size",
                          quoted_text(input->name())));
      for (std::int64_t& side : shape) side = std::max<std::int64_t>(side, 1);
      if (stated_batch_ > 1) shape[0] = batch_;
      network_.inputs.push_back({input->name(), shape, size_of(shape)});
      total += size_of(shape);
    }
    require(total <= GraphBuilder::max_size, "its inputs have more than 16,777,216 elements");
    GraphBuilder builder(static_cast<int>(total));
    int first = 0;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const OnnxNetwork::Port& port = network_.inputs[i];
      std::vector<int> indices(port.size);
      std::iota(indices.begin(), indices.end(), first);
      first += port.size;
      const int type = inputs[i]->type().tensor_type().elem_type();
      const Value value = builder.select(builder.input(), indices);
      known_[port.name] = {port.shape,
                           is_real() ? value : Float32Runtime::round_input(builder, value, type),
                           is_integer_type(type)};
    }
    return builder;
  }

  // Weights are decoded for each use, so that the dense form of a sparse matrix does not last.
  [[nodiscard]] Tensor tensor_named(const std::string& name) const {
    if (known_.contains(name)) return known_.at(name);
    require(stored_.contains(name),
            quoted_text(name) +
                " is no input, no dense weight and no supported output of an earlier node");
    return decode(*stored_.at(name));
  }

  // A class's number may only be reshaped, or looked up among the classes' names.
  Tensor pass_label_on(const Call& call) {
    const std::string& type = call.node.op_type();
    if ((type == "ArrayFeatureExtractor" || type == "Gather") && call[1].is_label) {
      const Constants& labels = call.constants(0);
      network_.classes = call[0].texts;
      for (std::size_t i = network_.classes.size(); i < labels.size(); ++i)
        network_.classes.push_back(fmt::format("{}", labels.nearest(i)));
      return call[1];
    }
    require(
        std::set<std::string>{"Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
                .contains(type) &&
            call[0].is_label,
        "it computes with the number of a class, which is supported only as the network's output");
    return call[0];
  }

  void follow(const onnx::NodeProto& node, GraphBuilder& builder) {
    require(node.output_size() > 0, "it has no output");
    Call call{node, {}, builder, opset_, stated_batch_, batch_, network_.classes};
    bool takes_label = false;
    for (const std::string& name : node.input()) {
      const auto& input =
          call.inputs.emplace_back(name.empty() ? std::nullopt : std::optional(tensor_named(name)));
      takes_label = takes_label || (input && input->is_label);
    }
    const auto& exact = operators().at(node.op_type());
    known_[node.output(0)] = takes_label ? pass_label_on(call)
                             : is_real() ? exact(call)
                                         : runtime_.run(call, exact);
    for (int i = 1; i < node.output_size() && i <= std::ssize(call.further_outputs); ++i)
      known_[node.output(i)] = call.further_outputs[i - 1];
  }

  // A label is no function of real numbers. It is left out if the one other output has the scores
  // that it is chosen by, so that nothing is lost.
  void take_outputs(GraphBuilder& builder) {
    std::vector<Tensor> outputs;
    std::map<std::string, Tensor> labels;
    for (const onnx::ValueInfoProto& output : graph_.output()) {
      const Tensor tensor = tensor_named(output.name());
      if (tensor.is_label) labels[output.name()] = tensor;
      if (tensor.is_label || tensor.value.size == 0) continue;
      network_.outputs.push_back({output.name(), tensor.shape, tensor.value.size});
      outputs.push_back(tensor);
    }
    for (const auto& [name, label] : labels)
      require(outputs.size() == 1 && outputs[0].order() == label.order(),
              fmt::format("its output {} is chosen by an ArgMax, which has no bounds; export the "
                          "network without it, or with only "
                          "the scores that it chooses among beside it",
                          quoted_text(name)));
    require(!outputs.empty(), "the graph has no output");
    network_.has_label = !labels.empty();
    network_.is_decision = network_.has_label && outputs[0].is_decision;
    std::vector<Value> values(outputs.size());
    std::ranges::transform(outputs, values.begin(), &Tensor::value);
    network_.is_normalised = outputs.size() == 1 && outputs[0].sums_to_one;
    std::optional<Value> logits = outputs.size() == 1 && arithmetic_ != Arithmetic::float32
                                      ? outputs[0].logits
                                      : std::nullopt;
    if (logits && !is_real()) logits = Float32Runtime::blur_logits(builder, *logits);
    network_.graph = logits ? builder.finish(*logits, logits->size == 1 ? Activation::logistic
                                                                        : Activation::softmax)
                            : builder.finish(builder.concatenate(values));
    if (!is_real()) runtime_.finish(network_.graph);
    if (!network_.has_label ||
        std::ssize(network_.classes) != (network_.is_decision ? 2 : network_.graph.outputs()) ||
        std::set(network_.classes.begin(), network_.classes.end()).size() < network_.classes.size())
      network_.classes.clear();
  }

  const onnx::GraphProto& graph_;
  std::int64_t stated_batch_, batch_, opset_ = 1;
  Arithmetic arithmetic_;
  Float32Runtime runtime_;
  std::map<std::string, const onnx::TensorProto*> stored_;
  std::map<std::string, Tensor> known_;
  OnnxNetwork network_;
};

}  // namespace

std::int64_t stated_batch(const onnx::ModelProto& model) {
  std::set<std::int64_t> firsts;
  for (const onnx::ValueInfoProto* input : real_inputs(model.graph())) {
    const Shape shape = stated_shape(*input);
    firsts.insert(shape.size() > 1 ? std::max<std::int64_t>(shape[0], 1) : 1);
  }
  return firsts.size() == 1 ? *firsts.begin() : 1;
}

OnnxNetwork import_model(const onnx::ModelProto& model, std::int64_t batch, const std::string& file,
                         Arithmetic arithmetic) {
  return Importer(model, batch, arithmetic).read(file);
}

}  // namespace tessera::importer

std::vector<std::string> tessera::onnx_operators() {
  std::vector<std::string> names;
  for (const auto& [name, function] : importer::operators()) names.push_back(name);
  return names;
}
