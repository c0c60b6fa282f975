#include "onnx/read.hpp"

#include <fmt/core.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

const std::map<std::string, Activation> activations{
    {"Relu", Activation::relu}, {"Tanh", Activation::tanh}, {"Sigmoid", Activation::logistic}};

bool is_supported(const onnx::NodeProto& node) {
  const std::string& type = node.op_type();
  return (node.domain().empty() || node.domain() == "ai.onnx") &&
         (type == "Gemm" || type == "MatMul" || type == "Add" || activations.contains(type));
}

double attribute(const onnx::NodeProto& node, const std::string& name, double fallback) {
  for (const onnx::AttributeProto& given : node.attribute()) {
    if (given.name() == name) return given.has_f() ? given.f() : static_cast<double>(given.i());
  }
  return fallback;
}

template <class T, class Listed>
std::vector<double> numbers_of(const std::string& raw, const Listed& listed) {
  if (raw.empty()) return {listed.begin(), listed.end()};
  std::vector<T> values(raw.size() / sizeof(T));
  std::memcpy(values.data(), raw.data(), values.size() * sizeof(T));
  return {values.begin(), values.end()};
}

struct Tensor {
  std::vector<std::int64_t> shape;
  std::vector<double> values;
};

// Follows the graph from its input, one node at a time.
class Chain {
 public:
  Chain(std::string file, const onnx::GraphProto& graph) : where_(std::move(file)), graph_(graph) {
    for (const onnx::TensorProto& tensor : graph.initializer()) weights_[tensor.name()] = &tensor;
  }

  Network read() {
    require_supported();
    find_input();
    const std::string file = where_;
    for (int n = 0; n < graph_.node_size(); ++n) {
      const onnx::NodeProto& node = graph_.node(n);
      where_ = fmt::format("{}, node {} ({})", file,
                           node.name().empty() ? std::to_string(n) : node.name(), node.op_type());
      follow(node);
    }
    where_ = file;
    require(
        graph_.output_size() == 1 && graph_.output(0).name() == value_ && !network_.layers.empty(),
        "the graph must have one output, made by its last node");
    return std::move(network_);
  }

 private:
  void require(bool holds, const std::string& problem) const {
    if (!holds) throw InputError(where_ + ": " + problem);
  }

  void require_supported() const {
    std::set<std::string> unsupported;
    for (const onnx::NodeProto& node : graph_.node()) {
      if (!is_supported(node))
        unsupported.insert(node.domain().empty() ? node.op_type()
                                                 : node.domain() + "." + node.op_type());
    }
    require(unsupported.empty(),
            fmt::format("unsupported operator {}; export the network with only Gemm, MatMul, Add, "
                        "Relu, Tanh and Sigmoid",
                        join({unsupported.begin(), unsupported.end()}, ", ")));
  }

  void find_input() {
    int found = 0;
    for (const onnx::ValueInfoProto& input : graph_.input()) {
      if (weights_.contains(input.name())) continue;
      ++found;
      value_ = input.name();
      const auto& sizes = input.type().tensor_type().shape().dim();
      for (int d = 1; d + 1 < sizes.size(); ++d) {
        require(sizes[d].dim_value() <= 1, "the input must be a vector, or a batch of vectors");
      }
      flat_ = sizes.size() == 1;
      if (!sizes.empty()) width_ = sizes.rbegin()->dim_value();
    }
    require(found == 1, fmt::format("the graph has {} inputs, and must have one", found));
  }

  [[nodiscard]] Tensor tensor(const std::string& name) const {
    require(
        weights_.contains(name),
        fmt::format("'{}' is not a stored weight; the graph must be one chain of layers", name));
    const onnx::TensorProto& stored = *weights_.at(name);
    require(stored.data_location() != onnx::TensorProto::EXTERNAL,
            fmt::format("'{}' is kept in another file; save the network as one file", name));
    const bool single = stored.data_type() == onnx::TensorProto::FLOAT;
    require(single || stored.data_type() == onnx::TensorProto::DOUBLE,
            fmt::format("'{}' must be float or double", name));
    Tensor read{{stored.dims().begin(), stored.dims().end()},
                single ? numbers_of<float>(stored.raw_data(), stored.float_data())
                       : numbers_of<double>(stored.raw_data(), stored.double_data())};
    double size = 1;
    for (const std::int64_t side : read.shape)
      size *= static_cast<double>(std::max<std::int64_t>(side, 0));
    require(
        size > 0 && size == static_cast<double>(read.values.size()),
        fmt::format("'{}' has {} values where its shape needs {}", name, read.values.size(), size));
    require(std::ranges::all_of(read.values, [](double x) { return std::isfinite(x); }),
            fmt::format("'{}' holds a value that is infinite or not a number", name));
    return read;
  }

