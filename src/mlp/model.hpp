// A network, ours or another program's, as a Model. It uses whatever `device` holds when it first
// predicts.
#pragma once

#include "mlp/perceptron.hpp"
#include "model/model.hpp"

namespace tessera::mlp {

std::unique_ptr<Model> make_model(Perceptron perceptron, std::string name,
                                  const kernels::Device& device);
// Throws InputError.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);
// Of an ONNX network, with the note on its columns that an export leaves, or an empty one.
std::unique_ptr<Model> adopt_network(Network network, const std::string& note,
                                     const std::filesystem::path& path,
                                     const kernels::Device& device);

}  // namespace tessera::mlp
