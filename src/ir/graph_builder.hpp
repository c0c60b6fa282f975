// Makes a graph from operations on vectors. What depends on no input is computed at once, in
// interval arithmetic, so the same calls serve for a network's weights and for its activations.
#pragma once

#include "ir/graph.hpp"

namespace tessera {

// A vector: a node of the graph that is being built, or else constants.
struct Value {
  Value() = default;
  explicit Value(Constants numbers)
      : size(static_cast<int>(numbers.size())),
        constants(std::make_shared<const Constants>(std::move(numbers))) {}
  Value(int count, Enclosed number) : Value(Constants(count, number)) {}

  [[nodiscard]] bool is_constant() const { return constants != nullptr; }

  int size = 0;
  Graph::Id node = -1;
  std::shared_ptr<const Constants> constants;
};

// Its members throw InputError for a weight that is not finite, or a graph that is too large.
// Operands of an elementwise operation have the same size.
class GraphBuilder {
 public:
  struct Term {
    Value source;
    LinearMap::Pointer matrix;
  };

  static constexpr int max_size = 1 << 24;  // of one node

  explicit GraphBuilder(int inputs);
  [[nodiscard]] Value input() const { return value_of(0); }
  [[nodiscard]] const std::vector<Graph::Node>& nodes() const { return graph_.nodes; }

  Value sum(const std::vector<Term>& terms, Constants biases);
  Value linear(const Value& x, const LinearMap::Pointer& matrix);
  Value apply(Graph::Function function, const Value& x);
  Value apply(kernels::Op op, const Value& x) { return apply(Graph::Function{op}, x); }
  Value apply(Activation activation, const Value& x);

  // An index that is negative gives 0.
  Value select(const Value& x, const std::vector<int>& indices);
  Value concatenate(const std::vector<Value>& parts);
  Value add(const Value& x, const Value& y);
  Value subtract(const Value& x, const Value& y);
  Value multiply(const Value& x, const Value& y);
  Value divide(const Value& x, const Value& y);
  Value scale(const Value& x, Enclosed factor) { return multiply(x, {x.size, factor}); }
  Value shift(const Value& x, Enclosed term) { return add(x, {x.size, term}); }
  Value power(const Value& x, Enclosed exponent);
  Value leaky_relu(const Value& x, const Value& slopes);
  // The result's range ends exactly at a constant `y`.
  Value max(const Value& x, const Value& y);
  Value min(const Value& x, const Value& y);

  // These have a result for each group of indices into `x`. No group is empty.
  using Groups = std::vector<std::vector<int>>;
  Value totals(const Value& x, const Groups& groups);
  Value maxima(const Value& x, Groups groups);
  // Gives each element the result for its group, where the groups partition `size` elements.
  Value spread(const Value& results, const Groups& groups, int size);
  Value log_softmax(const Value& x, const Groups& groups);

  // Records a range that holds each element of a result that was just made.
  Value bounded(const Value& x, Enclosed range);
  // Applies another graph, without its link.
  Value embed(const Graph& graph, const Value& input);

  // The graph as it was built, with all its nodes.
  Graph finish(const Value& output, Activation link = Activation::identity);

 private:
  [[nodiscard]] Value value_of(Graph::Id id) const;
  Value append(Graph::Node node);
  Graph::Id node_for(const Value& x);
  Value combine(const Value& x, const Value& y, double sign);

  Graph graph_;
  double neurons_ = 0;
};

// The same function as a graph without a link.
Graph with_link_applied(const Graph& graph);

// Bounds on a graph's outputs before its link, in interval arithmetic. One is empty where that
// output may be undefined.
Constants evaluate(const Graph& graph, Constants inputs);
// The same for each of its nodes.
std::vector<Constants> evaluate_nodes(const Graph& graph, Constants inputs);

}  // namespace tessera
