// A Tsetlin machine in ONNX's standard operators. With b a row's bits, a clause's count is
//   max(0, strength - |set| + sum of b over `set` - sum of b over `unset`),
// so the clauses are one layer of ReLUs. Their sums are small integers, which floats hold exactly,
// and the votes are added in doubles.
#include <fmt/core.h>

#include <cfloat>
#include <climits>

#include "core/require.hpp"
#include "core/text.hpp"
#include "formats/onnx/model_file.hpp"
#include "formats/onnx/write.hpp"

namespace tessera {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;
using Clause = ClauseSet::Clause;
using Integers = std::vector<std::int64_t>;
using Value = std::string;

constexpr const char* cure = "use fewer --clauses, or export it as C";

class ClauseWriter {
 public:
  ClauseWriter(const ClauseSet& machine, onnx::GraphProto& graph, TensorProto::DataType type)
      : machine_(machine), graph_(graph), type_(type), clauses_(machine.clauses) {
    // Runtimes differ in what they make of empty tensors.
    if (clauses_.empty()) clauses_.push_back({0, 0, 1});
  }

  void write() {
    const Value counts = node("Relu", {machine_.image ? on_patches(*machine_.image) : on_table()});
    std::vector<double> weights(clauses_.size() * machine_.outputs());
    for (std::size_t at = 0; at < clauses_.size(); ++at)
      weights[at * machine_.outputs() + clauses_[at].output] = clauses_[at].weight;
    const Value votes = node("MatMul", {cast(counts, TensorProto::DOUBLE),
                                        reals(weights, {count(), machine_.outputs()})});
    const bool is_regression = machine_.target.is_regression();
    cast(is_regression ? value_of(votes) : votes, type_);
    last().set_output(0, "y");
    if (is_regression) return;
    label_of(votes);
    last().set_output(0, "label");
    declare_rows(*graph_.add_output(), "label", TensorProto::INT64, std::nullopt);
  }

 private:
  [[nodiscard]] std::int64_t count() const { return std::ssize(clauses_); }
  onnx::NodeProto& last() { return *graph_.mutable_node()->rbegin(); }

