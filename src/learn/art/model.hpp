// An ART network as a Model. Without supervision, its classes are its categories, numbered from 1.
#pragma once

#include "ir/model.hpp"
#include "learn/art/network.hpp"

namespace tessera::art {

std::unique_ptr<Model> make_model(Network network, std::string name, const kernels::Device& device);
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);

}  // namespace tessera::art
