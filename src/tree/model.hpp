// A decision tree, as a Model.
#pragma once

#include "kernels/device/device.hpp"
#include "model/model.hpp"
#include "tree/tree.hpp"

namespace tessera::tree {

std::unique_ptr<Model> make_model(Tree tree, std::string name);
// Throws InputError. A tree predicts on the CPU, which is quicker than reading the rows.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);

// The columns' importance and the leaves as rules, or one row's path.
Report explain(const Tree& tree, const Question& question);
// It lasts no longer than the tree.
std::shared_ptr<const Enclosure> enclose(const Tree& tree, const Domain& columns);
Diagram diagram_of(const Tree& tree, int depth);

}  // namespace tessera::tree
