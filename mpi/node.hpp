// A rank's fair share of its node.
#pragma once

#include <cstddef>

#include "mpi/cluster.hpp"

namespace tessera {

inline constexpr int max_threads = 1024;

// Collective. The cores that this rank may run on, shared with the neighbours that may use them
// too and within its control group's CPU quota, unless OMP_NUM_THREADS says how many.
int fair_threads(Cluster& cluster);

// Four fifths of the smallest of physical memory, the control group's limit and Slurm's, shared
// among the node's ranks.
std::size_t fair_host_memory(const Cluster& cluster);

}  // namespace tessera
