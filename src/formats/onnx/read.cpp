#include "formats/onnx/read.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <numeric>
#include <set>

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include "core/files.hpp"
#include "core/interrupt.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "formats/onnx/constants.hpp"
#include "formats/onnx/write.hpp"
#include "ir/network_builder.hpp"

namespace tessera {
namespace {

using kernels::point;
using Node = onnx::NodeProto;

constexpr double max_values = 1 << 24;

// The operators that are supported, each with its least and greatest number of inputs.
const std::map<std::string, std::pair<int, int>> operators{
    {"Add", {2, 2}},      {"BatchNormalization", {5, 5}},
    {"Constant", {1, 0}}, {"Div", {2, 2}},
    {"Flatten", {1, 1}},  {"Gemm", {2, 3}},
    {"Identity", {1, 1}}, {"LeakyRelu", {1, 1}},
    {"MatMul", {2, 2}},   {"Mul", {2, 2}},
    {"Relu", {1, 1}},     {"Reshape", {2, 2}},
    {"Sigmoid", {1, 1}},  {"Softmax", {1, 1}},
    {"Sub", {2, 2}},      {"Tanh", {1, 1}}};

const std::map<std::string, Activation> activations{{"LeakyRelu", Activation::leaky_relu},
                                                    {"Relu", Activation::relu},
                                                    {"Sigmoid", Activation::logistic},
                                                    {"Softmax", Activation::softmax},
                                                    {"Tanh", Activation::tanh}};

double attribute(const Node& node, const std::string& name, double default_value) {
  for (const onnx::AttributeProto& given : node.attribute()) {
    if (given.name() == name) return given.has_f() ? given.f() : static_cast<double>(given.i());
  }
  return default_value;
}

double size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, [](double size, std::int64_t side) {
    return size * static_cast<double>(side);
  });
}

// Follows the graph from its input, one node at a time.
class Chain {
 public:
  explicit Chain(const onnx::GraphProto& graph) : graph_(graph), constants_(graph) {}

  Network read(const std::string& file) {
    std::string where = file;
    try {
      require_supported();
      find_input();
      for (int n = 0; n < graph_.node_size(); ++n) {
        const Node& node = graph_.node(n);
        where = fmt::format("{}, node {} ({})", file,
                            node.name().empty() ? std::to_string(n) : node.name(), node.op_type());
        check_interrupt();
        if (!constants_.absorb(node)) follow(node);
      }
      where = file;
      require(graph_.output_size() == 1 && graph_.output(0).name() == value_,
              "the graph must have one output, made by its last node");
      return layers_.finish(width());
    } catch (const InputError& error) {
      throw InputError(where + ": " + error.what());
    }
  }

 private:
  // 0 until it is known.
  [[nodiscard]] std::size_t width() const { return static_cast<std::size_t>(size_of(shape_)); }

  void require_supported() const {
    std::set<std::string> unsupported;
    for (const Node& node : graph_.node()) {
      if (!node.domain().empty() && node.domain() != "ai.onnx") {
        unsupported.insert(node.domain() + "." + node.op_type());
      } else if (!operators.contains(node.op_type())) {
        unsupported.insert(node.op_type());
      }
    }
    std::vector<std::string> known(operators.size());
    std::ranges::transform(operators, known.begin(), [](const auto& entry) { return entry.first; });
    require(unsupported.empty(),
            fmt::format("unsupported operator {}; export the network with only {}",
                        join({unsupported.begin(), unsupported.end()}, ", "), join(known, ", ")));
  }

  // Of several dimensions, the first is the batch.
  void find_input() {
    int found = 0;
    for (const onnx::ValueInfoProto& input : graph_.input()) {
      if (constants_.has(input.name())) continue;
      ++found;
      value_ = input.name();
      shape_.clear();
      for (const auto& side : input.type().tensor_type().shape().dim())
        shape_.push_back(std::max<std::int64_t>(side.dim_value(), 0));
    }
    require(found == 1, fmt::format("the graph has {} inputs, and must have one", found));
    if (shape_.empty()) shape_ = {1, 0};
    if (shape_.size() > 1) batch_ = std::exchange(shape_[0], 1);
    std::replace(shape_.begin(), shape_.end() - 1, 0, 1);
    require(size_of(shape_) <= max_values, "its input is too large");
  }

