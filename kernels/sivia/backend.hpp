// What the CPU and CUDA frontiers share.
#pragma once

#include "kernels/sivia/frontier.hpp"

namespace tessera::kernels {

// The sizes of one stack and its batch, which a CPU thread or a whole GPU works on.
struct StackSizes {
  int batch;
  std::int64_t stack;  // a power of two
  int leaves;
};

// How many boxes to take so that the stack never overflows. A batch of b adds at most b, so each
// level uses a share of the room left; with none left, one box at a time needs only `depth` more.
TESSERA_RULE std::int64_t boxes_to_take(std::int64_t pending, std::int64_t capacity, int depth,
                                        std::int64_t batch) {
  const std::int64_t share = (capacity - pending - depth - 1) / (depth + 1);
  const std::int64_t allowed = share < 1 ? 1 : share < batch ? share : batch;
  return pending < allowed ? pending : allowed;
}

template <class T>
ClassifierPlan<T> make_classifier(const FrontierPlan<T>& plan, const TargetInterval<T>* targets,
                                  const Gate* gates) {
  ClassifierPlan<T> classifier{
      plan.enclosure->shape(), targets,        gates, 0, {}, plan.cuts, plan.goes_by_gap,
      plan.follows_effects,    plan.contracts, {}};
  while (classifier.required < classifier.shape.outputs &&
         plan.targets[classifier.required].opens == 0)
    ++classifier.required;
  for (std::size_t i = 0; i < plan.halvings.size(); ++i) {
    classifier.fineness[i] = static_cast<T>(std::int64_t{1} << plan.halvings[i]);
  }
  return classifier;
}

// Where a CPU thread writes the results of a batch.
template <class T>
struct BatchOutput {
  Code<T>* children;  // a row for each; moved past those written
  std::uint64_t* tally;
  std::uint64_t* leaves[kept_kinds];  // likewise, if the pass keeps them
};

// clang-format off
TESSERA_FOR_EACH_ISA(
    template <class T> void settle(const ClassifierPlan<T>& plan, const Batch<T>& batch, BatchOutput<T>& out);)
// clang-format on

template <class T>
std::unique_ptr<Frontier> make_cpu_frontier(const Device& device, FrontierPlan<T> plan,
                                            const StackSizes& sizes);
template <class T>
std::unique_ptr<Frontier> make_cuda_frontier(const Device& device, FrontierPlan<T> plan,
                                             const StackSizes& sizes);

}  // namespace tessera::kernels
