// A decision tree or an ensemble, as a Model.
#pragma once

#include "ir/model.hpp"
#include "kernels/device/device.hpp"
#include "learn/tree/trained.hpp"

namespace tessera::tree {

std::unique_ptr<Model> make_model(std::shared_ptr<const TrainedTrees> trees, std::string name,
                                  const kernels::Device& device);
// These throw InputError. The first reads another library's trees.
std::unique_ptr<Model> import_model(const std::filesystem::path& path,
                                    const kernels::Device& device);
std::unique_ptr<Model> load_model(const std::filesystem::path& path, const kernels::Device& device);

// A column's share of the gain of all splits.
struct Importance {
  void fields(Archive& a) { a("column", column)("share", share); }
  std::string column;
  double share;
};
// Ranks the columns over the trees of one class, or over all.
std::vector<Importance> importance_of(const TreeEnsemble& ensemble,
                                      std::optional<int> class_number);
Lines describe_importance(const std::vector<Importance>& ranked, std::size_t most);

// Gives the columns' importance, or their contributions to one row's prediction.
Report explain_ensemble(const TrainedTrees& ensemble, const Question& question);
// Gives the columns' importance and the leaves as rules, or one row's path.
Report explain_tree(const TrainedTrees& tree, const Question& question);
// Draws the first tree.
Diagram diagram_of(const TrainedTrees& tree, int depth);

}  // namespace tessera::tree
