#include "formats/onnx/float32.hpp"

#include <numeric>
#include <set>

#include "formats/onnx/read.hpp"

namespace tessera::importer {
namespace {

using kernels::point;

constexpr double unit_roundoff = 0x1p-24;
// Beside its additions, a sum's term may be rounded this often, as where a batch normalisation is
// folded into its weight.
constexpr double further_roundings = 8;
// A weight that is flushed to zero moves its term by no more, as no value exceeds max_magnitude.
constexpr double underflow = 0x1p-126 * max_magnitude;
// A function from a runtime's library is taken to be within this much times 1 + |y| of its value y.
constexpr double library_error = 0x1p-18;

enum class Accuracy : std::uint8_t {
  exact,
  one_rounding,
  sums,
  relative,  // It comes from a library, and keeps the sign of its value.
  library,
  softmax,
};

Accuracy accuracy_of(const std::string& type) {
  static const std::map<Accuracy, std::set<std::string>> operators{
      {Accuracy::exact,
       {"Abs",
        "And",
        "ArgMax",
        "ArrayFeatureExtractor",
        "Ceil",
        "Clip",
        "Concat",
        "Constant",
        "ConstantOfShape",
        "Dropout",
        "Equal",
        "Expand",
        "Flatten",
        "Floor",
        "Gather",
        "GlobalMaxPool",
        "Greater",
        "Identity",
        "Imputer",
        "Less",
        "Max",
        "MaxPool",
        "Min",
        "Neg",
        "Not",
        "Or",
        "Pad",
        "Range",
        "ReduceMax",
        "ReduceMin",
        "Relu",
        "Reshape",
        "Shape",
        "Sign",
        "Size",
        "Slice",
        "Split",
        "Squeeze",
        "Tile",
        "Transpose",
        "Unsqueeze",
        "Where",
        "ZipMap"}},
      {Accuracy::one_rounding,
       {"Add", "Cast", "CastLike", "Div", "LeakyRelu", "Mul", "PRelu", "Reciprocal", "Sqrt",
        "Sub"}},
      {Accuracy::sums,
       {"AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "Gemm", "GlobalAveragePool",
        "MatMul", "Mean", "ReduceL1", "ReduceMean", "ReduceSum", "ReduceSumSquare", "Scaler",
        "Sum"}},
      {Accuracy::relative, {"Cosh", "Exp", "Pow"}},
      {Accuracy::library,
       {"Acos", "Asin",        "Atan",      "Celu",     "Cos",  "Elu",  "Erf",
        "Gelu", "HardSigmoid", "HardSwish", "Log",      "Mish", "Selu", "Sigmoid",
        "Sin",  "Sinh",        "Softplus",  "Softsign", "Tan",  "Tanh"}},
      {Accuracy::softmax, {"LogSoftmax", "Softmax"}}};
  for (const auto& [accuracy, names] : operators) {
    if (names.contains(type)) return accuracy;
  }
  throw InputError(
      "--float32 does not cover this operator, as runtimes differ in how they compute it");
}

Enclosed within(double error) { return {-error, error}; }

Enclosed factor_for(double roundings) {
  const double share = roundings * unit_roundoff;
  require(share < 0.5, "a sum is too long for its rounding in float32 to be bounded");
  return point(1.0) + within((point(share) / point(1 - share)).hi);
}

Constants widened(const Constants& numbers, Enclosed factor, double error) {
  Constants made;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    check_interrupt_at(i);
    made.push_back(times(numbers[i], factor) + within(error));
  }
  return made;
}

Constants rounded_outward(const Constants& numbers) {
  Constants made;
  for (std::size_t i = 0; i < numbers.size(); ++i)
    made.push_back(
        {kernels::narrow_down<float>(numbers[i].lo), kernels::narrow_up<float>(numbers[i].hi)});
  return made;
}

Value with_error(GraphBuilder& graph, const Value& x, double relative, double absolute) {
  return graph.sum({{x, LinearMap::diagonal(Constants(x.size, point(1.0) + within(relative)))}},
                   Constants(x.size, within(absolute)));
}

// A softmax also sums all its exponentials.
double softmax_error(int count) { return library_error + 2 * count * unit_roundoff; }

// The builder computes with constants at once, so they take their error beforehand.
void widen_constants(Call& call) {
  const auto varies = [](const std::optional<Tensor>& one) {
    return one && !one->value.is_constant();
  };
  int longest = 0;
  for (const std::optional<Tensor>& input : call.inputs)
    longest = std::max(longest, input ? input->value.size : 0);
  const Enclosed factor = factor_for(further_roundings + static_cast<double>(call.inputs.size()) +
                                     (std::ranges::any_of(call.inputs, varies) ? 0 : longest));
  for (std::optional<Tensor>& input : call.inputs) {
    if (input && input->value.is_constant() && !input->is_integer)
      input->value = Value(widened(*input->value.constants, factor, 0));
  }
}

int most_entries_in_a_row(const LinearMap& matrix) {
  if (!matrix.is_repeated()) return matrix.longest_row();
  std::map<int, int> tiles;
  int most = 0;
  for (const LinearMap::Tile& tile : matrix.tiling.tiles) most = std::max(most, ++tiles[tile.row]);
  return most * matrix.tiling.columns;
}

}  // namespace

