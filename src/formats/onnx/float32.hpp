// Widens a network's weights into intervals while it is read, so that the graph holds every result
// that a float32 runtime may give (docs/soundness.md#float32). However a sum is ordered, each of
// its terms goes through at most n roundings, and so is off by a factor within 1 ± n u / (1 - n u),
// as in Higham, "Accuracy and Stability of Numerical Algorithms".
#pragma once

#include "formats/onnx/operator.hpp"

namespace tessera::importer {

// No weight or value may exceed this, so that no product or partial sum overflows.
inline constexpr double max_magnitude = 0x1p60;

// Its members throw InputError for what it cannot cover.
class Float32Runtime {
 public:
  // Returns an input of the network, rounded from a real number.
  static Value round_input(GraphBuilder& graph, const Value& x, int type);
  // Applies an operator, whose rounding `finish` then covers.
  Tensor run(Call& call, const std::function<Tensor(Call&)>& exact);
  // The logits of a softmax or a logistic function, with enough error that their order is that of
  // its results.
  static Value blur_logits(GraphBuilder& graph, const Value& logits);

  // Widens the sums of the graph as it was built.
  void finish(Graph& graph) const;

 private:
  // Marks the nodes from `first` on as rounding, and returns their result as a sum.
  Value mark(GraphBuilder& graph, Graph::Id first, Value result);

  std::vector<bool> rounds_;  // for each node
};

}  // namespace tessera::importer
