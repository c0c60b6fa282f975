// `tessera info`: what a file or a checkpoint folder holds.
#include <fmt/core.h>

#include "api/memories.hpp"
#include "api/models.hpp"
#include "core/files.hpp"
#include "core/idle.hpp"
#include "datasets/write.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/claim.hpp"
#include "jobs/record.hpp"
#include "onnx/read.hpp"
#include "sivia/paving.hpp"

namespace tessera {
namespace {

void describe_job(const Json& record, const Json& result, Report& report) {
  const JobKind& kind = kind_of(record);
  report.values["job"] = record;
  report.values.update(result);
  report.say("job", command_line(record, kind.options()));
  kind.describe(result, report);
}

// A job that is running has news that is fresher than its checkpoint.
Report describe_checkpoint(const std::filesystem::path& folder) {
  const std::string holder = Claim::holder(folder);
  const Json news = holder.empty() ? Json() : Claim::news(folder);
  Report report{{{"kind", "checkpoint"}, {"running", holder.empty() ? Json() : Json(holder)}}, {}};
  if (!holder.empty()) report.say("running", holder);
  if (!news.is_null()) {
    report.values["progress"] = news.at("progress");
    report.say("progress", news["progress"].at("text"));
  }
  if (!holder.empty() && !has_checkpoint(folder)) {
    report.say("progress", "reading its inputs; there is no checkpoint yet");
    return report;
  }
  const Manifest manifest = newest_manifest(folder);
  report.values.update({{"number", manifest.number},
                        {"finished", manifest.finished},
                        {"ranks", manifest.shards.size()},
                        {"segments", manifest.segments.size()}});
  report.say("kind", fmt::format("checkpoint {} of {} job, saved by {}", manifest.number,
                                 manifest.finished ? "a finished" : "an unfinished",
                                 counted(manifest.shards.size(), "rank")));
  describe_job(manifest.record,
               news.is_null() || manifest.finished ? manifest.result : news.at("result"), report);
  return report;
}

Report describe_paving(const std::filesystem::path& path) {
  const sivia::PavingReader paving(path);
  const store::Reader& file = paving.file();
  Report report{{{"kind", file.kind()},
                 {"format_version", file.version()},
                 {"domain", file.record("domain")}},
                {}};
  report.say("kind", fmt::format("paving, format version {}", file.version()));
  std::vector<std::string> ranges;
  for (const Variable& variable : paving.domain()) {
    const auto end = [&](double value) {
      return variable.calendar == Calendar::none ? fmt::format("{:.14g}", value + 0.0)
                                                 : variable.spell(value);
    };
    ranges.push_back(fmt::format("{} in [{}, {}]", variable.name, end(variable.lower.lo),
                                 end(variable.upper.hi)));
  }
  report.say("domain", join(ranges, ", "));
  describe_job(file.record("job"), file.record("result"), report);
  return report;
}

// A model, a memory, or a part of a checkpoint.
Report describe_file(const std::filesystem::path& path) {
  const store::Reader file(path);
  Report report{{{"kind", file.kind()}, {"format_version", file.version()}}, {}};
  report.say("kind", fmt::format("{}, format version {}", file.kind(), file.version()));
  // Either is loaded to see that it is whole.
  const kernels::Device device;
  if (const auto memory = open_memory(path)) {
    memory->load(device);
  } else if (model_kind_of(file.kind()) != nullptr) {
    load_model(path, device);
  } else {  // the parts of a checkpoint are all of one version
    const store::Reader checked(path, {file.kind().c_str(), shard_format.version});
    return report;
  }
  describe_job(file.record("job"), file.record("result"), report);
  return report;
}

Report describe_network(const std::filesystem::path& path) {
  const Network network = read_onnx(path);
  Report report{{{"kind", "network"}, {"inputs", network.inputs()}, {"outputs", network.outputs()}},
                {}};
  report.say("kind", fmt::format("dense network from x0..x{} to y0..y{}", network.inputs() - 1,
                                 network.outputs() - 1));
  for (const Layer& layer : network.layers) {
    const char* activation = name_of(layer.activation);
    report.values["layers"].push_back({{"units", layer.outputs}, {"activation", activation}});
    report.say("layer", fmt::format("{} {}", layer.outputs, activation));
  }
  return report;
}

bool is_table(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path) || extension_of(path) == ".onnx") return false;
  const std::string kind = store::kind_of_file(path);
  return kind.empty() || kind == datasets::table_format.kind;
}

Report info(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  const std::filesystem::path path = options.text("file");
  if (extension_of(path) == ".mbx" && !std::filesystem::is_directory(path))
    throw InputError(path.string() +
                     " is a formula, not a file that Tessera wrote; give it to tessera invert");
  if (is_table(path)) return describe_table(frontend, path, options);
  frontend.tell(idle_options(
      options, option_names(joined({datasets::column_options(), datasets::format_options()})),
      "without a table"));
  return std::filesystem::is_directory(path) ? describe_checkpoint(path) : describe_stored(path);
}

}  // namespace

Report describe_stored(const std::filesystem::path& path) {
  if (extension_of(path) == ".onnx") return describe_network(path);
  const bool is_paving = store::Reader(path).kind() == sivia::paving_format.kind;
  return is_paving ? describe_paving(path) : describe_file(path);
}

Command info_command() {
  const Option file{
      .name = "file",
      .type = OptionType::input,
      .value_name = "FILE",
      .help = "a model, a memory, a paving, a table, a checkpoint folder or an ONNX network",
      .positional = true};
  return {"info",
          "Say what a file or a checkpoint holds, or how far a job is",
          "tessera info run1",
          {{"Input", {file}},
           {"Columns of a table", datasets::column_options()},
           {"Reading a table", datasets::format_options()}},
          false,
          blaming("file", info)};
}

}  // namespace tessera