Value Float32Runtime::mark(GraphBuilder& graph, Graph::Id first, Value result) {
  if (result.is_constant()) return Value(rounded_outward(*result.constants));
  if (result.node < first || !graph.nodes()[result.node].is_sum())
    result = graph.scale(result, {1, 1});
  rounds_.resize(first, false);
  rounds_.resize(graph.nodes().size(), true);
  return result;
}

Value Float32Runtime::round_input(GraphBuilder& graph, const Value& x, int type) {
  require(type == onnx::TensorProto::FLOAT, "--float32 needs a network whose inputs are float32");
  return with_error(graph, x, unit_roundoff, underflow);
}

Tensor Float32Runtime::run(Call& call, const std::function<Tensor(Call&)>& exact) {
  const std::string& type = call.node.op_type();
  const Accuracy accuracy = accuracy_of(type);
  const std::int64_t to = type == "Cast" ? call.integer("to", 0) : 0;
  require(to != onnx::TensorProto::FLOAT16 && to != onnx::TensorProto::BFLOAT16,
          "--float32 does not cover a narrower type");
  if (accuracy == Accuracy::sums) widen_constants(call);
  const auto first = static_cast<Graph::Id>(call.graph.nodes().size());
  Tensor result = exact(call);
  if (accuracy == Accuracy::exact || result.is_integer) return result;
  if (type == "Sigmoid" && result.value.size == 1) result.logits = call[0].value;
  result.ordered_as = result.order();
  if (accuracy <= Accuracy::sums) {
    result.value = mark(call.graph, first, result.value);
  } else {
    const double error =
        accuracy == Accuracy::softmax ? softmax_error(result.value.size) : library_error;
    result.value = with_error(call.graph, result.value, error,
                              accuracy == Accuracy::relative ? underflow : error);
  }
  return result;
}

// The greatest probability is at least 1 / n, so its error is at most n + 1 times as large a share.
Value Float32Runtime::blur_logits(GraphBuilder& graph, const Value& logits) {
  const double share = (std::max(logits.size, 2) + 1) * softmax_error(logits.size);
  require(share < 0.25, "its softmax has too many classes for --float32");
  return with_error(graph, logits, 0, 2 * share);
}

// A runtime may merge a sum with the elementwise sums that alone take it, such as its bias, a batch
// normalisation or a residual connection. Each term of such a group gets the roundings of them all.
void Float32Runtime::finish(Graph& graph) const {
  std::vector<Graph::Node>& nodes = graph.nodes;
  std::vector<int> uses(nodes.size());
  for (const Graph::Node& node : nodes) {
    for (const Graph::Id source : node.sources()) ++uses[source];
  }
  // A group goes by its last node.
  std::vector<std::size_t> groups(nodes.size());
  std::iota(groups.begin(), groups.end(), 0);
  std::vector<double> roundings(nodes.size());
  for (std::size_t id = nodes.size(); id-- > 1;) {
    double length = further_roundings;
    for (const Graph::Term& term : nodes[id].terms) {
      const int entries = most_entries_in_a_row(*term.matrix);
      length += entries;
      if (entries <= 1 && nodes[term.source].is_sum() && uses[term.source] == 1)
        groups[term.source] = groups[id];
    }
    if (nodes[id].is_sum() && id < rounds_.size() && rounds_[id]) roundings[groups[id]] += length;
  }
  for (std::size_t id = 1; id < nodes.size(); ++id) {
    const double count = roundings[groups[id]];
    if (count == 0) continue;
    const Enclosed factor = factor_for(count);
    nodes[id].biases = widened(nodes[id].biases, factor, count * underflow);
    for (Graph::Term& term : nodes[id].terms) {
      // The source's own terms have these roundings already.
      if (groups[term.source] == groups[id] && term.matrix->is_identity()) continue;
      auto matrix = std::make_shared<LinearMap>(*term.matrix);
      matrix->values = widened(matrix->values, factor, 0);
      term.matrix = std::move(matrix);
    }
  }
}

}  // namespace tessera::importer

void tessera::require_no_overflow(const Graph& graph, Constants inputs) {
  const auto is_small = [](const Constants& numbers) {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (is_empty(numbers[i]) || abs(numbers[i]).hi > importer::max_magnitude) return false;
    }
    return true;
  };
  bool is_so = std::ranges::all_of(evaluate_nodes(graph, std::move(inputs)), is_small);
  for (const Graph::Node& node : graph.nodes) {
    for (const Graph::Term& term : node.terms) is_so = is_so && is_small(term.matrix->values);
  }
  require(is_so,
          "--float32 needs every weight and value of the network to be defined and below 2^60, so "
          "that none overflows, and interval arithmetic cannot show that for these inputs");
}
