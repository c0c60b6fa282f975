// Reads the tree models of other libraries: XGBoost's JSON and UBJSON, LightGBM's text, ONNX's tree
// ensembles, and the fitted estimators that the Python package describes.
#pragma once

#include <filesystem>

#include "ir/tree_ensemble.hpp"

namespace tessera {

struct ImportedTrees {
  TreeEnsemble ensemble;
  std::string library;
  bool names_classes = false;  // If not, they are 0, 1, ...
  double absent_cell = 0;      // what a sparse row leaves out
  std::vector<std::string> notices;
};

// Whether the file seems to be such a model. It throws nothing.
bool holds_foreign_trees(const std::filesystem::path& path);
// Throws InputError, which names the file and anything that a TreeEnsemble cannot hold exactly.
ImportedTrees import_trees(const std::filesystem::path& path);

}  // namespace tessera
