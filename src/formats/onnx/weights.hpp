// The tensors that an ONNX model stores, within its file or beside it.
#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "formats/onnx/tensor.hpp"

namespace tessera::importer {

bool is_integer_type(int type);

// Throws InputError that does not yet name the model's file. External weights must have been
// loaded.
Tensor decode(const onnx::TensorProto& stored);

// The files that hold the model's external weights. They must lie in or below its folder.
std::vector<std::string> external_files(const onnx::ModelProto& model,
                                        const std::filesystem::path& folder);
// Moves those weights into the model.
void load_external_weights(onnx::ModelProto& model, const std::filesystem::path& folder);

// All of a tensor's elements.
std::vector<double> numbers_of(const onnx::TensorProto& stored);

}  // namespace tessera::importer
