// A graph over one box: the range of each neuron, and from those the lines that stand for it in
// every subproblem of that box. ReLUs that may have either sign, and logistic and tanh neurons, get
// slots instead, so that a subproblem has its own lines for them (kernels/dual/columns.hpp).
#pragma once

#include <span>

#include "bounds/device_graph.hpp"
#include "kernels/dual/columns.hpp"

namespace tessera {

class RelaxedGraph {
 public:
  // A node has one of these for each operand, or else one for itself.
  struct Layer {
    std::vector<kernels::dual::Neuron<double>> neurons;
    std::vector<kernels::dual::Errors> errors;
    std::vector<kernels::dual::Slot> slots;
  };

  struct Node {
    std::vector<Enclosed> ranges;
    std::vector<Layer> layers;
    std::uint64_t revision = 0;  // It changes whenever the layers do.
    bool is_operand = false;
    bool is_kink = true;  // Only ReLUs take it as an operand.
    bool is_box = false;  // Its neurons depend on one input each, linearly.
    // It is a sum that only one function takes, whose layer has its biases.
    bool is_merged = false;
  };

  // The graph must be on the CPU, for bounds.
  explicit RelaxedGraph(std::shared_ptr<const DeviceGraph> graph);

  // Forgets all ranges.
  void begin(std::span<const Enclosed> box);
  // Relaxes the nodes up to `last` that have yet to be, by interval arithmetic. Ranges of operands
  // only ever shrink. It may throw Interrupted, and can then be called again.
  void relax_up_to(Graph::Id last);
  // Makes that start again from the inputs.
  void rewind() { relaxed_ = 0; }
  // A target is twice a neuron of the last node that was relaxed, plus 1 for its negative.
  [[nodiscard]] std::vector<int> loose_targets(Graph::Id id) const;
  void raise(Graph::Id id, int target, double least);

  // The ranges of all operands, from which the rest follows.
  [[nodiscard]] std::vector<Enclosed> save() const;
  // It follows `begin`. Returns false if they cannot be this graph's.
  [[nodiscard]] bool restore(std::span<const Enclosed> ranges);

  [[nodiscard]] const DeviceGraph& graph() const { return *graph_; }
  [[nodiscard]] const Node& node(Graph::Id id) const { return nodes_[id]; }
  [[nodiscard]] Graph::Id last() const { return static_cast<Graph::Id>(nodes_.size()) - 1; }
  // These count the nodes up to that one.
  [[nodiscard]] int slots(Graph::Id last) const;
  [[nodiscard]] int units(Graph::Id last) const;
  // Whether all ranges are well within those of single precision.
  [[nodiscard]] bool is_bounded() const;
  // Whether splits can make every line as tight as one likes.
  [[nodiscard]] bool is_refinable() const;
  // Makes a limit on a target so much looser that it covers the rounding of its own terms.
  [[nodiscard]] kernels::dual::Constraint constraint(Graph::Id id, int target, double limit) const;

 private:
  void relax_sum(Graph::Id id, Node& made) const;
  void relax_function(Graph::Id id, Node& made) const;
  void relax_product(Graph::Id id, Node& made) const;

  std::shared_ptr<const DeviceGraph> graph_;
  std::vector<Node> nodes_;
  Graph::Id relaxed_ = 0;
};

inline bool is_sigmoid(const Graph::Node& node) {
  return node.applies(kernels::Op::logistic) || node.applies(kernels::Op::tanh);
}

}  // namespace tessera
