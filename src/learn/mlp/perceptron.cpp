#include "learn/mlp/perceptron.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "store/damage.hpp"

namespace tessera::mlp {

static_assert(static_cast<int>(kernel::Shape::softmax) == static_cast<int>(Activation::softmax));

std::string Perceptron::digest() const {
  Digest all;
  all.add("mlp").add(Document::of(encoder.inputs).dump()).add(Document::of(target).dump());
  for (const Layer& layer : network.layers)
    all.add(name_of(layer.activation)).add<double>(layer.weights).add<double>(layer.biases);
  return all.hex();
}

std::vector<kernel::Stage> stages_of(const Network& network) {
  std::vector<kernel::Stage> stages(network.layers.size());
  std::ranges::transform(network.layers, stages.begin(), [](const Layer& layer) {
    return kernel::Stage{layer.inputs, layer.outputs, static_cast<kernel::Shape>(layer.activation)};
  });
  return stages;
}

std::vector<double> weights_of(const Network& network) {
  std::vector<double> all;
  for (const Layer& layer : network.layers) {
    for (std::ptrdiff_t j = 0; j < layer.outputs; ++j) {
      all.insert(all.end(), layer.weights.begin() + j * layer.inputs,
                 layer.weights.begin() + (j + 1) * layer.inputs);
      all.push_back(layer.biases[j]);
      all.resize(all.size() + kernel::stride_for(layer.inputs) - layer.inputs - 1);
    }
  }
  return all;
}

Network network_of(const std::vector<kernel::Stage>& stages, const std::vector<double>& weights) {
  Network network;
  const double* row = weights.data();
  for (const kernel::Stage& stage : stages) {
    Layer& layer = network.layers.emplace_back(
        Layer{stage.inputs, stage.outputs, {}, {}, static_cast<Activation>(stage.shape)});
    for (int j = 0; j < stage.outputs; ++j, row += kernel::stride_for(stage.inputs)) {
      for (int i = 0; i <= stage.inputs; ++i)
        (i < stage.inputs ? layer.weights : layer.biases).push_back(static_cast<float>(row[i]));
    }
  }
  return network;
}

void Perceptron::fields(Archive& a) {
  a("schema", schema)("target", target)("inputs", encoder.inputs)("ranges", ranges);
  a.at("label")("centre", label.centre)("scale", label.scale);
}

void Perceptron::expect_size(int inputs, int outputs) const {
  const auto has_column = [&](const EncodedInput& input) {
    return input.column < schema.features.size();
  };
  store::expect(std::ranges::all_of(encoder.inputs, has_column), "an input has no column");
  store::expect(ranges.size() == schema.features.size() && std::ssize(encoder.inputs) == inputs &&
                    std::max<std::ptrdiff_t>(std::ssize(target.classes), 1) == outputs,
                "its columns do not fit its layers");
}

void write_perceptron(store::Writer& file, const Perceptron& perceptron) {
  file.record("columns", perceptron);
  file.record("history", perceptron.history);
  std::vector<std::string> activations;
  for (const Layer& layer : perceptron.network.layers) {
    const std::string weights = fmt::format("weights-{}", activations.size());
    const std::string biases = fmt::format("biases-{}", activations.size());
    file.add_table(weights, layer.inputs, store::Element::float32);
    if (layer.weights.size() > many_weights) file.keep_uncompressed(weights);
    file.append_reals(weights, layer.weights);
    file.add_table(biases, 1, store::Element::float32);
    file.append_reals(biases, layer.biases);
    activations.emplace_back(name_of(layer.activation));
  }
  file.record("activations", activations);
}

Perceptron read_perceptron(const std::filesystem::path& path) {
  const store::Reader file(path, model_format);
  return store::undamaged(path, [&] {
    Perceptron perceptron;
    std::vector<Layer>& layers = perceptron.network.layers;
    for (const std::string& name : file.record<std::vector<std::string>>("activations")) {
      const std::string weights = fmt::format("weights-{}", layers.size());
      const store::TableShape shape = file.shape(weights);
      const auto* const known = std::ranges::find(activation_names, name);
      const Layer layer{static_cast<int>(shape.columns), static_cast<int>(shape.rows),
                        file.reals(weights), file.reals(fmt::format("biases-{}", layers.size())),
                        static_cast<Activation>(known - activation_names.begin())};
      store::expect(layer.activation <= Activation::softmax && !layer.weights.empty() &&
                        layer.biases.size() == shape.rows &&
                        (layers.empty() || (layers.back().outputs == layer.inputs &&
                                            layers.back().activation != Activation::softmax)),
                    "its layers do not fit together");
      const auto is_finite = [](double x) { return std::isfinite(x); };
      store::expect(std::ranges::all_of(layer.weights, is_finite) &&
                        std::ranges::all_of(layer.biases, is_finite),
                    "a weight is not a finite number");
      layers.push_back(layer);
    }
    store::expect(!layers.empty(), "it has no layers");
    file.record("columns").read(perceptron);
    perceptron.expect_size(layers.front().inputs, layers.back().outputs);
    file.record("history").read(perceptron.history);
    return perceptron;
  });
}

}  // namespace tessera::mlp
