// Under the quantile loss, gives each leaf of a new tree the step that minimises its loss: the
// weighted quantile of the residuals of the rows that the round drew. This is the line search of
// Friedman, "Greedy function approximation: a gradient boosting machine".
#pragma once

#include "learn/tree/gradient_store.hpp"

namespace tessera::tree {

class LeafQuantiles {
 public:
  LeafQuantiles(Context& context, const TreeBuilder& builder, GradientStore& gradients)
      : context_(context), builder_(builder), gradients_(gradients) {}

  // `routes` are the tree's, on the device. The rows are left in its leaves, without gradients.
  void begin(Tree tree, const kernel::Route* routes);
  // Each pass takes every chunk in order, and is then settled by all ranks together.
  void count(std::size_t chunk);
  void settle();
  [[nodiscard]] bool done() const;
  // Once it is done, this returns the tree with its new values.
  Tree finish(const TrainedTrees& ensemble);

 private:
  void begin_pass();
  void keep_monotone();

  Context& context_;
  const kernels::Device& device_ = context_.device();
  const TreeBuilder& builder_;
  GradientStore& gradients_;

  Tree tree_;
  const kernel::Route* routes_ = nullptr;
  int digit_ = 0, stripes_ = 1;
  // For each node: the digits of its quantile's key that are known, and the weight up to that
  // quantile among the rows with those digits.
  std::vector<int> prefixes_;
  std::vector<Sum> wanted_;
  kernels::Buffer<int> device_prefixes_;
  kernels::Buffer<Sum> room_;
  View<Sum> weights_{};
};

}  // namespace tessera::tree
