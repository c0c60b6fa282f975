// Rounds a network's weights to the working precision, with their errors, and lays them out.
#include "kernels/enclosure/network.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/network_rule.hpp"

namespace tessera::kernels {
namespace {

// Exceeds the error of `count` + 8 roundings in a row, and its own, while count u < 1/32.
template <class T>
T gamma_for(int count) {
  return static_cast<T>(1.1 * (count + 8) * Format<T>::unit);
}

template <class T>
struct Layout {
  std::vector<LayerView<T>> layers;
  std::vector<T> weights;
  std::vector<NeuronTerms<T>> neurons;
};

// The error of a sum of numbers that are rounded to `T` and multiplied by at most 1.
template <class T>
class SumError {
 public:
  T round(Interval<double> exact) {
    const T rounded = static_cast<T>(midpoint(exact));
    lost_ = add_up(lost_, radius_about<double>(exact, rounded));
    size_ = add_up<double>(size_, std::abs(rounded));
    return rounded;
  }

  [[nodiscard]] T after(int additions) const {
    const double rounding = mul_up<double>(add_up(size_, lost_), gamma_for<T>(additions));
    return narrow_up<T>(add_up<double>(add_up(lost_, rounding), Format<T>::speck));
  }

 private:
  double lost_ = 0;
  double size_ = 0;
};

template <class T>
void append_layer(const EnclosedLayer& layer, int padded, Layout<T>& layout) {
  const bool first = layout.layers.empty();
  const std::size_t rows =
      (layer.outputs + neuron_block - 1) / neuron_block * std::size_t{neuron_block};
  const std::size_t start = layout.weights.size();
  const std::size_t inputs = layer.inputs;
  if (!first) layout.layers.back().gamma = gamma_for<T>(layer.inputs);
  layout.layers.push_back({layer.inputs, layer.outputs, static_cast<std::ptrdiff_t>(start),
                           static_cast<int>(layout.neurons.size()), layer.bend, 0});
  layout.weights.resize(start + rows * (first ? padded : inputs));
  for (std::size_t j = 0; j < layer.biases.size(); ++j) {
    SumError<T> error;
    const T bias = error.round(layer.biases[j]);
    for (std::size_t i = 0; i < inputs; ++i) {
      const Interval<double> weight = layer.weights[j * inputs + i];
      if (first) {
        layout.weights[j * padded + i] = error.round(weight);
      } else {
        const std::size_t within = j % neuron_block;
        layout.weights[start + (j - within) * inputs + i * neuron_block + within] =
            static_cast<T>(weight.lo);
      }
    }
    // A first sum's radius is a second rounded sum of the same sizes.
    layout.neurons.push_back({bias, error.after(first ? 2 * layer.inputs : layer.inputs), 0, 1});
  }
  layout.neurons.resize(layout.layers.back().first_neuron + rows);
}

// Importance only guides splitting. It is scaled to at most 1 in each layer, so cannot overflow.
template <class T>
void weigh_neurons(const std::vector<EnclosedLayer>& layers, Layout<T>& layout) {
  for (std::size_t l = layers.size() - 1; l > 0; --l) {
    const EnclosedLayer& next = layers[l];
    std::vector<double> sums(next.inputs);
    for (std::size_t w = 0; w < next.weights.size(); ++w) {
      sums[w % next.inputs] +=
          std::abs(next.weights[w].lo) *
          layout.neurons[layout.layers[l].first_neuron + w / next.inputs].importance;
    }
    const double largest = std::ranges::max(sums) + Format<double>::speck;
    for (int i = 0; i < next.inputs; ++i) {
      NeuronTerms<T>& terms = layout.neurons[layout.layers[l - 1].first_neuron + i];
      terms.importance = static_cast<T>(sums[i] / largest);
      terms.onward = static_cast<T>(next.weights[i].lo);
    }
  }
}

template <class T>
class NetworkKernel final : public EnclosureKernel<T> {
 public:
  NetworkKernel(const Device& device, const std::vector<EnclosedLayer>& layers, bool linear)
      : device_(device) {
    const int variables = layers.front().inputs;
    const int padded = padded_variables(variables);
    Layout<T> layout;
    int widest = 0;
    for (const EnclosedLayer& layer : layers) {
      append_layer(layer, padded, layout);
      if (&layer != &layers.back()) widest = std::max(widest, layer.outputs);
    }
    weigh_neurons(layers, layout);
    layers_ = Buffer(device, layout.layers);
    weights_ = Buffer(device, layout.weights);
    neurons_ = Buffer(device, layout.neurons);

    const int outputs = layers.back().outputs;
    const bool shallow =
        layers.size() == 2 && layers.front().bend == Bend::tanh && outputs == 1 && padded <= 8;
    view_ = {layers_.data(), weights_.data(), neurons_.data(), static_cast<int>(layers.size()),
             variables,      padded,          widest,          linear,
             shallow};
    const int neuron_rows = NeuronRow::gradient + padded;
    double operations = 0;
    for (const EnclosedLayer& layer : layers) {
      operations +=
          layer.outputs * (80.0 + (&layer == &layers.front() ? 0 : layer.inputs * neuron_rows));
    }
    shape_ = {variables, outputs, true, shallow ? 0 : 2 * widest * neuron_rows, operations};
  }

  [[nodiscard]] EnclosureShape shape() const override { return shape_; }

  void bound(const Batch<T>& batch) const override {
    if (!device_.gpu) return TESSERA_PICK_ISA(device_.isa, bound_network(view_, batch));
    if constexpr (has_cuda) cuda::bound_network(*device_.gpu, view_, batch);
  }

 private:
  Device device_;
  Buffer<LayerView<T>> layers_;
  Buffer<T> weights_;
  Buffer<NeuronTerms<T>> neurons_;
  NetworkView<T> view_{};
  EnclosureShape shape_;
};

}  // namespace

template <class T>
bool fits_precision(const std::vector<EnclosedLayer>& layers) {
  // A first sum of 33 numbers below this cannot overflow.
  const auto moderate = [](Interval<double> x) { return abs(x).hi < Format<T>::largest / 4096; };
  // Rounding a later weight must err by at most u of it.
  const auto roundable = [](Interval<double> x) {
    return x.lo == x.hi &&
           (std::abs(x.lo) >= Format<T>::smallest_normal || static_cast<T>(x.lo) == x.lo);
  };
  return std::ranges::all_of(layers, [&](const EnclosedLayer& layer) {
    return layer.inputs * Format<T>::unit < 1.0 / 32 &&
           std::ranges::all_of(layer.biases, moderate) &&
           std::ranges::all_of(layer.weights, moderate) &&
           (&layer == &layers.front() || std::ranges::all_of(layer.weights, roundable));
  });
}

template <class T>
std::unique_ptr<EnclosureKernel<T>> make_network_kernel(const Device& device,
                                                        const std::vector<EnclosedLayer>& layers,
                                                        bool linear) {
  return std::make_unique<NetworkKernel<T>>(device, layers, linear);
}

template bool fits_precision<float>(const std::vector<EnclosedLayer>&);
template bool fits_precision<double>(const std::vector<EnclosedLayer>&);
template std::unique_ptr<EnclosureKernel<float>> make_network_kernel(
    const Device&, const std::vector<EnclosedLayer>&, bool);
template std::unique_ptr<EnclosureKernel<double>> make_network_kernel(
    const Device&, const std::vector<EnclosedLayer>&, bool);

}  // namespace tessera::kernels
