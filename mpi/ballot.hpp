// A sum over all ranks that nobody waits for: ranks go on working while it is counted.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "core/stopwatch.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

struct Transfer;

// Every rank casts the same sequence of ballots, one at a time, and sees the same sums.
class Ballot {
 public:
  using Votes = std::vector<std::uint64_t>;

  explicit Ballot(Cluster& cluster);
  ~Ballot();

  void cast(Votes votes);
  // The sums if they are in; with `wait`, always.
  std::optional<Votes> count(bool wait);

 private:
  Cluster& cluster_;
  std::list<Transfer> open_;
  Stopwatch age_;
};

}  // namespace tessera
