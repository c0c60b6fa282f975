// A network as a graph of vectors. All its inputs are one vector, and every other node is a
// weighted sum of earlier nodes, or a function of each element. Its numbers define a function of
// real numbers. GraphBuilder makes one.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "ir/linear_map.hpp"
#include "kernels/graph/function.hpp"

namespace tessera {

// The exponential is no layer's, but the link of trees with a Poisson loss.
enum class Activation : std::uint8_t { identity, relu, tanh, logistic, softmax, exp };

inline constexpr std::array<const char*, 6> activation_names{"identity", "relu",    "tanh",
                                                             "logistic", "softmax", "exp"};

inline const char* name_of(Activation activation) {
  return activation_names.at(static_cast<std::size_t>(activation));
}

struct Graph {
  using Id = int;
  using Function = kernels::graph::Function;

  struct Term {
    Id source;
    LinearMap::Pointer matrix;
  };

  struct Node {
    enum class Kind : std::uint8_t { input, sum, function };

    [[nodiscard]] bool is_sum() const { return kind == Kind::sum; }
    [[nodiscard]] bool applies(kernels::Op op) const {
      return kind == Kind::function && function.op == op;
    }
    // A node that it takes twice is there twice.
    [[nodiscard]] std::vector<Id> sources() const;
    [[nodiscard]] double cost() const;

    Kind kind = Kind::input;
    int size = 0;
    std::vector<Term> terms = {};
    Constants biases = {};
    Function function = {};
    std::vector<Id> operands = {};
    Enclosed within = kernels::entire<double>();  // Every value is known to lie in it.
  };

  [[nodiscard]] int inputs() const { return nodes.front().size; }
  [[nodiscard]] int outputs() const { return nodes.back().size; }
  // About the multiplications that one evaluation takes.
  [[nodiscard]] double cost() const;

  std::vector<Node> nodes;  // The first is the input, and the last is the output before the link.
  Activation link = Activation::identity;
};

// The same function with fewer nodes: what the output does not need is dropped, and scalings,
// shifts and selections are folded into the sums beside them, in interval arithmetic.
Graph simplified(Graph graph);

// Makes a last ReLU, tanh or logistic function the link, if the graph has none.
Graph with_link(Graph graph);

// The name of a node's function, such as "relu"; a sum's is "identity".
std::string name_of(const Graph::Node& node);
// For a summary, the size and the function of each node. A sum and its function are one layer.
std::vector<std::pair<int, std::string>> layers_of(const Graph& graph);

// A network for another program. It takes a table's columns in their own units.
struct PortableNetwork {
  Graph graph;  // Its nodes form a chain, with each scaling in a node of its own.
  std::vector<std::string> inputs, classes;
  std::vector<std::string> blurred;  // the inputs that are too far from 0 for floats
  std::string note;                  // from which Tessera finds a table's columns again
};

}  // namespace tessera
