#include "bounds/chain.hpp"

#include <algorithm>

namespace tessera {
namespace {

using kernels::EnclosedLayer;
using kernels::point;

EnclosedLayer dense_layer(const Graph::Node& sum) {
  const LinearMap& matrix = *sum.terms[0].matrix;
  EnclosedLayer layer{matrix.columns,
                      matrix.rows,
                      std::vector(std::size_t{1} * matrix.rows * matrix.columns, point(0.0)),
                      {}};
  matrix.each([&](int row, int column, Enclosed weight) {
    layer.weights[std::size_t{1} * row * matrix.columns + column] = weight;
  });
  for (int row = 0; row < sum.size; ++row) layer.biases.push_back(sum.biases[row]);
  return layer;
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

}  // namespace

std::optional<Chain> Chain::of(const Graph& graph) {
  using kernels::Op;
  constexpr int max_identity = 1 << 10;
  Chain chain;
  for (Graph::Id id = 1; id < std::ssize(graph.nodes); ++id) {
    const Graph::Node& node = graph.nodes[id];
    const double leak = node.function.parameter.lo;
    if (node.sources() != std::vector{id - 1}) return std::nullopt;
    if (node.is_sum()) {
      chain.layers_.push_back({&node});
    } else if (!(node.applies(Op::relu) && leak >= 0 && static_cast<float>(leak) == leak) &&
               !node.applies(Op::tanh) && !node.applies(Op::logistic)) {
      return std::nullopt;
    } else if (graph.nodes[id - 1].is_sum()) {
      chain.layers_.back().function = &node;
    } else {
      if (node.size > max_identity) return std::nullopt;
      chain.layers_.push_back({nullptr, &node});
    }
  }
  return chain;
}

// Its kernels take every weight, zero or not, and each of a convolution's at every place.
bool Chain::is_faster() const {
  constexpr double few_weights = 1e5, min_density = 0.1;
  double places = 0, weights = 0;
  for (const Layer& layer : layers_) {
    if (layer.sum == nullptr) {
      places += 1.0 * layer.function->size * layer.function->size;
      continue;
    }
    const LinearMap& matrix = *layer.sum->terms[0].matrix;
    places += 1.0 * matrix.rows * matrix.columns;
    weights += static_cast<double>(matrix.values.size());
  }
  return places <= few_weights || weights >= min_density * places;
}

std::vector<EnclosedLayer> Chain::layers_for(const Enclosure::Request& request) const {
  using kernels::Op;
  std::vector<EnclosedLayer> layers;
  bool after_logistic = false;
  const auto add = [&](EnclosedLayer layer) -> EnclosedLayer& {
    if (layers.empty()) substitute(layer, request.domain);
    // logistic z = 1/2 + tanh(z / 2) / 2
    if (after_logistic) substitute(layer, Domain(layer.inputs, {"", point(0.0), point(1.0)}));
    after_logistic = false;
    return layers.emplace_back(std::move(layer));
  };
  for (const Layer& layer : layers_) {
    EnclosedLayer& own =
        add(layer.sum != nullptr ? dense_layer(*layer.sum) : identity(layer.function->size));
    if (layer.function == nullptr) continue;
    after_logistic = layer.function->applies(Op::logistic);
    if (after_logistic) {
      for (Enclosed& weight : own.weights) weight = weight * point(0.5);
      for (Enclosed& bias : own.biases) bias = bias * point(0.5);
    }
    own.activation =
        layer.function->applies(Op::relu) ? kernels::Activation::relu : kernels::Activation::tanh;
    own.leak = layer.function->function.parameter.lo;
  }
  // Differences are a layer of their own only where they cannot be made in the last.
  if (layers.back().activation != kernels::Activation::none ||
      (layers.size() > 1 &&
       !std::ranges::all_of(pick_rows(layers.back(), request.outputs).weights, kernels::is_sharp)))
    add(identity(layers.back().outputs));
  layers.back() = pick_rows(layers.back(), request.outputs);
  return layers;
}

}  // namespace tessera
