// Rewrites a network, exactly, into the form that its kernel takes.
#include "core/error.hpp"
#include "kernels/enclosure/network.hpp"
#include "model/enclosure.hpp"

namespace tessera {
namespace {

using kernels::Bend;
using kernels::EnclosedLayer;
using kernels::point;

EnclosedLayer enclose_rows(const Layer& layer, const std::vector<int>& rows) {
  EnclosedLayer enclosed{layer.inputs, static_cast<int>(rows.size()), {}, {}, Bend::none};
  for (const std::size_t row : rows) {
    enclosed.biases.push_back(point(layer.biases[row]));
    for (int i = 0; i < layer.inputs; ++i) {
      enclosed.weights.push_back(point(layer.weights[row * layer.inputs + i]));
    }
  }
  return enclosed;
}

// Makes the layer take u, where its input i was middle_i + radius_i u.
template <class Middle, class Radius>
void substitute(EnclosedLayer& layer, const Middle& middle, const Radius& radius) {
  for (std::size_t w = 0; w < layer.weights.size(); ++w) {
    Enclosed& bias = layer.biases[w / layer.inputs];
    bias = bias + layer.weights[w] * middle(w % layer.inputs);
    layer.weights[w] = layer.weights[w] * radius(w % layer.inputs);
  }
}

class NetworkEnclosure final : public Enclosure {
 public:
  explicit NetworkEnclosure(Network network) : network_(std::move(network)) {}

  [[nodiscard]] int inputs() const override { return network_.inputs(); }
  [[nodiscard]] int outputs() const override { return network_.outputs(); }
  [[nodiscard]] Activation link() const override { return network_.layers.back().activation; }

  [[nodiscard]] bool suits_single(const Request& request) const override {
    return kernels::fits_precision<float>(rewrite(request));
  }

  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<float>> in_single(
      const kernels::Device& device, const Request& request) const override {
    return make<float>(device, request, "single precision; use --precision double");
  }

  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<double>> in_double(
      const kernels::Device& device, const Request& request) const override {
    return make<double>(device, request, "double precision; rescale them");
  }

 private:
  template <class T>
  std::unique_ptr<kernels::EnclosureKernel<T>> make(const kernels::Device& device,
                                                    const Request& request,
                                                    const std::string& cure) const {
    const auto layers = rewrite(request);
    if (!kernels::fits_precision<T>(layers)) {
      throw InputError("the network's weights or its domain are out of the range of " + cure);
    }
    return kernels::make_network_kernel<T>(device, layers, request.linear);
  }

  [[nodiscard]] std::vector<EnclosedLayer> rewrite(const Request& request) const {
    const auto half = [](std::size_t /*input*/) { return point(0.5); };
    std::vector<EnclosedLayer> layers;
    bool after_logistic = false;
    for (const Layer& layer : network_.layers) {
      const bool last = &layer == &network_.layers.back();
      std::vector<int> all(layer.outputs);
      for (int row = 0; row < layer.outputs; ++row) all[row] = row;
      EnclosedLayer& enclosed =
          layers.emplace_back(enclose_rows(layer, last ? request.outputs : all));
      if (layers.size() == 1) {
        substitute(
            enclosed, [&](std::size_t i) { return request.domain[i].middle(); },
            [&](std::size_t i) { return request.domain[i].radius(); });
      }
      // logistic z = 1/2 + tanh(z / 2) / 2
      if (after_logistic) substitute(enclosed, half, half);
      if (last) break;
      after_logistic = layer.activation == Activation::logistic;
      if (after_logistic) {
        for (Enclosed& weight : enclosed.weights) weight = weight * point(0.5);
        for (Enclosed& bias : enclosed.biases) bias = bias * point(0.5);
      }
      enclosed.bend = layer.activation == Activation::identity ? Bend::none
                      : layer.activation == Activation::relu   ? Bend::relu
                                                               : Bend::tanh;
    }
    return layers;
  }

  Network network_;
};

}  // namespace

std::shared_ptr<const Enclosure> enclose(Network network) {
  return std::make_shared<NetworkEnclosure>(std::move(network));
}

}  // namespace tessera
