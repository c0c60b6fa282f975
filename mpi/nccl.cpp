#include "mpi/nccl.hpp"

#include <fmt/core.h>
#include <nccl.h>

#include <array>

#include "core/library.hpp"

namespace tessera {
namespace {

const Library& library() {
  static const Library nccl(TESSERA_NCCL_LIBRARY,
                            "load NCCL 2.14 or later, or pip install 'tessera-hpc[gpu]'");
  return nccl;
}

#define TESSERA_NCCL(name) library().find<decltype(name)>(#name)

ncclDataType_t type_of(const Array& values) {
  const std::array types{ncclUint8,  ncclInt32,   ncclUint32, ncclInt64,
                         ncclUint64, ncclFloat32, ncclFloat64};
  return types.at(static_cast<std::size_t>(values.element));
}

ncclRedOp_t operation_of(Reduction reduction) {
  return std::array{ncclSum, ncclMin, ncclMax}.at(static_cast<std::size_t>(reduction));
}

void check(ncclResult_t status) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  throw Error(fmt::format("NCCL failed: {}", TESSERA_NCCL(ncclGetErrorString)(status)));
}

struct Abort {
  decltype(ncclCommAbort)* abort = TESSERA_NCCL(ncclCommAbort);
  void operator()(ncclComm* ranks) const { abort(ranks); }
};

// The communicator does not block, so that every wait is the cluster's, with its deadline.
class Connection final : public Nccl {
 public:
  Connection(Cluster& cluster, const kernels::Gpu& gpu) : cluster_(cluster), gpu_(gpu) {
    ncclUniqueId id{};
    if (cluster.is_root()) check(TESSERA_NCCL(ncclGetUniqueId)(&id));
    cluster.broadcast(View<char>{id.internal, sizeof id.internal});
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    ncclComm_t ranks = nullptr;
    const ncclResult_t status =
        TESSERA_NCCL(ncclCommInitRankConfig)(&ranks, cluster.size(), id, cluster.rank(), &config);
    ranks_.reset(ranks);
    finish(status);
  }

  void all_reduce(Array values, Reduction reduction) override {
    finish(all_reduce_(values.bytes.data, values.bytes.data, values.size(), type_of(values),
                       operation_of(reduction), ranks_.get(), gpu_.stream()));
  }

  void reduce(Array values, Reduction reduction, int root) override {
    finish(reduce_(values.bytes.data, values.bytes.data, values.size(), type_of(values),
                   operation_of(reduction), root, ranks_.get(), gpu_.stream()));
  }

  void reduce_scatter(Array all, Array own, Reduction reduction) override {
    finish(reduce_scatter_(all.bytes.data, own.bytes.data, own.size(), type_of(own),
                           operation_of(reduction), ranks_.get(), gpu_.stream()));
  }

  void broadcast(Array values, int root) override {
    finish(broadcast_(values.bytes.data, values.bytes.data, values.size(), type_of(values), root,
                      ranks_.get(), gpu_.stream()));
  }

 private:
  void finish(ncclResult_t status) {
    try {
      check(status);
      cluster_.wait_until([&] {
        check(state_(ranks_.get(), &status));
        check(status);
        return status == ncclSuccess && gpu_.idle();
      });
    } catch (...) {
      ranks_.reset();  // ends the waiting kernel, without which freeing GPU memory would hang
      throw;
    }
  }

  Cluster& cluster_;
  const kernels::Gpu& gpu_;
  std::unique_ptr<ncclComm, Abort> ranks_;
  decltype(ncclAllReduce)* all_reduce_ = TESSERA_NCCL(ncclAllReduce);
  decltype(ncclReduce)* reduce_ = TESSERA_NCCL(ncclReduce);
  decltype(ncclReduceScatter)* reduce_scatter_ = TESSERA_NCCL(ncclReduceScatter);
  decltype(ncclBroadcast)* broadcast_ = TESSERA_NCCL(ncclBroadcast);
  decltype(ncclCommGetAsyncError)* state_ = TESSERA_NCCL(ncclCommGetAsyncError);
};

}  // namespace

std::string Nccl::obstacle() { return library().is_open() ? "" : "libnccl.so.2 cannot be loaded"; }

std::string Nccl::version() {
  int code = 0;
  check(TESSERA_NCCL(ncclGetVersion)(&code));
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

std::unique_ptr<Nccl> Nccl::connect(Cluster& cluster, const kernels::Gpu& gpu) {
  return std::make_unique<Connection>(cluster, gpu);
}

}  // namespace tessera
