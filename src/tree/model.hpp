// A decision tree or an ensemble, as a Model.
#pragma once

#include "kernels/device/device.hpp"
#include "model/model.hpp"
#include "tree/ensemble.hpp"

namespace tessera::tree {

std::unique_ptr<Model> make_model(Tree tree, std::string name);
// Throws InputError. A tree predicts on the CPU, which is quicker than reading the rows.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);

std::unique_ptr<Model> make_model(std::shared_ptr<const Ensemble> ensemble, std::string name,
                                  const kernels::Device& device);
std::unique_ptr<Model> load_ensemble(const std::filesystem::path& path,
                                     const kernels::Device& device);

std::vector<std::string> category_notices(const datasets::Schema& schema,
                                          const datasets::Table& table);

// Each column's share of the gain of all splits.
void tell_importance(const std::vector<const std::vector<Node>*>& trees,
                     const datasets::Schema& schema, std::size_t most, Report& report);
// The columns' importance, or their parts in one row's answer.
Report explain(const Ensemble& ensemble, const Question& question);
// The columns' importance and the leaves as rules, or one row's path.
Report explain(const Tree& tree, const Question& question);
// These last no longer than the model.
std::shared_ptr<const Enclosure> enclose(const Ensemble& ensemble, const Domain& columns);
std::shared_ptr<const Enclosure> enclose(const Tree& tree, const Domain& columns);
Diagram diagram_of(const Tree& tree, int depth);

}  // namespace tessera::tree
