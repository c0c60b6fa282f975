// A sum over all ranks that nobody waits for: ranks go on working while it is reduced.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "core/stopwatch.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

struct Transfer;

// Every rank starts the same sequence of allreduces, one at a time, and sees the same sums.
class AsyncAllreduce {
 public:
  using Sums = std::vector<std::uint64_t>;

  explicit AsyncAllreduce(Cluster& cluster);
  ~AsyncAllreduce();

  void start(Sums values);
  // Returns the sums if they have arrived. With `wait`, it waits until they have.
  std::optional<Sums> result(bool wait);

 private:
  Cluster& cluster_;
  std::list<Transfer> open_;
  Stopwatch age_;
};

}  // namespace tessera
