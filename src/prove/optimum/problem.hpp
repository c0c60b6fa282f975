// An objective to be minimised under inequalities, split into blocks that share no variable.
#pragma once

#include "kernels/enclosure/instruction.hpp"
#include "kernels/optimum/batch.hpp"
#include "prove/draft.hpp"

namespace tessera::prove::optimum {

using kernels::optimum::Inequality;
using kernels::optimum::Side;

struct Block {
  [[nodiscard]] int variables() const { return static_cast<int>(sides.size()); }

  std::vector<int> inputs;  // the places of its variables in the problem
  std::vector<Side> sides;
  std::vector<Inequality> inequalities;
  // A formula has a tape, as in kernels::optimum::Code, and a network has a graph.
  std::vector<kernels::Instruction<double>> instructions;
  std::vector<int> starts, order;
  std::optional<Graph> graph;
};

struct Minimisation {
  // An equality holds where it is missed by at most `tolerance`. Throws InputError.
  Minimisation(Draft& draft, Formula::Id objective, double tolerance);

  std::vector<Block> blocks;
  Enclosed constant{0, 0};     // The objective is this plus those of the blocks.
  std::vector<double> values;  // that the inputs have unless a block says otherwise
  bool has_equalities = false;
};

}  // namespace tessera::prove::optimum
