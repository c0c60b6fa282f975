// Cuts a question's trees back to what its domain reaches, and states them in its variables.
#pragma once

#include "prove/trees/question.hpp"

namespace tessera::prove::trees {

// The values of a variable as doubles, with both ends. Those of categories are their places.
struct Values {
  explicit Values(const Variable& variable);

  double lo, hi;  // They are reversed if only a missing value is left.
  bool has_missing;
  std::vector<bool> categories;
};

// A number goes left if it is at most the threshold, and a category if it is marked.
struct Test {
  auto operator<=>(const Test&) const = default;

  int variable = -1;
  double threshold = 0;
  bool missing_left = false;
  std::vector<bool> categories = {};
};

// The nodes are in preorder, and every path has some points of the domain.
struct PrunedNode {
  [[nodiscard]] bool is_leaf() const { return test.variable < 0; }

  Test test = {};
  std::size_t right = 0;
  Enclosed value{};
};

using PrunedTree = std::vector<PrunedNode>;

// It is worth weight * max(0, strength - failures). The domain reaches both ways of each test.
struct PrunedRectifier {
  struct Literal {
    Test test;
    bool fails_left;
  };

  std::vector<Literal> literals;
  int strength;
  Enclosed weight;
};

struct PrunedSum {
  std::vector<PrunedTree> trees;
  std::vector<PrunedRectifier> rectifiers;
};

// A term gives one tree, unless it is a difference whose tree would be too large.
PrunedSum pruned(const Sum& sum, const Domain& variables);

}  // namespace tessera::prove::trees
