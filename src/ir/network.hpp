// A dense feed-forward network. Its weights define a function of real numbers.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ir/domain.hpp"

namespace tessera {

// Only a last layer has a softmax.
enum class Activation : std::uint8_t { identity, relu, tanh, logistic, leaky_relu, softmax };

inline constexpr std::array<const char*, 6> activation_names{"identity", "relu",       "tanh",
                                                             "logistic", "leaky_relu", "softmax"};

inline const char* name_of(Activation activation) {
  return activation_names.at(static_cast<std::size_t>(activation));
}

struct Layer {
  int inputs = 0;
  int outputs = 0;
  std::vector<double> weights;  // a row for each output
  std::vector<double> biases;
  Activation activation = Activation::identity;
  double leak = 0;  // a leaky ReLU's slope below 0, from 0 to 1
  // Where no double holds the exact numbers, as after a batch normalisation, they lie in these.
  std::vector<Enclosed> weight_bounds = {}, bias_bounds = {};

  [[nodiscard]] Enclosed weight(std::size_t place) const {
    return weight_bounds.empty() ? kernels::point(weights[place]) : weight_bounds[place];
  }
  [[nodiscard]] Enclosed bias(std::size_t place) const {
    return bias_bounds.empty() ? kernels::point(biases[place]) : bias_bounds[place];
  }
};

struct Network {
  std::vector<Layer> layers;

  [[nodiscard]] int inputs() const { return layers.front().inputs; }
  [[nodiscard]] int outputs() const { return layers.back().outputs; }
};

// A network for another program. Its inputs are first made (x - centre) * scale. Without classes,
// its output is then made centre + y * scale.
struct PortableNetwork {
  Network network;
  std::vector<double> centres, scales;
  double output_centre = 0, output_scale = 1;
  std::vector<std::string> inputs, classes;
  std::string note;  // from which Tessera finds a table's columns again
};

}  // namespace tessera
