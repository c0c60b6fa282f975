// Turns a question into the tables of the search for trees, and its boxes back into values.
#pragma once

#include "kernels/cells/searcher.hpp"
#include "prove/trees/prune.hpp"

namespace tessera::prove::trees {

// Any value from `lo` to `hi` will do for this variable. If they are NaN, it must be missing.
struct Pick {
  int variable;
  double lo, hi;
};

class Compiled {
 public:
  explicit Compiled(const Question& question);

  // The variables that are left out may have any value.
  [[nodiscard]] std::vector<Pick> picks_in(std::span<const std::uint64_t> box) const;

  kernels::cells::Tables tables;
  // Under a distribution the cells' widths are rounded probabilities, which moves no share by more.
  double slack = 0;

 private:
  struct Axis {
    Values values;
    bool is_integer;
    std::vector<double> thresholds = {};  // The cells end at these, and at the upper end.
    std::map<Test, int> tests = {};       // Only a set of cells has them.
    int side = -1;
  };

  void take_test(const Test& test, const Domain& variables);
  // Returns a node that has the side and the data of a test.
  [[nodiscard]] kernels::cells::Node node_of(const Test& test) const;
  void add_rectifier(const PrunedRectifier& rectifier, std::int64_t weight);
  void add_side(Axis& axis, const Variable& variable);
  // `value` gives a leaf's integer.
  void add_tree(const PrunedTree& tree, const std::function<std::int64_t(Enclosed)>& value);

  std::map<int, Axis> axes_;  // by variable
};

}  // namespace tessera::prove::trees
