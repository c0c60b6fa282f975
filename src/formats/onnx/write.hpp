// Writes a network or trees as ONNX, in floats and operator set 13.
#pragma once

#include <string>

#include "ir/graph.hpp"
#include "ir/tree_ensemble.hpp"

namespace tessera {

// The key of the metadata that holds a PortableNetwork's note.
inline constexpr const char* onnx_note_key = "tessera.columns";

std::string to_onnx(const PortableNetwork& portable);
// As a TreeEnsembleRegressor, with an output for each class. Its input and its thresholds may be
// doubles. Throws InputError if they are floats, and those would send some rows the wrong way.
std::string to_onnx(const TreeEnsemble& trees, bool takes_doubles = false);

}  // namespace tessera
