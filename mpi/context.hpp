// What a job runs on: its ranks, this rank's device and memory, and the collectives among them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "core/parameters.hpp"
#include "kernels/device/device.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

class Nccl;

struct Resources {
  enum class Device : std::uint8_t { automatic, cpu, cuda };

  void declare(Declarer& d);

  Device device = Device::automatic;
  std::optional<int> threads = {};
  std::optional<std::size_t> memory = {};
  double rank_timeout = 600;
};

class Context {
 public:
  using Notify = std::function<void(const std::string&)>;

  // Collective. It starts on the CPU, unless --device is cuda.
  Context(Cluster& cluster, const Resources& resources, Notify notify = nullptr);
  // Some ranks of `whole` by themselves, with its device and memory. If that may still move to
  // GPUs, so may they, provided that each rank of their node can have its own.
  Context(Cluster& team, const Context& whole, Notify notify);
  ~Context();

  // Collective. With --device auto, moves to GPUs if the root says that they pay for this job, and
  // each has room for the `bytes` that it needs there. All ranks use them or none does; each takes
  // the visible GPU that its place on its node gives it.
  void offer_gpu(bool pays = true, double bytes = 0);
  // Starts CUDA on another thread, for a job that will offer a GPU once it has read its input.
  void expect_gpu();
  // Whether that is still to be decided.
  [[nodiscard]] bool may_move() const { return device_open_; }

  [[nodiscard]] Cluster& cluster() const { return cluster_; }
  [[nodiscard]] const kernels::Device& device() const { return device_; }
  [[nodiscard]] std::string device_name() const { return device_.gpu ? "cuda" : "cpu"; }
  // The bytes that a job may use on the device.
  [[nodiscard]] std::size_t memory() const { return memory_; }
  [[nodiscard]] std::size_t host_memory() const { return host_memory_; }

  // Throws InputError, which says what needs how much and the cure, unless both have so many bytes.
  void require_memory(double bytes, const std::string& what, const std::string& cure) const;
  // This checks only the device.
  void require_device_memory(double bytes, const std::string& what, const std::string& cure) const;

  // Tells the user once, from the root.
  void notice(const std::string& text) const;
  void notices(const std::vector<std::string>& texts) const;

  // These work in place on host or GPU memory, which must be the same choice on every rank.
  void all_reduce(Array values, Reduction reduction);
  void reduce(Array values, Reduction reduction, int root = 0);
  void broadcast(Array values, int root = 0);
  // As Cluster's, with both in the same memory.
  void reduce_scatter(Array all, Array own, Reduction reduction);

  // Collective. Whether GPU memory moves through NCCL, and not by way of the host.
  bool uses_nccl();

 private:
  [[nodiscard]] std::size_t place_on_host() const;
  [[nodiscard]] bool would_crowd_gpus() const;
  void bind_gpu(bool required, double bytes);
  bool forgoes_gpu(const std::string& why, bool required, bool tells);
  void route(Array values, bool sends, const std::function<void(Nccl&)>& on_gpus,
             const std::function<void(Array)>& on_hosts);

  Cluster& cluster_;
  const Cluster& whole_;  // It is `cluster_`, unless that is a team.
  Notify notify_;
  kernels::Device device_;
  std::size_t host_memory_, memory_;
  bool memory_given_ = false;
  bool device_open_ = false;
  std::string nccl_obstacle_;  // Why these GPUs rule NCCL out, if they do.
  bool route_chosen_ = false;
  std::unique_ptr<Nccl> nccl_;
  std::thread gpu_starter_;
};

}  // namespace tessera
