// A Tsetlin machine in ONNX's standard operators. With b a row's bits, a clause's count is
//   max(0, strength - |set| + sum of b over `set` - sum of b over `unset`),
// so the clauses are one layer of ReLUs. Their sums are small integers, which floats hold exactly,
// and the votes are added in doubles.
#include <fmt/core.h>

#include <climits>

#include "core/require.hpp"
#include "core/text.hpp"
#include "formats/onnx/write.hpp"
#include "formats/onnx/write_encoders.hpp"

namespace tessera {
namespace {

using onnx::TensorProto;
using Clause = ClauseSet::Clause;

constexpr const char* cure = "use fewer --clauses, or export it as C";

class ClauseWriter : NodeWriter {
 public:
  ClauseWriter(const ClauseSet& machine, onnx::GraphProto& to, TensorProto::DataType type)
      : NodeWriter(to), machine_(machine), type_(type), clauses_(machine.clauses) {
    // Runtimes differ in what they make of empty tensors.
    if (clauses_.empty()) clauses_.push_back({0, {0}, 1});
  }

  void write() {
    const Value counts = node("Relu", {machine_.image ? on_patches(*machine_.image) : on_table()});
    std::vector<double> weights(clauses_.size() * machine_.outputs());
    for (std::size_t at = 0; at < clauses_.size(); ++at)
      std::ranges::copy(clauses_[at].weights,
                        &weights[at * machine_.outputs() + clauses_[at].output]);
    const Value votes = node("MatMul", {cast(counts, TensorProto::DOUBLE),
                                        reals(weights, {count(), machine_.outputs()})});
    const bool is_regression = machine_.target.is_regression();
    cast(is_regression ? value_of(votes) : votes, type_);
    last().set_output(0, "y");
    if (is_regression) return;
    label_of(votes);
    last().set_output(0, "label");
    const datasets::Target& target = machine_.target;
    declare_rows(*graph.add_output(), "label", TensorProto::INT64,
                 target.is_multi_label() ? std::optional(machine_.outputs()) : std::nullopt);
    if (!target.temperature) return;
    cast(node(target.is_multi_label() ? "Sigmoid" : "Softmax",
              {node("Div", {votes, real(*target.temperature)})}),
         type_);
    last().set_output(0, "probabilities");
    declare_rows(*graph.add_output(), "probabilities", type_, machine_.outputs());
  }

 private:
  [[nodiscard]] std::int64_t count() const { return std::ssize(clauses_); }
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

  Value on_table() {
    const EncodedBits bits = encode_table(*this, machine_, type_);
    const Value matrix =
        literals({std::ssize(bits.places), count()}, [&](std::int64_t clause, std::uint32_t bit) {
          return bits.places[bit] * count() + clause;
        });
    return node("Add", {node("MatMul", {bits.value, matrix}), biases()});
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
    const Value bits = encode_image(*this, machine_, image, type_);
    const std::int64_t depth = machine_.planes();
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
    if (machine_.target.is_multi_label()) {
      cast(node("Greater", {votes, real(0)}), TensorProto::INT64);
      return;
    }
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
  if (machine.bits.empty() && !machine.terms.empty()) graph.mutable_input()->DeleteSubrange(0, 1);
  return serialized(model, cure);
}

}  // namespace tessera
