// A Tsetlin machine's encoders in ONNX's standard operators. `type` is that of the input `x`.
#pragma once

#include "formats/onnx/node_writer.hpp"

namespace tessera {

struct EncodedBits {
  std::string value;                 // floats, by row and place
  std::vector<std::int64_t> places;  // of the machine's bits
};

// Each column of text whose terms are used adds an input of its words.
EncodedBits encode_table(NodeWriter& graph, const ClauseSet& machine,
                         onnx::TensorProto::DataType type);
// Returns the bits as floats, by row, plane, line and place in the line.
std::string encode_image(NodeWriter& graph, const ClauseSet& machine, const ClauseSet::Image& image,
                         onnx::TensorProto::DataType type);

}  // namespace tessera
