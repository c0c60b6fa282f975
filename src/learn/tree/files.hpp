// Trees in files. The readers throw InputError.
#pragma once

#include "learn/tree/trained.hpp"

namespace tessera::tree {

void write_model(store::Writer& file, const TrainedTrees& model);
TrainedTrees read_model(const std::filesystem::path& path);

// These are for some of an ensemble's trees, in a checkpoint. Reading appends them.
void write_trees(store::Writer& file, std::span<const Tree> trees);
void read_trees(const std::filesystem::path& path, const store::Reader& file, TrainedTrees& to);

}  // namespace tessera::tree
