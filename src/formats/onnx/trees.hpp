// Reads ONNX's TreeEnsembleRegressor, TreeEnsembleClassifier and TreeEnsemble.
#pragma once

#include "formats/trees/import.hpp"

namespace tessera {

// It throws nothing.
bool onnx_has_trees(const std::filesystem::path& path);

namespace importer {
ImportedTrees read_onnx_trees(const std::string& bytes);
}

}  // namespace tessera
