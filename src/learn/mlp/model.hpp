// A network, ours or another program's, as a Model. It uses whatever `device` holds when it first
// predicts.
#pragma once

#include "formats/onnx/read.hpp"
#include "ir/model.hpp"
#include "learn/mlp/perceptron.hpp"

namespace tessera::mlp {

std::unique_ptr<Model> make_model(Perceptron perceptron, std::string name,
                                  const kernels::Device& device);
// Throws InputError.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);
// Wraps an ONNX network. Throws InputError.
std::unique_ptr<Model> adopt_network(OnnxNetwork network, const std::filesystem::path& path,
                                     const kernels::Device& device);

}  // namespace tessera::mlp
