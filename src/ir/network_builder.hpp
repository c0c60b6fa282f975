// Gathers matrix products, scalings, shifts and activations into dense layers. A scaling or a shift
// is folded into the nearest product in interval arithmetic, so the function stays exact.
#pragma once

#include "ir/network.hpp"

namespace tessera {

class NetworkBuilder {
 public:
  using Row = std::vector<Enclosed>;

  // `weights` has a row for each output.
  void multiply(Row weights, std::size_t outputs);
  // Makes each value x into scale x + shift.
  void rescale(const Row& scale, const Row& shift);
  // Throws InputError if there is no product for it to end, and `width` is 0 or huge.
  void activate(std::size_t width, Activation activation, double leak = 0);
  Network finish(std::size_t width);

 private:
  Network network_;
  Row weights_, biases_;  // of a product that has no activation yet
  Row scale_, shift_;     // that wait for a product
};

}  // namespace tessera
