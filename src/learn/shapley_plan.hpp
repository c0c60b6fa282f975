// An ensemble's trees in the form that the SHAP kernel reads.
#pragma once

#include "ir/tree_ensemble.hpp"
#include "kernels/shap/rule.hpp"

namespace tessera {

struct ShapleyPlan {
  // Throws InputError if the trees are too large.
  explicit ShapleyPlan(const TreeEnsemble& ensemble);

  std::vector<kernels::shap::Split> splits;
  std::vector<kernels::shap::Point> points;
  std::vector<double> categories, values;
  std::vector<kernels::shap::Pass> passes;

  std::vector<int> features;  // those that some split tests, which are the kernel's columns
  int levels = 1;
  double unit = 0;            // what a 1 in the kernel's sums is worth
  std::vector<double> bases;  // each output's expected value
};

// The first output that depends on the row. A logistic model's first class always scores 0.
inline int first_explained_output(const TreeEnsemble& ensemble) { return ensemble.first_output(0); }

}  // namespace tessera
