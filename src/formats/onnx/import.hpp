// Turns the nodes of an ONNX model into a graph.
#pragma once

#include <onnx/onnx_pb.h>

#include "formats/onnx/read.hpp"

namespace tessera::importer {

// The size of the batch that all inputs state in their first dimension, or else 1.
std::int64_t stated_batch(const onnx::ModelProto& model);

// The graph for a batch of that many rows, before it is simplified. A side that the model leaves
// open is 1. Throws InputError that names `file`.
OnnxNetwork import_model(const onnx::ModelProto& model, std::int64_t batch, const std::string& file,
                         Arithmetic arithmetic = Arithmetic::real);

}  // namespace tessera::importer
