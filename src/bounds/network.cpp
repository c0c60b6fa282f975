// Rewrites a network, exactly, into the form that its kernel takes.
#include <algorithm>

#include "bounds/enclosure.hpp"
#include "core/error.hpp"
#include "core/interrupt.hpp"

namespace tessera {
namespace {

using kernels::EnclosedLayer;
using kernels::point;

EnclosedLayer enclose_layer(const Layer& layer) {
  EnclosedLayer enclosed{
      layer.inputs, layer.outputs, {}, std::vector<Enclosed>(layer.biases.size())};
  enclosed.weights.reserve(layer.weights.size());
  for (std::size_t w = 0; w < layer.weights.size(); ++w) {
    check_interrupt_at(w);
    enclosed.weights.push_back(layer.weight(w));
  }
  for (std::size_t j = 0; j < layer.biases.size(); ++j) enclosed.biases[j] = layer.bias(j);
  return enclosed;
}

EnclosedLayer identity(int size) {
  EnclosedLayer layer{size, size, std::vector(std::size_t{1} * size * size, point(0.0)),
                      std::vector(size, point(0.0))};
  for (std::size_t i = 0; i < layer.biases.size(); ++i) layer.weights[i * size + i] = point(1.0);
  return layer;
}

EnclosedLayer pick_rows(const EnclosedLayer& layer, const std::vector<Enclosure::Output>& outputs) {
  EnclosedLayer picked{layer.inputs, static_cast<int>(outputs.size()), {}, {}};
  for (const Enclosure::Output& output : outputs) {
    const auto entry = [&](const std::vector<Enclosed>& rows, std::size_t width, int column) {
      const Enclosed own = rows[output.number * width + column];
      return output.minus < 0 ? own : own - rows[output.minus * width + column];
    };
    picked.biases.push_back(entry(layer.biases, 1, 0));
    for (int i = 0; i < layer.inputs; ++i)
      picked.weights.push_back(entry(layer.weights, layer.inputs, i));
  }
  return picked;
}

// Makes the layer take u, where an input was middle + radius u. A fixed one joins the bias.
void substitute(EnclosedLayer& layer, const Domain& inputs) {
  std::vector<Enclosed> weights;
  for (std::size_t w = 0; w < layer.weights.size(); ++w) {
    check_interrupt_at(w);
    const Variable& input = inputs[w % layer.inputs];
    Enclosed& bias = layer.biases[w / layer.inputs];
    bias = bias + layer.weights[w] * input.middle();
    if (!input.is_fixed()) weights.push_back(layer.weights[w] * input.radius());
  }
  layer.inputs = static_cast<int>(weights.size()) / layer.outputs;
  layer.weights = std::move(weights);
}

class NetworkEnclosure final : public EnclosureOf<NetworkEnclosure> {
 public:
  explicit NetworkEnclosure(Network network) : network_(std::move(network)) {}

  [[nodiscard]] int inputs() const override { return network_.inputs(); }
  [[nodiscard]] int outputs() const override { return network_.outputs(); }
  [[nodiscard]] Activation link() const override {
    const Activation last = network_.layers.back().activation;
    return last == Activation::leaky_relu ? Activation::identity : last;
  }

  [[nodiscard]] bool suits_single(const Request& request) const override {
    return kernels::fits_precision<float>(rewrite(request));
  }

  template <class T>
  std::unique_ptr<kernels::EnclosureKernel<T>> make(const kernels::Device& device,
                                                    const Request& request) const {
    const std::string cure = std::is_same_v<T, float> ? "single precision; use --precision double"
                                                      : "double precision; rescale them";
    const auto layers = rewrite(request);
    if (!kernels::fits_precision<T>(layers))
      throw InputError("the network's weights or its domain are out of the range of " + cure);
    return kernels::make_network_kernel<T>(device, layers, request.method,
                                           request.outputs.front().curving);
  }

 private:
  [[nodiscard]] std::vector<EnclosedLayer> rewrite(const Request& request) const {
    std::vector<EnclosedLayer> layers;
    bool after_logistic = false;
    for (const Layer& layer : network_.layers) {
      EnclosedLayer& enclosed = layers.emplace_back(enclose_layer(layer));
      if (layers.size() == 1) substitute(enclosed, request.domain);
      // logistic z = 1/2 + tanh(z / 2) / 2
      if (after_logistic) substitute(enclosed, Domain(layer.inputs, {"", point(0.0), point(1.0)}));
      if (&layer == &network_.layers.back() && layer.activation == link()) break;
      after_logistic = layer.activation == Activation::logistic;
      if (after_logistic) {
        for (Enclosed& weight : enclosed.weights) weight = weight * point(0.5);
        for (Enclosed& bias : enclosed.biases) bias = bias * point(0.5);
      }
      enclosed.activation = layer.activation == Activation::identity ? kernels::Activation::none
                            : after_logistic || layer.activation == Activation::tanh
                                ? kernels::Activation::tanh
                                : kernels::Activation::relu;
      enclosed.leak = layer.leak;
    }
    // Differences are a layer of their own only where they cannot be made in the last.
    if (layers.back().activation != kernels::Activation::none ||
        (layers.size() > 1 &&
         !std::ranges::all_of(pick_rows(layers.back(), request.outputs).weights,
                              kernels::is_sharp)))
      layers.push_back(identity(outputs()));
    layers.back() = pick_rows(layers.back(), request.outputs);
    return layers;
  }

  Network network_;
};

}  // namespace

std::shared_ptr<const Enclosure> enclose(Network network) {
  return std::make_shared<NetworkEnclosure>(std::move(network));
}

}  // namespace tessera