  Value node(const char* type, const std::vector<Value>& inputs,
             std::initializer_list<std::pair<const char*, std::int64_t>> attributes = {}) {
    onnx::NodeProto& made = *graph_.add_node();
    made.set_op_type(type);
    for (const Value& input : inputs) made.add_input(input);
    made.add_output(fmt::format("value{}", graph_.node_size()));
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
    TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(fmt::format("constant{}", graph_.initializer_size()));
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

  // The literals are stored as bytes, of which `place` gives that of a clause and a bit.
  template <class Place>
  Value literals(const Integers& shape, const Place& place) {
    double size = 1;
    for (const std::int64_t side : shape) size *= static_cast<double>(side);
    require(size <= INT_MAX,
            std::string("the model needs more than the 2 GB that ONNX holds; ") + cure);
    TensorProto& tensor = constant(TensorProto::INT8, shape);
    std::string& bytes = *tensor.mutable_raw_data();
    bytes.resize(static_cast<std::size_t>(size));
    for (std::int64_t at = 0; at < count(); ++at) {
      for (const std::uint32_t bit : clauses_[at].set) ++bytes[place(at, bit)];
      for (const std::uint32_t bit : clauses_[at].unset) --bytes[place(at, bit)];
    }
    return cast(tensor.name(), TensorProto::FLOAT);
  }

  Value biases() {
    std::vector<double> all;
    all.reserve(clauses_.size());
    for (const Clause& clause : clauses_)
      all.push_back(clause.strength - static_cast<double>(clause.set.size()));
    return reals(all, {count()}, TensorProto::FLOAT);
  }

  // Bits are grouped by their kind of test. A missing cell is the one that differs from itself.
  Value on_table() {
    std::vector<Bit> bits = machine_.bits;
    if (bits.empty()) bits.push_back({0, Bit::Test::is_missing, 0});
    std::vector<Value> groups;
    Integers places(bits.size());
    std::int64_t placed = 0;
    for (const Bit::Test test : {Bit::Test::is_above, Bit::Test::equals, Bit::Test::is_missing}) {
      Integers columns;
      std::vector<double> values;
      for (std::size_t at = 0; at < bits.size(); ++at) {
        if (std::max(bits[at].test, Bit::Test::is_above) != test) continue;
        places[at] = placed++;
        columns.push_back(bits[at].column);
        values.push_back(threshold(bits[at].value));
      }
      if (columns.empty()) continue;
      const Value cells = gather("x", columns, 1);
      groups.push_back(test == Bit::Test::is_missing
                           ? node("Not", {node("Equal", {cells, cells})})
                           : node(test == Bit::Test::equals ? "Equal" : "Greater",
                                  {cells, reals(values, {std::ssize(values)}, type_)}));
    }
    const Value encoded = cast(node("Concat", groups, {{"axis", 1}}), TensorProto::FLOAT);
    const Value matrix = literals({placed, count()}, [&](std::int64_t clause, std::uint32_t bit) {
      return places[bit] * count() + clause;
    });
    return node("Add", {node("MatMul", {encoded, matrix}), biases()});
  }

  // The lowest double is the threshold that parts -inf from all else, and as a float it still does.
  [[nodiscard]] double threshold(double value) const {
    if (type_ == TensorProto::DOUBLE || std::abs(value) <= FLT_MAX) return value;
    require(
        std::abs(value) >= DBL_MAX,
        fmt::format("the machine has the threshold {:g}, which is beyond a float; give --double",
                    value));
    return std::copysign(value < 0 ? HUGE_VAL : FLT_MAX, value);
  }

  // Adds up the pixels along an axis in the order in which training does.
  Value weighted_sums(const Value& pixels, int axis, int length, int radius) {
    Value sums;
    for (int step = -radius; step <= radius; ++step) {
      Integers places(length);
      for (int at = 0; at < length; ++at) places[at] = std::clamp(at + step, 0, length - 1);
      const Value term =
          node("Mul", {gather(pixels, places, axis), real(radius + 1 - std::abs(step))});
      sums = sums.empty() ? term : node("Add", {sums, term});
    }
    return sums;
  }

  Value contrast(const Value& pixels, const ClauseSet::Image& image) {
    const int radius = image.window / 2;
    const Value sums =
        weighted_sums(weighted_sums(pixels, 3, image.width, radius), 2, image.height, radius);
    const Value found = node("Sub", {pixels, node("Div", {sums, real(std::pow(radius + 1, 4))})});
    const Value noise = node("Mul", {node("Abs", {pixels}), real(ClauseSet::flatness)});
    return node("Where", {node("LessOrEqual", {node("Abs", {found}), noise}), real(0), found});
  }

  // Returns the bits as floats, by row, plane, line and place in the line.
  Value planes(const ClauseSet::Image& image) {
    const Value known = node("Where", {node("Equal", {"x", "x"}), "x", reals({0}, {}, type_)});
    Value pixels =
        node("Transpose",
             {node("Reshape", {known, integers({0, image.height, image.width, image.channels})})});
    set_list("perm", {0, 3, 1, 2});
    if (image.window > 0) pixels = contrast(cast(pixels, TensorProto::DOUBLE), image);
    Integers channels;
    std::vector<double> levels;
    for (const Bit& plane : machine_.bits) {
      channels.push_back(plane.column);
      levels.push_back(threshold(plane.value));
    }
    const Value limits =
        reals(levels, {std::ssize(levels), 1, 1}, image.window > 0 ? TensorProto::DOUBLE : type_);
    return cast(node("Greater", {gather(pixels, channels, 1), limits}), TensorProto::FLOAT);
  }

  // Takes a clause's whole strength from it at the places along an axis where its patch may not
  // lie.
  Value forbid(const Value& sums, const Integers& shape, int Clause::*first, int Clause::*end) {
    std::vector<double> costs;
    for (const Clause& clause : clauses_) {
      for (int at = 0; at < shape[1] * shape[2]; ++at)
        costs.push_back(at < clause.*first || at > clause.*end ? clause.strength : 0);
    }
    return node("Sub", {sums, reals(costs, shape, TensorProto::FLOAT)});
  }

  Value on_patches(const ClauseSet::Image& image) {
    const Value bits = planes(image);
    const auto depth = std::ssize(machine_.bits);
    const Value kernels = literals(
        {count(), depth, image.patch_height, image.patch_width},
        [&](std::int64_t clause, std::int64_t bit) {
          const std::int64_t plane = bit / image.width % depth, y = bit / image.width / depth;
          return ((clause * depth + plane) * image.patch_height + y) * image.patch_width +
                 bit % image.width;
        });
    Value sums = node("Conv", {bits, kernels, biases()});
    sums = forbid(sums, {count(), image.height - image.patch_height + 1, 1}, &Clause::top,
                  &Clause::bottom);
    sums = forbid(sums, {count(), 1, image.width - image.patch_width + 1}, &Clause::left,
                  &Clause::right);
    const Value best = node("ReduceMax", {sums}, {{"keepdims", 0}});
    set_list("axes", {2, 3});
    return best;
  }

  Value value_of(const Value& votes) {
    const datasets::Target& target = machine_.target;
    const Value limit = real(machine_.max_votes);
    const Value rise = node("Div", {node("Mul", {votes, real(target.most - target.least)}), limit});
    return node("Where", {node("GreaterOrEqual", {votes, limit}), real(target.most),
                          node("Add", {rise, real(target.least)})});
  }

  // A tie goes to the first class, as in `predict`.
  void label_of(const Value& votes) {
    const std::optional<datasets::Decision>& decision = machine_.target.decision;
    if (!decision) {
      node("ArgMax", {votes}, {{"axis", 1}, {"keepdims", 0}});
      return;
    }
    const int positive = decision->positive;
    const Value margin =
        node("Sub", {gather(votes, {positive}, 1), gather(votes, {1 - positive}, 1)});
    const Value is_second =
        node(positive == 1 ? "GreaterOrEqual" : "Less", {margin, real(decision->threshold)});
    node("Squeeze", {cast(is_second, TensorProto::INT64), integers({1})});
  }

  const ClauseSet& machine_;
  onnx::GraphProto& graph_;
  TensorProto::DataType type_;  // of `x` and `y`
  std::vector<Clause> clauses_;
};

}  // namespace

std::string to_onnx(const ClauseSet& machine, bool takes_doubles) {
  const std::vector<datasets::Column>& columns = machine.schema.features;
  for (const Bit& bit : machine.bits) {
    if (!takes_doubles && bit.test != Bit::Test::is_missing)
      require_floats_to_serve(columns[bit.column], bit.value);
  }
  onnx::ModelProto model = empty_model("tsetlin", static_cast<int>(columns.size()),
                                       machine.outputs(), notes_of(machine.schema, machine.target));
  onnx::GraphProto& graph = *model.mutable_graph();
  const TensorProto::DataType type = takes_doubles ? TensorProto::DOUBLE : TensorProto::FLOAT;
  for (onnx::ValueInfoProto* value : {graph.mutable_input(0), graph.mutable_output(0)})
    value->mutable_type()->mutable_tensor_type()->set_elem_type(type);
  ClauseWriter(machine, graph, type).write();
  return serialized(model, cure);
}

}  // namespace tessera
