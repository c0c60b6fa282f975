// How a probe is updated, and how that ends.
#pragma once

#include <cstdint>

namespace tessera::kernels::hopfield {

struct Method {
  bool asynchronous = false;
  int steps = 100;  // the maximum number of steps that change the state
  std::uint64_t seed = 0;
};

enum class Outcome : std::int32_t { stable, cycle, limit };

struct Ending {
  Outcome outcome;
  int steps;    // that changed the state
  int nearest;  // the first of the stored patterns that are closest
  double distance;
  double energy;
};

}  // namespace tessera::kernels::hopfield
