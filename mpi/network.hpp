// How long a message takes from one rank to another.
#pragma once

#include "core/document.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

struct NetworkSpeed {
  void fields(Archive& a) { a("latency", latency)("bandwidth", bandwidth); }

  double latency = 0;    // in seconds, one way
  double bandwidth = 0;  // in bytes a second
};

// The first rank on another host than the root's, or else the last rank.
int farthest_rank(const Cluster& cluster);
// Collective, on two ranks or more. Times messages between the root and that rank, and returns the
// result on the root.
NetworkSpeed measure_network(Cluster& cluster);

// Collective. The time of a small allreduce across hosts, or 0 on one host.
double allreduce_seconds(Cluster& cluster);

}  // namespace tessera
