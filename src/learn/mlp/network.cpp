#include "learn/mlp/network.hpp"

namespace tessera::mlp {

Graph Network::graph() const {
  GraphBuilder builder(inputs());
  Value value = builder.input();
  for (const Layer& layer : layers) {
    const Constants weights(layer.weights);
    const LinearMap::Pointer matrix =
        LinearMap::of_tiles(layer.outputs, layer.inputs, {layer.outputs, layer.inputs},
                            {weights, static_cast<std::size_t>(layer.inputs), 1});
    value = builder.sum({{value, matrix}}, Constants(layer.biases));
    if (&layer != &layers.back()) value = builder.apply(layer.activation, value);
  }
  return builder.finish(value, layers.back().activation);
}

}  // namespace tessera::mlp
