// Runs each kind of exchange among the ranks and checks what comes back.
#pragma once

#include <string>
#include <vector>

#include "mpi/context.hpp"

namespace tessera {

struct SelfTest {
  std::string name;
  bool passed;  // on every rank
  double seconds;
};

// Collective.
std::vector<SelfTest> test_exchanges(Context& context);

}  // namespace tessera
