// Writes a network, trees or a Tsetlin machine as ONNX, in operator set 13.
#pragma once

#include <string>

#include "ir/clause_set.hpp"
#include "ir/graph.hpp"
#include "ir/tree_ensemble.hpp"

namespace tessera {

// The key of the metadata that holds a PortableNetwork's note.
inline constexpr const char* onnx_note_key = "tessera.columns";

std::string to_onnx(const PortableNetwork& portable);
// As a TreeEnsembleRegressor, with an output for each class. Its input and its thresholds may be
// doubles. Throws InputError if they are floats, and those would send some rows the wrong way.
std::string to_onnx(const TreeEnsemble& trees, bool takes_doubles = false);
// Its `y` has each class's votes, or the value, and a classifier also gives each row's `label`.
// Floats are refused as they are for trees.
std::string to_onnx(const ClauseSet& machine, bool takes_doubles = false);

}  // namespace tessera
