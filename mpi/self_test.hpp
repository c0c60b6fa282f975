// Runs each kind of exchange among the ranks and checks what comes back.
#pragma once

#include <string>
#include <vector>

#include "mpi/context.hpp"

namespace tessera {

struct Trial {
  std::string name;
  bool passed;  // on every rank
  double seconds;
};

// Collective.
std::vector<Trial> test_exchanges(Context& context);

}  // namespace tessera