  void follow(const onnx::NodeProto& node) {
    const std::string& type = node.op_type();
    const int operands = activations.contains(type) ? 1 : 2;
    require(node.output_size() == 1 && node.input_size() >= operands &&
                node.input_size() <= operands + (type == "Gemm" ? 1 : 0),
            "it has the wrong number of inputs or outputs");
    const bool first = node.input(0) == value_;
    require(first || (operands == 2 && node.input(1) == value_),
            "it does not take the value before it; the graph must be one chain of layers");
    if (operands == 1) {
      open_layer().activation = activations.at(type);
    } else if (type == "Add") {
      add(tensor(node.input(first ? 1 : 0)), 1);
    } else if (type == "MatMul") {
      require(first || flat_, "weights may come first only before a plain vector");
      multiply(tensor(node.input(first ? 1 : 0)), !first, 1);
    } else {
      require(first && attribute(node, "transA", 0) == 0,
              "the data must be its first operand, not transposed");
      multiply(tensor(node.input(1)), attribute(node, "transB", 0) != 0,
               attribute(node, "alpha", 1));
      if (node.input_size() == 3 && !node.input(2).empty())
        add(tensor(node.input(2)), attribute(node, "beta", 1));
    }
    value_ = node.output(0);
  }

  [[nodiscard]] double scaled(double value, double factor) const {
    const double product = value * factor;
    require(std::fma(value, factor, -product) == 0 &&
                (factor == 1 || std::isnormal(product) || value == 0 || factor == 0),
            "alpha or beta times a weight is not exact; multiply them into the weights");
    return product;
  }

  void multiply(const Tensor& matrix, bool row_per_output, double factor) {
    require(matrix.shape.size() == 2, "its weights must be a matrix");
    const std::int64_t inputs = matrix.shape[row_per_output ? 1 : 0];
    const std::int64_t outputs = matrix.shape[row_per_output ? 0 : 1];
    require(width_ <= 0 || inputs == width_,
            fmt::format("its weights take {} values, but it is given {}", inputs, width_));
    Layer layer{
        static_cast<int>(inputs), static_cast<int>(outputs), {}, std::vector<double>(outputs)};
    for (std::int64_t j = 0; j < outputs; ++j) {
      for (std::int64_t i = 0; i < inputs; ++i) {
        layer.weights.push_back(
            scaled(matrix.values[row_per_output ? j * inputs + i : i * outputs + j], factor));
      }
    }
    network_.layers.push_back(std::move(layer));
    width_ = outputs;
  }

  void add(const Tensor& bias, double factor) {
    const auto size = static_cast<std::int64_t>(bias.values.size());
    require(size == 1 || (size == width_ && bias.shape.back() == size),
            fmt::format("its bias must be one number or a row of {}", width_));
    flat_ = flat_ && bias.shape.size() <= 1;
    // Adding one bias to another would round.
    if (std::ranges::any_of(open_layer().biases, [](double x) { return x != 0; })) add_identity();
    for (std::int64_t j = 0; j < width_; ++j) {
      network_.layers.back().biases[j] = scaled(bias.values[size == 1 ? 0 : j], factor);
    }
  }

  // The last layer, or a new one if that is finished.
  Layer& open_layer() {
    if (network_.layers.empty() || network_.layers.back().activation != Activation::identity)
      add_identity();
    return network_.layers.back();
  }

  void add_identity() {
    require(width_ > 0 && width_ <= 8192,
            "it must follow a Gemm or MatMul, or an input of stated size up to 8,192");
    Tensor identity{{width_, width_}, std::vector<double>(width_ * width_)};
    for (std::int64_t i = 0; i < width_; ++i) identity.values[i * width_ + i] = 1;
    multiply(identity, true, 1);
  }

  std::string where_;
  const onnx::GraphProto& graph_;
  std::map<std::string, const onnx::TensorProto*> weights_;
  Network network_;
  std::string value_;       // the name of the chain's end
  std::int64_t width_ = 0;  // its length; 0 if not stated
  bool flat_ = false;       // whether it has no batch dimension
};

}  // namespace

Network read_onnx(const std::filesystem::path& path) {
  onnx::ModelProto model;
  // The operator sets follow the graph, so a file cut between the two lacks them.
  if (!model.ParseFromString(read_file(path)) || model.graph().node_size() == 0 ||
      (model.ir_version() >= 3 && model.opset_import_size() == 0)) {
    throw InputError(path.string() +
                     " is truncated, or is not an ONNX network; export or copy it again");
  }
  return Chain(path.string(), model.graph()).read();
}

}  // namespace tessera
