// A decision tree, plainly: no bins and no histograms. Every threshold and every subset of
// categories is tried on the rows themselves, by the textbook's formulas, and the best leaf is
// split again and again.
#pragma once

#include <string>
#include <vector>

namespace tessera::reference {

struct TreeRow {
  std::vector<double> cells;  // NaN where missing; categories are small integers
  double label = 0;
  double weight = 1;
};

struct TreeOptions {
  std::string criterion = "gini";
  std::vector<bool> categorical = {};
  int max_depth = 10;
  std::size_t max_leaves = 1 << 30;
  std::size_t min_leaf = 1;
  double min_gain = 0;
};

struct TreeNode {
  std::vector<int> rows;
  int feature = -1;  // none at a leaf
  double gain = 0;
};

// Ties go to the lowest feature, then the lowest threshold, then missing cells on the right.
std::vector<TreeNode> grow_tree(const std::vector<TreeRow>& rows, const TreeOptions& options);

}  // namespace tessera::reference
