// `tessera info`.
#include <fmt/core.h>
#include "commands/stored.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"
#include "formats/onnx/read.hpp"
#include "formats/trees/import.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/lease.hpp"
#include "jobs/record.hpp"
#include "learn/learners.hpp"
#include "store/linked.hpp"

namespace tessera {
namespace {

struct InfoParameters {
  void declare(Declarer& d) {
    d.group("Files");
    d("file", file, "FILE",
      "A model, a memory, a paving, a table, a checkpoint folder, or another library's trees or "
      "network.")
        .input()
        .argument();
    reading.declare(d);
    reading.declare_columns(d);
  }

  std::string file;
  datasets::Reading reading;
};

void add_job(const Document& job, const Document& result, Report& report) {
  const JobKind& kind = kind_of(job.json());
  report.values = report.values.with(Document(Json{{"job", job.json()}})).with(result);
  report.lines.say("job", command_line(job.json(), kind.options));
  report.lines.append(kind.describe(result));
}

std::string domain_of(const prove::PavingReader& paving) {
  std::vector<std::string> ranges;
  for (const Variable& variable : paving.domain()) {
    const auto end = [&](double value) {
      return variable.calendar == Calendar::none ? fmt::format("{:.14g}", value + 0.0)
                                                 : variable.spell(value);
    };
    ranges.push_back(variable.is_integer
                         ? variable.name + " in " +
                               variable.spell_integers({variable.lower.lo, variable.upper.hi})
                         : fmt::format("{} in [{}, {}]", variable.name, end(variable.lower.lo),
                                       end(variable.upper.hi)));
  }
  return join(ranges, ", ");
}

Report describe_file(const std::filesystem::path& path) {
  const StoredSummary file(path);
  Report report{file.header, {{{"kind", file.title}}}};
  if (!file.domain.empty()) report.lines.say("domain", file.domain);
  file.job.is_null() ? report.lines.append(file.findings) : add_job(file.job, file.result, report);
  return report;
}

bool is_table(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) return !store::is_jobs_folder(path);
  if (is_onnx(path) || holds_foreign_trees(path)) return false;
  const std::string kind = store::kind_of_file(path);
  return kind.empty() || kind == datasets::table_format.kind;
}

Report info(const Frontend& frontend, const InfoParameters& given) {
  const std::filesystem::path path = given.file;
  if (extension_of(path) == ".mbx" && !std::filesystem::is_directory(path))
    throw InputError(path.string() +
                     " is a formula, not a file that Tessera wrote; give it to tessera invert");
  if (is_table(path)) return describe_table(frontend, path, given.reading);
  frontend.tell(idle_notices(changed_flags(InfoParameters{"", given.reading}), "without a table"));
  return std::filesystem::is_directory(path) ? describe_checkpoint(path) : describe_file(path);
}

}  // namespace

// A job that is running has news that is fresher than its checkpoint.
Report describe_checkpoint(const std::filesystem::path& folder) {
  const std::string holder = Lease::holder(folder);
  const Document told(holder.empty() ? Json() : Lease::news(folder));
  const auto news = told.as<std::optional<News>>();
  Json values{{"kind", "checkpoint"}, {"running", holder.empty() ? Json() : Json(holder)}};
  Lines lines;
  if (!holder.empty()) lines.say("running", holder);
  if (news) {
    values["progress"] = told.json().at("progress");
    lines.say("progress", news->text);
  }
  if (!holder.empty() && !has_checkpoint(folder)) {
    lines.say("progress", "reading its inputs; there is no checkpoint yet");
    return {Document(values), lines};
  }
  const Manifest manifest = newest_manifest(folder);
  values.update({{"number", manifest.number},
                 {"finished", manifest.finished},
                 {"ranks", manifest.settings.ranks},
                 {"segments", manifest.segments.size()}});
  lines.say("kind", fmt::format("checkpoint {} of {} job, saved by {}", manifest.number,
                                manifest.finished ? "a finished" : "an unfinished",
                                counted(manifest.settings.ranks, "rank")));
  Report report{Document(values), lines};
  if (manifest.state.is_null() && !news) {
    report.values = report.values.with(Document(Json{{"job", manifest.record}}));
    report.lines.say("job", command_line(manifest.record, kind_of(manifest.record).options));
    report.lines.say("progress", "none, as it was stopped during its set-up");
    return report;
  }
  add_job(Document(manifest.record), news && !manifest.finished ? news->result : manifest.result,
          report);
  return report;
}

StoredSummary::StoredSummary(const std::filesystem::path& path) {
  if (holds_foreign_trees(path)) {
    const ImportedTrees model = import_trees(path);
    const TreeEnsemble& trees = model.ensemble;
    std::size_t leaves = 0;
    int depth = 0;
    for (const Tree& tree : trees.trees)
      leaves += leaves_of(tree), depth = std::max(depth, depth_of(tree));
    title = "trees from " + model.library;
    header = Document(Json{{"kind", "imported trees"},
                           {"library", model.library},
                           {"trees", trees.trees.size()},
                           {"leaves", leaves},
                           {"depth", depth},
                           {"columns", names_of(trees.schema.features)},
                           {"classes", trees.target.classes}});
    findings.say("trees",
                 fmt::format("{}, with {} leaves in all, up to {} deep",
                             format_count(trees.trees.size()), format_count(leaves), depth));
    findings.say("columns", some_of(names_of(trees.schema.features)));
    findings.say("predicts", trees.target.is_regression()
                                 ? "a number"
                                 : "one of " + some_of(trees.target.classes));
    for (const std::string& notice : model.notices) findings.say("note", notice);
    return;
  }
  if (is_onnx(path)) {
    const Graph graph = read_onnx(path).graph;
    title = fmt::format("network from x0..x{} to y0..y{}", graph.inputs() - 1, graph.outputs() - 1);
    Json values{{"kind", "network"}, {"inputs", graph.inputs()}, {"outputs", graph.outputs()}};
    for (const auto& [units, activation] : layers_of(graph)) {
      values["layers"].push_back({{"units", units}, {"activation", activation}});
      findings.say("layer", fmt::format("{} {}", units, activation));
    }
    header = Document(values);
    return;
  }
  const store::Reader file(path);
  const std::string kind = file.kind();
  title = fmt::format("{}, format version {}", kind, file.version());
  header = Document(Json{{"kind", kind}, {"format_version", file.version()}});
  // Each is loaded, to see that it is whole.
  const kernels::Device device;
  if (kind == prove::paving_format.kind) {
    domain = domain_of(prove::PavingReader(path));
    header = header.with(Document(Json{{"domain", file.record("domain").json()}}));
  } else if (const auto memory = open_memory(path)) {
    memory->load(device);
  } else if (is_model_kind(kind)) {
    load_model(path, device);
  } else {  // No part of a checkpoint has a later version than a shard.
    const store::Reader checked(path, {kind.c_str(), shard_format.version});
    return;
  }
  job = file.record("job");
  result = file.record("result");
  findings = kind_of(job.json()).describe(result);
}

Command info_command() {
  return plain_command(
      {"info", "Say what a file or a checkpoint holds, or how far a running job has come.",
       "tessera info run1"},
      Runs::on_stored_file, info);
}

}  // namespace tessera
