// `tessera doctor`: the build, where each rank runs, and whether the ranks can talk.
#include <fmt/core.h>

#include "api/commands.hpp"
#include "core/text.hpp"
#include "mpi/nccl.hpp"
#include "mpi/node.hpp"
#include "mpi/self_test.hpp"

namespace tessera {
namespace {

void describe_build(Report& report) {
  const std::string cuda = kernels::cuda_build();
  const std::string nccl = Nccl::obstacle();
  Json& build = report.values["build"];
  build = {{"tessera", TESSERA_VERSION},
           {"compiler", __VERSION__},
           {"mpi", Cluster::library_version()},
           {"hdf5", store::library_version()},
           {"cuda", cuda.empty() ? Json() : Json(cuda)},
           {"nccl", nccl.empty() ? Json(Nccl::version()) : Json()}};
  for (const auto& [name, version] : build.items()) {
    report.say(name, version.is_string() ? version.get<std::string>()
                     : name == "nccl"    ? "none: " + nccl
                                         : "none");
  }
}

Json place_of(const Context& context) {
  const kernels::Device& device = context.device();
  Json place{{"rank", context.cluster().rank()}, {"host", host_name()},
             {"threads", device.threads},        {"vector_instructions", name_of(device.isa)},
             {"memory", context.memory()},       {"gpu", nullptr}};
  if (device.gpu)
    place["gpu"] = {{"index", device.gpu->info().ordinal}, {"name", device.gpu->info().name}};
  return place;
}

void describe_ranks(Context& context, Report& report) {
  report.values["device"] = context.device_name();
  report.values["ranks"] = context.cluster().size();
  const std::string no_gpu = context.device().gpu ? "" : kernels::survey_gpus().why_none;
  report.say("device", context.device_name() + (no_gpu.empty() ? "" : " (" + no_gpu + ")"));
  for (const std::string& text : context.cluster().all_gather(place_of(context).dump())) {
    const Json place = Json::parse(text);
    const Json& gpu = place.at("gpu");
    report.values["binding"].push_back(place);
    report.say("rank " + place.at("rank").dump(),
               fmt::format("{}, threads: {}, {}, {}{}", place.at("host").get<std::string>(),
                           place.at("threads").get<int>(),
                           place.at("vector_instructions").get<std::string>(),
                           gpu.is_null() ? ""
                                         : fmt::format("GPU {} ({}), ", gpu.at("index").get<int>(),
                                                       gpu.at("name").get<std::string>()),
                           format_size(place.at("memory"))));
  }
}

Report doctor(const Frontend& frontend, const Options& options) {
  Context context(frontend.cluster, options, frontend.notify);
  context.offer_gpu();
  Report report;
  describe_build(report);
  describe_ranks(context, report);
  for (const Trial& trial : test_exchanges(context)) {
    report.values["tests"].push_back(
        {{"name", trial.name}, {"passed", trial.passed}, {"seconds", trial.seconds}});
    report.say(trial.passed ? "passed" : "FAILED",
               fmt::format("{} ({})", trial.name, format_duration(trial.seconds)));
    if (!trial.passed) report.status = Status::failed;
  }
  return report;
}

}  // namespace

Command doctor_command() {
  return {"doctor",
          "Show the build and each rank's device, and test the collectives",
          "mpirun -n 4 tessera doctor",
          {{"Resources", Context::options()}},
          false,
          doctor};
}

}  // namespace tessera
