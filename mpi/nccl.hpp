// Collectives over GPU memory through NCCL, which is loaded when first needed.
#pragma once

#include <memory>
#include <string>

#include "kernels/device/gpu.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

// Each call follows the work queued on the GPU, and has finished on return.
class Nccl {
 public:
  // Why NCCL cannot be used by this process; empty if it can.
  static std::string obstacle();
  static std::string version();
  // Collective, and only where no rank has an obstacle.
  static std::unique_ptr<Nccl> connect(Cluster& cluster, const kernels::Gpu& gpu);
  virtual ~Nccl() = default;

  virtual void all_reduce(Array values, Reduction reduction) = 0;
  virtual void reduce(Array values, Reduction reduction, int root) = 0;
  virtual void reduce_scatter(Array all, Array own, Reduction reduction) = 0;
  virtual void broadcast(Array values, int root) = 0;
};

}  // namespace tessera
