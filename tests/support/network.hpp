// A chain of dense layers, as tests write one down.
#pragma once

#include "ir/graph_builder.hpp"

namespace tessera {

struct Layer {
  int inputs = 0;
  int outputs = 0;
  std::vector<double> weights;  // a row for each output
  std::vector<double> biases;
  Activation activation = Activation::identity;
  double leak = 0;  // a ReLU's slope below 0
};

struct Network {
  [[nodiscard]] int inputs() const { return layers.front().inputs; }

  [[nodiscard]] Graph graph() const {
    GraphBuilder builder(inputs());
    Value value = builder.input();
    for (const Layer& layer : layers) {
      const Constants weights(layer.weights);
      value = builder.sum(
          {{value, LinearMap::of_tiles(layer.outputs, layer.inputs, {layer.outputs, layer.inputs},
                                       {weights, static_cast<std::size_t>(layer.inputs), 1})}},
          Constants(layer.biases));
      if (&layer == &layers.back()) break;
      value = layer.leak != 0 ? builder.apply({kernels::Op::relu, {layer.leak, layer.leak}}, value)
                              : builder.apply(layer.activation, value);
    }
    return builder.finish(value, layers.back().activation);
  }

  std::vector<Layer> layers;
};

}  // namespace tessera