  void follow(const Node& node) {
    const std::string& type = node.op_type();
    const std::pair<int, int> operands = operators.at(type);
    require(node.output_size() == 1 && node.input_size() >= operands.first &&
                node.input_size() <= operands.second,
            "it has the wrong number of inputs or outputs");
    const bool first = node.input(0) == value_;
    const bool swaps = type == "Add" || type == "Sub" || type == "Mul" || type == "MatMul";
    require(first || (swaps && node.input(1) == value_),
            "it does not take the value before it first; the graph must be one chain of layers");
    const bool only_shapes = type == "Identity" || type == "Flatten" || type == "Reshape";
    require(only_shapes || !has_softmax_, "a Softmax must be the last layer");
    require(only_shapes || !joins_rows_ || (activations.contains(type) && type != "Softmax"),
            "it mixes the rows of a batch, which an earlier node has joined");
    if (type == "Flatten") {
      flatten(attribute(node, "axis", 1));
    } else if (type == "Reshape") {
      reshape(constants_.integers(node.input(1)));
    } else if (activations.contains(type)) {
      activate(node);
    } else if (type == "MatMul") {
      require(first || shape_.size() == 1, "weights may come first only before a plain vector");
      multiply(constants_.reals(node.input(first ? 1 : 0)), !first, 1);
    } else if (type == "Gemm") {
      gemm(node);
    } else if (type == "BatchNormalization") {
      normalise(node);
    } else if (!only_shapes) {
      require(attribute(node, "axis", -1) == -1 ||
                  size_of(shape_) == static_cast<double>(shape_.back()),
              "it broadcasts along an axis, as before operator set 7; export it with a later set");
      combine(type, spread(constants_.reals(node.input(first ? 1 : 0))), first);
    }
    value_ = node.output(0);
  }

  void flatten(double axis) {
    const auto rank = static_cast<double>(shape_.size());
    require(std::abs(axis) <= rank, "its axis is out of range");
    const auto middle = shape_.begin() + static_cast<std::ptrdiff_t>(axis < 0 ? axis + rank : axis);
    joins_rows_ = joins_rows_ || (batch_ > 1 && middle == shape_.begin());
    shape_ = {static_cast<std::int64_t>(size_of({shape_.begin(), middle})),
              static_cast<std::int64_t>(size_of({middle, shape_.end()}))};
  }

  void reshape(Shape wanted) {
    require(!wanted.empty(), "its shape is empty");
    const bool is_batch = wanted[0] == -1 || (batch_ > 1 && wanted[0] == batch_);
    joins_rows_ =
        joins_rows_ || (batch_ > 1 && (wanted.size() == 1 || !(is_batch || wanted[0] == 0)));
    if (wanted.size() > 1 && is_batch) wanted[0] = 1;
    for (std::size_t d = 0; d < std::min(wanted.size(), shape_.size()); ++d) {
      if (wanted[d] == 0) wanted[d] = shape_[d];
    }
    const double others = std::abs(size_of(wanted));
    if (const auto free = std::ranges::find(wanted, -1); free != wanted.end() && others > 0)
      *free = static_cast<std::int64_t>(size_of(shape_) / others);
    require(std::ranges::min(wanted) >= 0 && size_of(wanted) <= max_values &&
                (width() == 0 || size_of(wanted) == size_of(shape_)),
            fmt::format("its shape must hold the {} values of one row", width()));
    shape_ = wanted;
  }

  void require_vector() const {
    require(size_of(shape_) == static_cast<double>(shape_.back()),
            "its input must be a vector, or a batch of vectors; flatten it first");
  }

  void activate(const Node& node) {
    const Activation activation = activations.at(node.op_type());
    const double leak = activation == Activation::leaky_relu ? attribute(node, "alpha", 0.01F) : 0;
    require(leak >= 0 && leak <= 1, "its alpha must be from 0 to 1");
    has_softmax_ = activation == Activation::softmax;
    if (has_softmax_) {
      const double axis = attribute(node, "axis", -1);
      require_vector();
      require(axis == -1 || axis + 1 == static_cast<double>(shape_.size()),
              "its axis must be the last");
    }
    layers_.activate(width(), activation, leak);
  }

  void multiply(const Tensor& matrix, bool row_per_output, double factor) {
    require(matrix.shape.size() == 2, "its weights must be a matrix");
    require_vector();
    const std::size_t inputs = matrix.shape[row_per_output ? 1 : 0];
    const std::size_t outputs = matrix.shape[row_per_output ? 0 : 1];
    require(width() == 0 || inputs == width(),
            fmt::format("its weights take {} values, but it is given {}", inputs, width()));
    NetworkBuilder::Row weights;
    weights.reserve(matrix.values.size());
    for (std::size_t w = 0; w < matrix.values.size(); ++w) {
      check_interrupt_at(w);
      weights.push_back(
          point(matrix.values[row_per_output ? w : w % inputs * outputs + w / inputs]) *
          point(factor));
    }
    layers_.multiply(std::move(weights), outputs);
    shape_.back() = static_cast<std::int64_t>(outputs);
  }

  void gemm(const Node& node) {
    require(attribute(node, "transA", 0) == 0, "the data must not be transposed");
    multiply(constants_.reals(node.input(1)), attribute(node, "transB", 0) != 0,
             attribute(node, "alpha", 1));
    if (node.input_size() < 3 || node.input(2).empty()) return;
    NetworkBuilder::Row bias = spread(constants_.reals(node.input(2)));
    for (Enclosed& one : bias) one = one * point(attribute(node, "beta", 1));
    combine("Add", bias, true);
  }

