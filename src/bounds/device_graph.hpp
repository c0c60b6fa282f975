// A graph's weights on a device, and the plan by which its nodes share memory.
#pragma once

#include "ir/graph.hpp"
#include "kernels/graph/matrix.hpp"

namespace tessera {

struct DeviceGraph {
  enum class Use : std::uint8_t { values, gradients, bounds };

  // The versions of a forward matrix. The last bounds the error of a term for each unit of its
  // size.
  enum Version : std::uint8_t { weights, magnitudes, errors };

  struct Term {
    Graph::Id source;
    kernels::graph::DeviceMatrix forward, backward;
  };

  struct Node {
    std::vector<Term> terms;
    kernels::Buffer<Enclosed> biases;
    // Its first row in an array where a node's rows are free again after its last use.
    int slot = 0;
    bool has_exact_ranges = false;  // Its matrices are sparse and exact, with short rows.
  };

  DeviceGraph(kernels::Device own, Graph source, Use use);

  kernels::Device device;
  Graph graph;
  std::vector<Node> nodes;
  int slots = 0;
  double gamma = 0;  // as in kernels/graph/forward.hpp
};

}  // namespace tessera
