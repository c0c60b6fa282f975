// Reads a dense network from ONNX: one chain of Gemm, MatMul, Add, Relu, Tanh and Sigmoid.
#pragma once

#include <filesystem>

#include "ir/network.hpp"

namespace tessera {

// Throws InputError naming the file and, where there is one, the node.
Network read_onnx(const std::filesystem::path& path);

// The note that an export by Tessera has; empty for any other network.
std::string read_onnx_note(const std::filesystem::path& path);

}  // namespace tessera
