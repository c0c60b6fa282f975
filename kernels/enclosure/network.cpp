// Rounds a network's weights to the working precision, with their errors, and lays them out.
#include "kernels/enclosure/network.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/deep_rule.hpp"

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

// Back-substitution from hidden neurons costs the cube of the width, so wide networks skip it.
constexpr double max_substitution_cost = 3e7;

double relative_width(Interval<double> x) {
  return x.lo == x.hi ? 0 : div_up(sub_up(x.hi, x.lo), abs(x).lo);
}

template <class T>
void append_layer(const EnclosedLayer& layer, int padded, Layout<T>& layout) {
  const bool first = layout.layers.empty();
  const std::size_t rows = padded_to(layer.outputs, neuron_block);
  const std::size_t inputs = layer.inputs;
  const std::size_t stride = padded_to(layer.inputs, source_block);
  const std::size_t start = layout.weights.size();
  const std::size_t first_row = start + rows * (first ? padded : inputs);
  // Zeroing a large layer's memory takes long enough to be done in parts.
  for (const std::size_t end = first_row + (first ? 0 : rows * stride); layout.weights.size() < end;
       check_interrupt())
    layout.weights.resize(std::min(end, layout.weights.size() + (std::size_t{1} << 22)));
  double uncertainty = 0;
  const int first_neuron = static_cast<int>(layout.neurons.size());
  for (std::size_t j = 0; j < layer.biases.size(); ++j) {
    check_interrupt();
    SumError<T> error;
    const T bias = error.round(layer.biases[j]);
    for (std::size_t i = 0; i < inputs; ++i) {
      const Interval<double> weight = layer.weights[j * inputs + i];
      if (first) {
        layout.weights[j * padded + i] = error.round(weight);
        continue;
      }
      const std::size_t within = j % neuron_block;
      layout.weights[start + (j - within) * inputs + i * neuron_block + within] =
          layout.weights[first_row + j * stride + i] = static_cast<T>(weight.lo);
      uncertainty = std::max(uncertainty, relative_width(weight));
    }
    // A first sum's radius is a second rounded sum of the same sizes.
    layout.neurons.push_back({bias, error.after(first ? 2 * layer.inputs : layer.inputs), 0, 0});
  }
  layout.neurons.resize(first_neuron + rows);
  layout.layers.push_back({layer.inputs, layer.outputs, static_cast<std::ptrdiff_t>(start),
                           static_cast<std::ptrdiff_t>(first_row), first_neuron, layer.activation,
                           static_cast<T>(layer.leak),
                           narrow_up<T>(gamma_for<T>(layer.inputs) + 1.1 * uncertainty),
                           gamma_for<T>(layer.outputs)});
}

template <class T>
class NetworkKernel final : public EnclosureKernel<T> {
 public:
  NetworkKernel(const Device& device, const std::vector<EnclosedLayer>& layers, Method method,
                std::optional<Curving> curving)
      : device_(device) {
    const int variables = layers.front().inputs;
    const int outputs = layers.back().outputs;
    const int padded = padded_variables(variables);
    const bool shallow = layers.size() == 2 && layers.front().activation == Activation::tanh &&
                         outputs == 1 && padded <= 8 && !method.half;
    Layout<T> layout;
    std::size_t room = 0;
    for (const EnclosedLayer& layer : layers)
      room += std::size_t{2} * padded_to(layer.outputs, neuron_block) *
              padded_to(layer.inputs, source_block);
    layout.weights.reserve(room);
    int widest = 0;
    double operations = 0;
    double weights = 0;  // how many a back-substitution from this layer passes
    double substitution_cost = 0;
    for (const EnclosedLayer& layer : layers) {
      append_layer(layer, padded, layout);
      widest = std::max(widest, layer.outputs);
      const double own = &layer == &layers.front() ? 0 : static_cast<double>(layer.weights.size());
      operations += 80.0 * layer.outputs + own * (padded + 3);
      if (&layer == &layers.back()) operations += layer.outputs * weights;
      if (layer.activation == Activation::relu) substitution_cost += layer.outputs * weights;
      weights += own;
    }
    for (int i = 0; shallow && i < layers.back().inputs; ++i)
      layout.neurons[i].output_weight = static_cast<T>(layers.back().weights[i].lo);
    layers_ = Buffer(device, layout.layers);
    weights_ = Buffer(device, layout.weights);
    neurons_ = Buffer(device, layout.neurons);

    const int neurons = static_cast<int>(layout.neurons.size());
    view_ = {layers_.data(),
             weights_.data(),
             neurons_.data(),
             static_cast<int>(layers.size()),
             variables,
             padded,
             neurons,
             widest,
             gamma_for<T>(neurons),
             method,
             !shallow  ? NetworkRule::deep
             : curving ? NetworkRule::curved
                       : NetworkRule::shallow,
             substitution_cost <= max_substitution_cost,
             false,
             {}};
    if (curving && curving->level) {
      view_.level = {narrow_down<T>(curving->level->lo), narrow_up<T>(curving->level->hi)};
      view_.has_level = std::isfinite(view_.level.hi - view_.level.lo);
    }
    shape_ = {variables, outputs, false, shallow ? 0 : deep_scratch_rows(neurons, widest, padded),
              operations + (view_.substitutes_hidden ? substitution_cost : 0)};
    shape_.has_moments = view_.rule == NetworkRule::curved;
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

bool is_sharp(Interval<double> weight) { return relative_width(weight) < 0x1p-40; }

template <class T>
bool fits_precision(const std::vector<EnclosedLayer>& layers) {
  // A first sum of 33 numbers below this cannot overflow.
  const auto moderate = [](Interval<double> x) { return abs(x).hi < Format<T>::largest / 4096; };
  // Rounding a later weight must err by at most u of it.
  const auto roundable = [](Interval<double> x) {
    return is_sharp(x) &&
           (std::abs(x.lo) >= Format<T>::smallest_normal || static_cast<T>(x.lo) == x.lo);
  };
  double neurons = layers.front().inputs;
  for (const EnclosedLayer& layer : layers) neurons += padded_to(layer.outputs, neuron_block);
  return std::ranges::all_of(layers, [&](const EnclosedLayer& layer) {
    check_interrupt();
    return neurons * Format<T>::unit < 1.0 / 32 && static_cast<T>(layer.leak) == layer.leak &&
           std::ranges::all_of(layer.biases, moderate) &&
           std::ranges::all_of(layer.weights, moderate) &&
           (&layer == &layers.front() || std::ranges::all_of(layer.weights, roundable));
  });
}

template <class T>
std::unique_ptr<EnclosureKernel<T>> make_network_kernel(const Device& device,
                                                        const std::vector<EnclosedLayer>& layers,
                                                        Method method,
                                                        std::optional<Curving> curving) {
  return std::make_unique<NetworkKernel<T>>(device, layers, method, curving);
}

template bool fits_precision<float>(const std::vector<EnclosedLayer>&);
template bool fits_precision<double>(const std::vector<EnclosedLayer>&);
template std::unique_ptr<EnclosureKernel<float>> make_network_kernel(
    const Device&, const std::vector<EnclosedLayer>&, Method, std::optional<Curving>);
template std::unique_ptr<EnclosureKernel<double>> make_network_kernel(
    const Device&, const std::vector<EnclosedLayer>&, Method, std::optional<Curving>);

}  // namespace tessera::kernels
