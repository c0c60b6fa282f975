#include "mpi/context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/environment.hpp"
#include "core/text.hpp"
#include "mpi/nccl.hpp"
#include "mpi/node.hpp"

namespace tessera {
namespace {

void require_room(double bytes, std::size_t room, const std::string& what,
                  const std::string& ending) {
  if (bytes <= static_cast<double>(room)) return;
  throw InputError(fmt::format("{} needs {}, but a rank has {}{}", what, format_size(bytes),
                               format_size(static_cast<double>(room)), ending));
}

}  // namespace

void Resources::declare(Declarer& d) {
  d.group("Resources");
  d.choice("device", device,
           {{"auto", Device::automatic}, {"cpu", Device::cpu}, {"cuda", Device::cuda}},
           "Where to compute. With auto, GPUs are used if every rank sees one and the job is large "
           "enough to gain.");
  d("threads", threads, "N",
    "Number of CPU threads for each MPI rank. The default is $OMP_NUM_THREADS, or else the ranks "
    "on a node share its cores.")
      .at_most(max_threads);
  d("memory", memory, "SIZE",
    "Working memory for each rank, such as 512M. By default it is four fifths of the rank's share "
    "of the job's limit, or of its GPU's free memory.")
      .as(OptionType::size);
  d("rank-timeout", rank_timeout, "SECONDS",
    "End the job with an error if a rank does not answer for this long.")
      .positive();
}

Context::Context(Cluster& cluster, const Resources& resources, Notify notify)
    : cluster_(cluster),
      whole_(cluster),
      notify_(std::move(notify)),
      host_memory_(resources.memory ? *resources.memory : fair_host_memory(cluster)),
      memory_(host_memory_),
      memory_given_(resources.memory.has_value()),
      device_open_(resources.device == Resources::Device::automatic) {
  cluster.set_deadline(resources.rank_timeout);
  device_.threads = resources.threads.value_or(fair_threads(cluster));
  if (resources.device == Resources::Device::cuda) bind_gpu(true, 0);
}

Context::Context(Cluster& team, const Context& whole, Notify notify)
    : cluster_(team),
      whole_(whole.whole_),
      notify_(std::move(notify)),
      device_(whole.device_),
      host_memory_(whole.host_memory_),
      memory_(whole.memory_),
      memory_given_(whole.memory_given_),
      device_open_(whole.device_open_),
      nccl_obstacle_(whole.nccl_obstacle_) {}

// Teams that took turns on a GPU would leave their cores idle.
bool Context::would_crowd_gpus() const {
  return &whole_ != &cluster_ && whole_.neighbours().size() > 1 &&
         whole_.neighbours().size() > kernels::scan_gpus().visible.size();
}

void Context::offer_gpu(bool pays, double bytes) {
  if (!std::exchange(device_open_, false) || cluster_.broadcast(pays ? "pays" : "").empty()) return;
  if (&whole_ == &cluster_ || cluster_.first_given(would_crowd_gpus() ? "crowded" : "").empty())
    bind_gpu(false, bytes);
}

void Context::expect_gpu() {
  if (!device_open_ || gpu_starter_.joinable() || would_crowd_gpus()) return;
  gpu_starter_ = std::thread([place = place_on_host()] {
    try {
      if (const auto all = kernels::scan_gpus().visible; !all.empty())
        kernels::Gpu::open(all[place % all.size()].ordinal);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `bind_gpu` meets it again, and tells
                              // of it.
    }
  });
}

std::size_t Context::place_on_host() const {
  const auto& neighbours = whole_.neighbours();
  return std::ranges::find(neighbours, whole_.rank()) - neighbours.begin();
}

Context::~Context() {
  if (gpu_starter_.joinable()) gpu_starter_.join();
}

// Collective. If any rank gives a reason, none has a GPU.
bool Context::forgoes_gpu(const std::string& why, bool required, bool tells) {
  const std::string first = cluster_.first_given(why.empty() ? "" : host_name() + why);
  if (first.empty()) return false;
  if (required)
    throw InputError(fmt::format("--device cuda, but {}. Use --device cpu or auto", first));
  if (tells) notice(first + "; all ranks use the CPU");
  device_.gpu.reset();
  memory_ = host_memory_;
  return true;
}

void Context::bind_gpu(bool required, double bytes) {
  if (gpu_starter_.joinable()) gpu_starter_.join();
  const kernels::GpuScan scan = kernels::scan_gpus();
  const std::string unusable = " has no usable GPU: ";
  if (forgoes_gpu(scan.visible.empty() ? unusable + scan.why_none : "", required, scan.has_card))
    return;
  const std::size_t place = place_on_host();
  std::string why;
  try {
    device_.gpu = kernels::Gpu::open(scan.visible[place % scan.visible.size()].ordinal);
  } catch (const Error& error) {
    why = unusable + error.what();
  }
  if (forgoes_gpu(why, required, true)) return;

  // NCCL takes ranks with different NCCL_HOSTID for separate hosts, and lets those share a GPU.
  const auto& uuid = device_.gpu->info().uuid;
  const std::string mine(uuid.begin(), uuid.end());
  const auto all = cluster_.all_gather(mine + environment_value("NCCL_HOSTID"));
  const bool is_slice = device_.gpu->info().name.find(" MIG ") != std::string::npos;
  nccl_obstacle_ = std::set(all.begin(), all.end()).size() < all.size()
                       ? "ranks share a GPU, which NCCL refuses"
                   : is_slice ? "NCCL does not support MIG's slices of a GPU"
                              : "";
  const auto sharers =
      std::ranges::count_if(all, [&](const auto& id) { return id.starts_with(mine); });
  const std::size_t share = device_.gpu->free_memory() / sharers;
  memory_ = memory_given_ ? std::min(memory_, share) : share / 5 * 4;
  // Where the host has no more, the job's own refusal is to follow.
  const auto room = static_cast<double>(memory_);
  if (bytes > room && memory_ < host_memory_)
    why = fmt::format("'s GPU has {} for a rank, and the job needs {}", format_size(room),
                      format_size(bytes));
  forgoes_gpu(why, required, true);
}

void Context::require_memory(double bytes, const std::string& what, const std::string& cure) const {
  require_room(bytes, host_memory_, what, "; " + cure);
  require_device_memory(bytes, what, cure);
}

void Context::require_device_memory(double bytes, const std::string& what,
                                    const std::string& cure) const {
  const bool is_gpus = device_.gpu && !(memory_given_ && memory_ == host_memory_);
  require_room(bytes, memory_, what,
               (is_gpus ? " on its GPU; use --device cpu, or " : "; ") + cure);
}

void Context::notice(const std::string& text) const {
  if (notify_ && cluster_.is_root()) notify_(text);
}

void Context::notices(const std::vector<std::string>& texts) const {
  for (const std::string& text : texts) notice(text);
}

bool Context::uses_nccl() {
  if (!route_chosen_ && device_.gpu && cluster_.size() > 1) {
    const std::string obstacle =
        cluster_.first_given(nccl_obstacle_.empty() ? Nccl::obstacle() : nccl_obstacle_);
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
    cluster_.count_collective(sends ? values.bytes.size : 0);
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
    cluster_.count_collective(all.bytes.size - own.bytes.size);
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
