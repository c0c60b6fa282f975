#include "mpi/context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "mpi/nccl.hpp"
#include "mpi/node.hpp"

namespace tessera {

std::vector<Option> Context::options() {
  return {
      {"device", OptionType::choice, "auto|cpu|cuda",
       "auto takes GPUs if every rank sees one and the job is large enough", "auto"},
      {"threads", OptionType::count, "N",
       "CPU threads of each rank (default: its share of the cores)"},
      {"memory", OptionType::size, "SIZE",
       "working memory of each rank, such as 512M (default: within the job's limit)"},
      {"rank-timeout", OptionType::positive, "SECONDS",
       "give up on a rank that is silent this long", "600"},
  };
}

Context::Context(Cluster& cluster, const Options& options, Notify notify)
    : cluster_(cluster),
      notify_(std::move(notify)),
      host_memory_(options.has("memory") ? options.integer("memory") : fair_host_memory(cluster)),
      memory_(host_memory_),
      memory_given_(options.has("memory")),
      device_open_(options.text("device") == "auto") {
  cluster.set_deadline(options.real("rank-timeout"));
  device_.threads = fair_threads(cluster);
  if (options.has("threads")) {
    if (options.integer("threads") > max_threads) {
      throw InputError(fmt::format("--threads must be at most {}", max_threads));
    }
    device_.threads = static_cast<int>(options.integer("threads"));
  }
  if (options.text("device") == "cuda") bind_gpu(true);
}

Context::Context(Cluster& alone, const Context& whole)
    : cluster_(alone),
      device_(whole.device_),
      host_memory_(whole.host_memory_),
      memory_(whole.memory_) {}

void Context::offer_gpu(bool pays) {
  if (std::exchange(device_open_, false) && !cluster_.broadcast(pays ? "pays" : "").empty())
    bind_gpu(false);
}

Context::~Context() = default;

void Context::bind_gpu(bool required) {
  const kernels::GpuSurvey survey = kernels::survey_gpus();
  const std::string lack = cluster_.first_given(
      survey.visible.empty() ? fmt::format("{} has no usable GPU: {}", host_name(), survey.why_none)
                             : "");
  if (!lack.empty()) {
    if (required)
      throw InputError(fmt::format("--device cuda, but {}. Use --device cpu or auto", lack));
    if (!survey.visible.empty()) notice(lack + "; all ranks use the CPU");
    return;
  }
  const auto& neighbours = cluster_.neighbours();
  const std::size_t place = std::ranges::find(neighbours, cluster_.rank()) - neighbours.begin();
  device_.gpu = kernels::Gpu::open(static_cast<int>(place % survey.visible.size()));

  // NCCL takes ranks with different NCCL_HOSTID for separate hosts, and lets those share a GPU.
  const auto& uuid = device_.gpu->info().uuid;
  const std::string mine(uuid.begin(), uuid.end());
  const char* host = std::getenv("NCCL_HOSTID");
  const auto all = cluster_.all_gather(mine + (host != nullptr ? host : ""));
  ranks_share_gpu_ = std::set(all.begin(), all.end()).size() < all.size();
  const auto sharers =
      std::ranges::count_if(all, [&](const auto& id) { return id.starts_with(mine); });
  if (!memory_given_) memory_ = device_.gpu->free_memory() / sharers / 5 * 4;
}

void Context::require_memory(double bytes, const std::string& what, const std::string& cure) const {
  const auto room = static_cast<double>(std::min(memory_, host_memory_));
  if (bytes <= room) return;
  throw InputError(fmt::format("{} needs {}, but a rank has {}; {}", what, format_size(bytes),
                               format_size(room), cure));
}

void Context::notice(const std::string& text) const {
  if (notify_ && cluster_.is_root()) notify_(text);
}

bool Context::uses_nccl() {
  if (!route_chosen_ && device_.gpu && cluster_.size() > 1) {
    const std::string obstacle = ranks_share_gpu_ ? "ranks share a GPU, which NCCL refuses"
                                                  : cluster_.first_given(Nccl::obstacle());
    if (obstacle.empty()) {
      nccl_ = Nccl::connect(cluster_, *device_.gpu);
    } else {
      notice(obstacle + "; collectives go through the host");
    }
  }
  route_chosen_ = true;
  return nccl_ != nullptr;
}

void Context::route(Array values, bool sends, const std::function<void(Nccl&)>& on_gpus,
                    const std::function<void(Array)>& on_hosts) {
  if (cluster_.size() == 1) return;
  if (values.bytes.place == Place::host) return on_hosts(values);
  if (uses_nccl()) {
    cluster_.count_sent(sends ? values.bytes.size : 0);
    return on_gpus(*nccl_);
  }
  std::vector<std::byte> copy = device_.download(values.bytes);
  Array on_host = values;
  on_host.bytes = host_view(copy);
  on_hosts(on_host);
  device_.copy(values.bytes, on_host.bytes);
}

void Context::all_reduce(Array values, Reduction reduction) {
  route(
      values, true, [&](Nccl& nccl) { nccl.all_reduce(values, reduction); },
      [&](Array copy) { cluster_.all_reduce(copy, reduction); });
}

void Context::reduce(Array values, Reduction reduction, int root) {
  route(
      values, cluster_.rank() != root, [&](Nccl& nccl) { nccl.reduce(values, reduction, root); },
      [&](Array copy) { cluster_.reduce(copy, reduction, root); });
}

void Context::reduce_scatter(Array all, Array own, Reduction reduction) {
  if (all.bytes.place == Place::host) return cluster_.reduce_scatter(all, own, reduction);
  if (uses_nccl()) {
    cluster_.count_sent(all.bytes.size - own.bytes.size);
    return nccl_->reduce_scatter(all, own, reduction);
  }
  const View<std::byte> on_gpu = own.bytes;
  std::vector<std::byte> blocks = device_.download(all.bytes);
  std::vector<std::byte> block(on_gpu.size);
  all.bytes = host_view(blocks);
  own.bytes = host_view(block);
  cluster_.reduce_scatter(all, own, reduction);
  device_.copy(on_gpu, own.bytes);
}

void Context::broadcast(Array values, int root) {
  route(
      values, cluster_.rank() == root, [&](Nccl& nccl) { nccl.broadcast(values, root); },
      [&](Array copy) { cluster_.broadcast(copy, root); });
}

}  // namespace tessera
