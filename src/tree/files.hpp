// Trees and ensembles in files. The readers throw InputError.
#pragma once

#include "tree/ensemble.hpp"

namespace tessera::tree {

void write_tree(store::Writer& file, const Tree& tree);
Tree read_tree(const std::filesystem::path& path);

void write_ensemble(store::Writer& file, const Ensemble& ensemble);
Ensemble read_ensemble(const std::filesystem::path& path);

// Some of an ensemble's trees, for a checkpoint. Reading adds them.
void write_trees(store::Writer& file, std::span<const std::vector<Node>> trees);
void read_trees(const std::filesystem::path& path, const store::Reader& file, Ensemble& to);

}  // namespace tessera::tree
