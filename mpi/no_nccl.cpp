// Stands in for nccl.cpp in a build without NCCL.
#include "mpi/nccl.hpp"

namespace tessera {

std::string Nccl::obstacle() { return "this build has no NCCL"; }

std::string Nccl::version() { return {}; }

std::unique_ptr<Nccl> Nccl::connect(Cluster& /*cluster*/, const kernels::Gpu& /*gpu*/) {
  throw Error(obstacle());
}

}  // namespace tessera