  // Broadcasts a constant over the value.
  NetworkBuilder::Row spread(Tensor tensor) {
    require(width() > 0, "it must follow a Gemm or MatMul, or an input of stated size");
    while (shape_.size() < tensor.shape.size()) shape_.insert(shape_.begin(), 1);
    tensor.shape.insert(tensor.shape.begin(), shape_.size() - tensor.shape.size(), 1);
    for (std::size_t d = 0; d < shape_.size(); ++d) {
      require(tensor.shape[d] == 1 || tensor.shape[d] == shape_[d],
              fmt::format("its constant must be one number, or fit a row of {}", width()));
    }
    NetworkBuilder::Row row(width());
    for (std::size_t at = 0; at < row.size(); ++at) {
      std::size_t place = 0;
      std::size_t stride = 1;
      for (std::size_t d = shape_.size(), rest = at; d-- > 0; rest /= shape_[d]) {
        place += rest % shape_[d] % tensor.shape[d] * stride;
        stride *= tensor.shape[d];
      }
      row[at] = point(tensor.values[place]);
    }
    return row;
  }

  void combine(const std::string& type, const NetworkBuilder::Row& constant, bool value_first) {
    NetworkBuilder::Row scale(constant.size(), point(type == "Sub" && !value_first ? -1.0 : 1.0));
    NetworkBuilder::Row shift(constant.size(), point(0.0));
    for (std::size_t i = 0; i < constant.size(); ++i) {
      require(type != "Div" || !has_zero(constant[i]), "it divides by 0");
      if (type == "Mul" || type == "Div") {
        scale[i] = type == "Mul" ? constant[i] : scale[i] / constant[i];
      } else {
        shift[i] = type == "Sub" && value_first ? -constant[i] : constant[i];
      }
    }
    layers_.rescale(scale, shift);
  }

  // Each of its constants has a number for each channel, the dimension after the batch.
  void normalise(const Node& node) {
    require(attribute(node, "training_mode", 0) == 0,
            "export the network for inference, not training");
    const auto by_channel = [&](int input) {
      Tensor tensor = constants_.reals(node.input(input));
      if (shape_.size() > 2 && tensor.shape.size() == 1) tensor.shape.resize(shape_.size() - 1, 1);
      return spread(tensor);
    };
    NetworkBuilder::Row deviation = by_channel(4);
    for (Enclosed& one : deviation) {
      one = one + point(attribute(node, "epsilon", 1e-5F));
      require(one.lo > 0, "a variance is not above 0");
      one = sqrt_image(one).range;
    }
    combine("Sub", by_channel(3), true);
    combine("Div", deviation, true);
    combine("Mul", by_channel(1), true);
    combine("Add", by_channel(2), true);
  }

  const onnx::GraphProto& graph_;
  Constants constants_;
  NetworkBuilder layers_;
  std::string value_;  // the name of the chain's end
  Shape shape_;        // its shape for a batch of one; the last side is 0 if not stated
  std::int64_t batch_ = 1;
  bool joins_rows_ = false;  // so that only what works on single values may follow
  bool has_softmax_ = false;
};

// Feeds the parser a megabyte at a time, and ends early at an interrupt.
class InterruptibleBytes final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit InterruptibleBytes(const std::string& bytes)
      : all_(bytes.data(), static_cast<int>(bytes.size()), 1 << 20) {}

  bool Next(const void** data, int* size) override {
    return !is_interrupted() && all_.Next(data, size);
  }
  void BackUp(int count) override { all_.BackUp(count); }
  bool Skip(int count) override { return all_.Skip(count); }
  [[nodiscard]] std::int64_t ByteCount() const override { return all_.ByteCount(); }

 private:
  google::protobuf::io::ArrayInputStream all_;
};

onnx::ModelProto parse(const std::filesystem::path& path) {
  onnx::ModelProto model;
  const std::string bytes = read_file(path);
  require(bytes.size() <= INT_MAX, path.string() + " is larger than the 2 GB that ONNX holds");
  require(!bytes.starts_with("\x89HDF"),
          path.string() + " is HDF5, not ONNX; name it *.h5, and tessera export makes ONNX of it");
  // The operator sets follow the graph, so a file cut between the two lacks them.
  InterruptibleBytes stream(bytes);
  const bool is_parsed = model.ParseFromZeroCopyStream(&stream);
  check_interrupt();
  require(is_parsed && model.graph().node_size() > 0 &&
              (model.ir_version() < 3 || model.opset_import_size() > 0),
          path.string() + " is truncated, or is not an ONNX network; export or copy it again");
  return model;
}

}  // namespace

Network read_onnx(const std::filesystem::path& path) {
  return Chain(parse(path).graph()).read(path.string());
}

std::string read_onnx_note(const std::filesystem::path& path) {
  const onnx::ModelProto model = parse(path);
  for (const onnx::StringStringEntryProto& entry : model.metadata_props()) {
    if (entry.key() == onnx_note_key) return entry.value();
  }
  return {};
}

}  // namespace tessera
