// Finds the boxes in which a statement's counterexamples must lie.
#pragma once

#include "prove/verify/query.hpp"

namespace tessera::prove::verify {

struct LinearForm {
  std::map<int, Enclosed> factors;  // by variable
  Enclosed constant{0, 0};
};

struct Cases {
  struct One {
    std::vector<Side> sides;                // for all inputs
    std::vector<const Condition*> members;  // These must all hold too.
  };

  // An equation among the inputs would leave no volume, so one of its variables is defined by it.
  std::map<int, LinearForm> definitions;
  std::vector<One> all;
};

// The statement's condition must be simplified, and outlast the result. An `or` whose members all
// bound inputs makes a case of each. Throws InputError if an input has no bounds.
Cases cases_of(const Statement& statement);

}  // namespace tessera::prove::verify
