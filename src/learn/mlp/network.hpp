// The weights of a multilayer perceptron, as training and its file have them.
#pragma once

#include "ir/graph_builder.hpp"

namespace tessera::mlp {

struct Layer {
  int inputs = 0;
  int outputs = 0;
  std::vector<double> weights;  // a row for each output
  std::vector<double> biases;
  Activation activation = Activation::identity;  // Only a last layer has a softmax.
};

struct Network {
  std::vector<Layer> layers;

  [[nodiscard]] int inputs() const { return layers.front().inputs; }
  [[nodiscard]] int outputs() const { return layers.back().outputs; }
  // Its last activation is the link.
  [[nodiscard]] Graph graph() const;
};

}  // namespace tessera::mlp
