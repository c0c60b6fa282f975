// By default GCC's OpenMP threads spin for milliseconds before they sleep. One other busy process
// then makes each parallel loop wait for a time slice, and a short job many times slower. A tenth
// of that spin is still enough between a job's loops. The runtime reads this variable when it
// starts, which is after this only if it is linked statically.
#include <cstdlib>

namespace {

[[gnu::constructor(101)]] void spin_briefly() {
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) setenv("GOMP_SPINCOUNT", "30000", 0);
}

}  // namespace
