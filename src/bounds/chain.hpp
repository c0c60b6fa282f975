// A graph that is one chain of dense layers. It has kernels of its own, which keep a box
// in a lane's registers and can work in single precision.
#pragma once

#include "bounds/enclosure.hpp"

namespace tessera {

class Chain {
 public:
  struct Layer {
    const Graph::Node* sum;                 // or null, if the function takes its operand as it is
    const Graph::Node* function = nullptr;  // a ReLU, tanh or the logistic function
  };

  // Returns nothing for any other graph. It lasts no longer than the graph.
  static std::optional<Chain> of(const Graph& graph);

  // Whether its own kernels are faster than those for any graph (docs/benchmarks.md).
  [[nodiscard]] bool is_faster() const;
  // Rewrites it, exactly, into the form that those kernels take.
  [[nodiscard]] std::vector<kernels::EnclosedLayer> layers_for(
      const Enclosure::Request& request) const;

 private:
  std::vector<Layer> layers_;
};

}  // namespace tessera
