// Has a GPU grow an ensemble's next trees whole, and takes them over. They are the trees that a
// Grower would make level by level.
#pragma once

#include "jobs/job.hpp"
#include "kernels/tree/whole_trees.hpp"
#include "learn/tree/builder.hpp"
#include "learn/tree/gradient_store.hpp"

namespace tessera::tree {

class DeviceGrower {
 public:
  // Returns null unless one GPU holds all the rows, has room for so many trees, and grows them in a
  // short step. `empty` is a builder without trees.
  static std::unique_ptr<DeviceGrower> make(Context& context, const TreeBuilder& empty,
                                            const RowStore& rows, int trees, Seconds& seconds);

  DeviceGrower(const Context& context, const TreeBuilder& empty, Seconds& seconds);

  // The gradients must have been drawn for the trees from `first_tree` on.
  CollectedTrees grow(GradientStore& gradients, int first_tree, const std::vector<Sum>& root_sums,
                      const TrainedTrees& ensemble);

 private:
  void take_over(const kernel::MadeSplits& made, std::size_t root, std::span<const Sum> root_sums,
                 const TrainedTrees& ensemble, CollectedTrees& all) const;

  const kernels::Device& device_;
  TreeBuilder empty_;
  Seconds& seconds_;
  std::unique_ptr<kernel::WholeTrees> engine_;
  std::vector<int> split_of_;  // for each of the device's nodes; -1 at a leaf
};

}  // namespace tessera::tree
