// A dense feed-forward network. Its weights are exact: they define a function of real numbers.
#pragma once

#include <cstdint>
#include <vector>

namespace tessera {

enum class Activation : std::uint8_t { identity, relu, tanh, logistic };

struct Layer {
  int inputs = 0;
  int outputs = 0;
  std::vector<double> weights;  // a row for each output
  std::vector<double> biases;
  Activation activation = Activation::identity;
};

struct Network {
  std::vector<Layer> layers;

  [[nodiscard]] int inputs() const { return layers.front().inputs; }
  [[nodiscard]] int outputs() const { return layers.back().outputs; }
};

}  // namespace tessera
