// `tessera doctor`: the build, where each rank runs, and whether the ranks can talk.
#include <fmt/core.h>

#include <cmath>

#include "commands/commands.hpp"
#include "core/environment.hpp"
#include "core/text.hpp"
#include "kernels/linalg/product.hpp"
#include "mpi/nccl.hpp"
#include "mpi/network.hpp"
#include "mpi/self_test.hpp"

namespace tessera {
namespace {

// Where one rank runs.
struct Binding {
  struct Gpu {
    void fields(Archive& a) { a("index", index)("name", name); }
    int index;
    std::string name;
  };

  void fields(Archive& a) {
    a("rank", rank)("host", host)("threads", threads)("vector_instructions", isa)("memory", memory)(
        "gpu", gpu);
  }

  int rank;
  std::string host;
  int threads;
  std::string isa;
  std::size_t memory;
  std::optional<Gpu> gpu = {};
};

struct Diagnosis {
  void fields(Archive& a) {
    a("build", build)("device", device).derived("ranks", bindings.size())("binding", bindings);
    a.optional("tensor_cores", has_tensor_cores).optional("network", network);
    a.at("tests").elements(tests, [](Archive& own, SelfTest& test) {
      own("name", test.name)("passed", test.passed)("seconds", test.seconds);
    });
  }

  [[nodiscard]] Lines describe() const {
    Lines lines;
    for (const auto& [name, version] : build)
      lines.say(name, version.value_or(name == "nccl" ? "none: " + why_no_nccl : "none"));
    lines.say("device", device + (why_no_gpu.empty() ? "" : " (" + why_no_gpu + ")"));
    if (has_tensor_cores)
      lines.say("tensor cores", *has_tensor_cores
                                    ? "used for bounds, as their sums have a CPU's bits"
                                    : "not used, as their sums differ from a CPU's");
    for (const Binding& one : bindings)
      lines.say(
          fmt::format("rank {}", one.rank),
          fmt::format("{}, threads: {}, {}, {}{}", one.host, one.threads, one.isa,
                      one.gpu ? fmt::format("GPU {} ({}), ", one.gpu->index, one.gpu->name) : "",
                      format_size(static_cast<double>(one.memory))));
    for (const SelfTest& test : tests)
      lines.say(test.passed ? "passed" : "FAILED",
                fmt::format("{} ({})", test.name, format_duration(test.seconds)));
    if (!network) return lines;
    lines.say("network",
              fmt::format("a message from rank 0 to rank {} takes {}, and moves at {}/s", partner,
                          format_duration(network->latency), format_size(network->bandwidth)));
    lines.say("", spans_hosts
                      ? fmt::format("give tessera scale --latency {:.2g} --bandwidth {:.0f}M",
                                    network->latency, std::ceil(network->bandwidth / (1 << 20)))
                      : "that is within one host; run this on two nodes to time their network");
    return lines;
  }

  std::vector<std::pair<std::string, std::optional<std::string>>> build;
  std::string device, why_no_gpu, why_no_nccl;
  std::optional<bool> has_tensor_cores;  // on the root's GPU
  std::vector<Binding> bindings;
  std::vector<SelfTest> tests;
  std::optional<NetworkSpeed> network;
  int partner = 0;
  bool spans_hosts = false;
};

Report doctor(const Frontend& frontend, const Resources& resources) {
  Context context(frontend.cluster, resources, frontend.notify);
  context.offer_gpu();
  const kernels::Device& device = context.device();
  Diagnosis found;
  found.why_no_nccl = Nccl::obstacle();
  const std::string cuda = kernels::cuda_build();
  found.build = {
      {"tessera", TESSERA_VERSION},
      {"compiler", __VERSION__},
      {"mpi", context.cluster().library_version()},
      {"hdf5", store::library_version()},
      {"cuda", cuda.empty() ? std::nullopt : std::optional(cuda)},
      {"nccl", found.why_no_nccl.empty() ? std::optional(Nccl::version()) : std::nullopt}};
  found.device = context.device_name();
  Binding own{context.cluster().rank(), host_name(), device.threads,
              std::string(name_of(device.isa)), context.memory()};
  if (device.gpu) own.gpu = {device.gpu->info().ordinal, device.gpu->info().name};
  if (!device.gpu) found.why_no_gpu = kernels::scan_gpus().why_none;
  for (const std::string& text : context.cluster().all_gather(Document::of(own).dump()))
    found.bindings.push_back(Document::parse(text).as<Binding>());
  if (device.gpu) found.has_tensor_cores = kernels::uses_tensor_cores(device);
  found.tests = test_exchanges(context);
  if (Cluster& cluster = context.cluster(); cluster.size() > 1) {
    found.network = measure_network(cluster);
    found.partner = farthest_rank(cluster);
    found.spans_hosts = cluster.hosts()[found.partner] > 0;
  }
  Report report = report_of(found);
  if (!std::ranges::all_of(found.tests, &SelfTest::passed)) report.status = Status::failed;
  return report;
}

}  // namespace

Command doctor_command() {
  return plain_command(
      {"doctor", "Show the build and each rank's device, and test the communication between ranks.",
       "mpirun -n 4 tessera doctor"},
      Runs::on_all_ranks, doctor);
}

}  // namespace tessera
