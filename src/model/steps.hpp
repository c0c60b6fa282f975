// Models that change only at thresholds, as sums of decision trees over their columns of numbers.
#pragma once

#include <functional>

#include "model/enclosure.hpp"

namespace tessera {

// The root is the first node. A value goes `below` if it is at most the threshold.
struct StepNode {
  int column = -1;  // none at a leaf
  double threshold = 0;
  int below = 0, above = 0;
  double value = 0;
};

using StepTree = std::vector<StepNode>;

// One output: the least of `most` and offset + scale * the trees' sum.
struct StepFunction {
  std::vector<StepTree> trees;
  Enclosed scale{1, 1};
  double offset = 0, most = kernels::Format<double>::infinity;
  double divisor = 1;  // as in kernels::StepSum
};

// `output(j)` gives each of `outputs`, of which the first `unlike` have all the thresholds.
std::shared_ptr<const Enclosure> enclose_steps(int columns, int outputs, int unlike,
                                               bool marks_classes,
                                               std::function<StepFunction(int)> output,
                                               Activation link = Activation::identity);

}  // namespace tessera
