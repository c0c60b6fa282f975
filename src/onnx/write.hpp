// Writes a network as ONNX, in floats and operator set 13.
#pragma once

#include <string>

#include "model/network.hpp"

namespace tessera {

// The key of the metadata that holds a PortableNetwork's note.
inline constexpr const char* onnx_note_key = "tessera.columns";

std::string to_onnx(const PortableNetwork& portable);

}  // namespace tessera
