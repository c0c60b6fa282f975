// `tessera scale`: makes the runs of a scaling study, or collects them. Each run's result is a file
// in the study's folder, so a study can be broken off, widened or collected later.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "commands/job_file.hpp"
#include "commands/study_summary.hpp"
#include "core/child.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "jobs/check.hpp"
#include "jobs/record.hpp"
#include "report/draw.hpp"
#include "slurm/queue.hpp"
#include "slurm/script.hpp"
#include "store/migrate.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

// Networks are sold in bits, so "10Gb" does not pass for bytes here as it does for memory.
struct Bandwidth {
  static Bandwidth parse(const std::string& text) {
    const std::int64_t bytes = text.ends_with('b') ? 0 : parse_size(text).value_or(0);
    if (bytes == 0)
      throw InputError("--bandwidth takes bytes a second, as in 1.25G for 10 Gbit/s, not " +
                       quoted_text(text));
    return {bytes};
  }
  [[nodiscard]] std::string text() const { return std::to_string(bytes); }

  std::int64_t bytes = 0;
};

// Positive integers, in order and each once.
struct Counts {
  static Counts parse(const std::string& list) {
    std::set<int> counts;
    for (const std::string& part : split(list, ',')) {
      const std::int64_t count = parse_integer(part).value_or(0);
      if (count < 1 || count > 1 << 20)
        throw InputError(
            "--ranks, --nodes, --sizes and --predict must be integers above 0, such as 1,2,4, "
            "not " +
            quoted_text(list));
      counts.insert(static_cast<int>(count));
    }
    return {{counts.begin(), counts.end()}};
  }

  [[nodiscard]] std::string text() const {
    std::string list;
    for (const int count : all) list += (list.empty() ? "" : ",") + std::to_string(count);
    return list;
  }

  std::vector<int> all;
};

struct ScaleParameters {
  void declare_study(Declarer& d) {
    d.group("Scale");
    d("ranks", ranks, "N,N,...",
      "The numbers of MPI ranks to time. The runs are made here with mpirun, unless --submit is "
      "given.");
    d("nodes", nodes, "N,N,...",
      "The numbers of nodes to time, in place of --ranks. The runs are queued with Slurm.");
    d.flag("weak", is_weak,
           "Measure weak scaling, in which the work grows with the ranks. The default is strong "
           "scaling, in which it is fixed.");
    d("sizes", sizes, "N,N,...",
      "Repeat the whole study with each of these multiples of the job's work.");
    d("repeats", repeats, "N", "Number of times to make each run. The median time is reported.");
    d("predict", predicted, "N,N,...",
      "The numbers of ranks for which the fitted cost model predicts a time.");
    d("latency", outlook.latency, "SECONDS",
      "The time of one message between two nodes, for the predictions. tessera doctor measures it.")
        .range(0, 10);
    d("bandwidth", bandwidth, "SIZE",
      "The bytes (not bits) a second that a node can send, such as 1G, for the predictions. The "
      "default is 10G.");
    d("efficiency", outlook.efficiency, "SHARE",
      "The study advises the most nodes whose predicted efficiency is at least this.")
        .fraction();
    d.flag("submit", submits, "Queue the runs with Slurm.");
    d.flag("collect", collects, "Report on the runs that have ended, and start none.");
    d("folder", folder, "DIR",
      "The folder for the runs, the CSV and the plot. By default it lies beside the job file.")
        .as(OptionType::path);
  }

  void declare(Declarer& d) {
    declare_study(d);
    slurm.declare_allocation(d);
  }

  std::optional<Counts> ranks, nodes;
  Counts sizes{{1}}, predicted{{64, 256, 1024}};
  Outlook outlook;
  std::optional<Bandwidth> bandwidth;
  int repeats = 3;
  bool is_weak = false, submits = false, collects = false;
  std::string folder;
  slurm::ScriptParameters slurm;
};

const JobKind& scalable(const Command& command) {
  const JobKind* kind = kind_named(command.name);
  if (kind == nullptr)
    throw InputError(
        "only invert, verify, compare, validity, capacity and train can be scaled, not " +
        command.name);
  return *kind;
}

class Scaler {
 public:
  Scaler(const Frontend& frontend, const Command& command, const Options& options)
      : frontend_(frontend),
        command_(command),
        kind_(scalable(command)),
        options_(options),
        given_(options.bind<ScaleParameters>()),
        folder_(fs::absolute(given_.folder.empty()
                                 ? beside_job_file(options, given_.is_weak ? ".weak" : ".strong")
                                 : fs::path(given_.folder))),
        is_queued_(given_.nodes || given_.submits),
        job_(options.only(command.options)),
        resources_(job_.bind<Resources>()) {
    if (given_.ranks.has_value() == given_.nodes.has_value())
      throw InputError("give either --ranks or --nodes, as in --ranks 1,2,4,8");
    if (!job_.with_role(Option::Role::trial).empty())
      throw InputError("--estimate is a trial, and cannot be scaled");
    ranks_ = given_.ranks.value_or(given_.nodes.value_or(Counts{})).all;
    if (given_.nodes) {
      const int each = std::min(given_.slurm.node_ranks(), 1024);
      given_.slurm.ranks_per_node = each;
      options_.update(given_);
      for (int& count : ranks_) count *= each;
    }
    const auto is_odd = [&](int count) { return count % ranks_[0] != 0; };
    if (given_.is_weak && std::ranges::any_of(ranks_, is_odd))
      throw InputError("--weak needs rank counts that are multiples of the first");
    fix_resources();
  }

  Report run() {
    prepare_folder();
    std::vector<std::string> waiting, failed;
    // A repeat of all settings at a time, so that a drift in the machine falls on all alike.
    for (int repeat = 1; repeat <= given_.repeats; ++repeat) {
      for (const int size : given_.sizes.all) {
        for (const int ranks : ranks_) {
          Study::Run run{ranks, size, size * (given_.is_weak ? ranks / ranks_[0] : 1), {}};
          const std::string stem =
              folder_ / fmt::format("ranks-{}-times-{}-run-{}", ranks, run.factor, repeat);
          const bool waits =
              !is_done(stem) &&
              (is_in_queue(stem) || (!given_.collects && !is_done(stem) && make(run, stem)));
          if (is_done(stem)) {
            run.result = Document::parse(read_file(stem + ".json"));
            runs_.push_back(std::move(run));
            fs::remove(stem + ".h5");
          } else if (fs::exists(stem + ".job")) {
            (waits ? waiting : failed).push_back(fs::path(stem).filename());
          }
        }
      }
    }
    return report(waiting, failed);
  }

 private:
  // One device and one count of threads for all runs, and no checkpoints to go on from.
  void fix_resources() {
    job_.update(CheckpointParameters{.no_autosave = true});
    if (resources_.device == Resources::Device::automatic) {
      const bool has_gpus = is_queued_ ? given_.slurm.gpus_per_node.has_value()
                                       : std::ssize(kernels::scan_gpus().visible) >= ranks_.back();
      resources_.device = has_gpus ? Resources::Device::cuda : Resources::Device::cpu;
    }
    resources_.threads = threads();
    job_.update(resources_);
  }

  [[nodiscard]] int threads() const {
    return resources_.threads.value_or(is_queued_ ? given_.slurm.cpus_per_rank.value_or(1) : 1);
  }

  // Unless the Slurm options say otherwise, a node is like this machine.
  [[nodiscard]] Outlook outlook() const {
    Outlook found = given_.outlook;
    found.ranks = given_.predicted.all;
    if (given_.bandwidth) found.bandwidth = static_cast<double>(given_.bandwidth->bytes);
    const bool is_given = is_queued_ || given_.slurm.ranks_per_node || given_.slurm.gpus_per_node;
    const auto here = resources_.device == Resources::Device::cuda
                          ? static_cast<int>(kernels::scan_gpus().visible.size())
                          : cores_ / threads();
    found.ranks_per_node = std::max(is_given ? given_.slurm.node_ranks() : here, 1);
    return found;
  }

  void prepare_folder() {
    Context context(frontend_.cluster, {Resources::Device::cpu}, frontend_.notify);
    cores_ = context.device().threads;
    const Options own = job_.only(kind_.options);
    if (!is_queued_ && ranks_.back() * threads() > cores_)
      frontend_.tell(
          {fmt::format("some runs have more threads than the {} here, so their times say little",
                       counted(cores_, "core"))});
    require_input_files(own);
    record_ = make_record(frontend_.cluster, kind_.help.name, own);
    Json plan{{"job", record_}, {"runs", job_.only(options_of<Resources>()).record().json()}};
    plan["runs"]["tessera"] = TESSERA_VERSION;
    plan["runs"]["queued"] = is_queued_;
    const Json given = options_
                           .only(options_of(slurm::ScriptParameters{},
                                            &slurm::ScriptParameters::declare_allocation))
                           .record()
                           .json();
    for (const auto& [name, value] : given.items()) {
      if (name != "time" && name != "account" && name != "name") plan["runs"][name] = value;
    }
    const fs::path path = folder_ / "study.json";
    if (!fs::exists(path)) {
      if (given_.collects) throw InputError(folder_.string() + " holds no study to collect");
      check_job(context, kind_, own, "", given_.is_weak ? ranks_[0] : ranks_.back());
      if (fs::exists(folder_) && !fs::is_directory(folder_))
        throw InputError("--folder: " + folder_.string() + " is a file; choose another");
      store::make_folder(folder_);
      return store::write_file(path, plan.dump(2) + "\n");
    }
    Json stored = Json::parse(read_file(path), nullptr, false);
    // In a study that runs here, these only say what the predictions are for.
    for (const char* name : {"ranks-per-node", "gpus-per-node"}) {
      if (!is_queued_ && stored.contains("runs") && stored["runs"].is_object())
        stored["runs"][name] = plan["runs"][name];
    }
    const std::string differs =
        !stored.contains("job") || !stored.contains("runs") ? "its study.json is damaged"
        : stored["runs"] != plan["runs"]
            ? "its runs had another " +
                  Json::diff(stored["runs"], plan["runs"])[0]["path"].get<std::string>().substr(1)
            : difference(plan["job"], store::migrated("job", Document(stored["job"])).json(),
                         own.declared());
    if (!differs.empty())
      throw InputError(
          fmt::format("{} holds another study: {}. Delete it, or give another --folder",
                      folder_.string(), differs));
  }

  static bool is_done(const std::string& stem) {
    if (!fs::exists(stem + ".json")) return false;
    const Json result = Json::parse(read_file(stem + ".json"), nullptr, false);
    return result.is_object() && result.value("finished", false);
  }

  static bool is_in_queue(const std::string& stem) {
    const auto state =
        fs::exists(stem + ".job") ? slurm::job_state_of(read_file(stem + ".job")) : std::nullopt;
    return state && state->is_queued();
  }

  // Returns whether the run is left to the queue.
  bool make(const Study::Run& run, const std::string& stem) const {
    Options job = job_;
    if (run.factor > 1 && kind_.scaling.enlarge == nullptr)
      throw InputError(kind_.help.name + " has no size to increase, so it takes no --weak");
    if (run.factor > 1) kind_.scaling.enlarge(job, run.factor);
    if (!job.output().empty()) job.set("output", stem + ".h5");
    std::vector<std::string> line = command_.line(job);
    line.emplace_back("--json");
    if (is_queued_) {
      store::write_file(stem + ".sbatch",
                        slurm::script_for({given_.slurm.name.empty() ? folder_.filename().string()
                                                                     : given_.slurm.name,
                                           stem + ".log", line, "", stem + ".json", run.ranks},
                                          given_.slurm));
      store::write_file(stem + ".job", slurm::submit(stem + ".sbatch"));
      return true;
    }
    frontend_.tell({"running " + fs::path(stem).filename().string()});
    const bool is_for_slurm = given_.slurm.launcher.find("srun") != std::string::npos;
    std::vector<std::string> launch =
        slurm::launcher_of(is_for_slurm ? "" : given_.slurm.launcher, "mpirun");
    launch.insert(launch.end(), {"-n", std::to_string(run.ranks)});
    launch.insert(launch.end(), line.begin(), line.end());
    const Printed printed =
        run_program(launch, {"OMPI_MCA_rmaps_base_oversubscribe=1",
                             "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"});
    store::write_file(stem + ".json", printed.out + "\n");
    if (!is_done(stem))
      throw Error(fmt::format("this run failed: {}\n{}", shell_line(launch), printed.err),
                  printed.status == 2 ? Status::bad_input : Status::failed);
    return false;
  }

  Report report(const std::vector<std::string>& waiting, const std::vector<std::string>& failed) {
    Report report;
    if (runs_.empty() && waiting.empty() && failed.empty())
      throw InputError(folder_.string() + " holds no such runs to collect");
    if (!runs_.empty()) {
      std::ranges::stable_sort(
          runs_, {}, [](const Study::Run& run) { return std::pair(run.size, run.ranks); });
      const std::string title = fmt::format(
          "{}: {} scaling on {}, {} a rank", beside_job_file(options_, "").filename().string(),
          given_.is_weak ? "weak" : "strong",
          resources_.device == Resources::Device::cuda ? "cuda" : "cpu",
          counted(threads(), "thread"));
      const StudySummary summary{title, Document(portable_record(record_, kind_.options)),
                                 given_.is_weak,

                                 outlook(), runs_};
      const Study study = summary.study();
      const StudyResult result = study.result(summary.outlook);
      report = {Document::of(result), {{{"study", title}}}, result.status()};
      report.lines.append(result.table());
      report.lines.append(result.findings());
      store::write_file(folder_ / StudySummary::file_name, Document::of(summary).dump() + "\n");
      store::write_file(folder_ / "scaling.csv", study.csv());
      store::write_file(folder_ / "scaling.svg",
                        report::draw(study.chart(title), report::ImageFormat::svg));
      report.lines.say("wrote", (folder_ / "scaling.csv").string() + " and scaling.svg");
    }
    report.values = report.values.with(
        Document(Json{{"folder", folder_}, {"waiting", waiting}, {"failed", failed}}));
    if (!waiting.empty())
      report.lines.say("queued", counted(waiting.size(), "run") +
                                     "; collect them later with the same command and --collect");
    if (failed.empty()) return report;
    report.lines.say("missing",
                     fmt::format("{}; see their logs in {}. Without --collect they are run again",
                                 some_of(failed), folder_.string()));
    report.status = Status::failed;
    return report;
  }

  const Frontend& frontend_;
  const Command& command_;
  const JobKind& kind_;
  Options options_;
  ScaleParameters given_;
  fs::path folder_;
  bool is_queued_;
  int cores_ = 1;
  std::vector<int> ranks_;
  Options job_;
  Resources resources_;
  Json record_;
  std::vector<Study::Run> runs_;
};

void explain_in_study(Option& option) {
  if (std::ranges::count(options_of<CheckpointParameters>(), option.name, &Option::name) > 0)
    option.help = "A study ignores this, as its runs keep no checkpoints.";
  if (option.role == Option::Role::output)
    option.help = "Time the writing of the output too. Each run's file is then deleted.";
  if (option.name == "threads")
    option.help = "Number of CPU threads for each rank. The default is --cpus-per-rank, or else 1.";
}

}  // namespace

std::vector<Option> study_options() {
  return options_of(ScaleParameters{}, &ScaleParameters::declare_study);
}

JobFileUse scale_use() {
  return {{"scale", "Run a strong or weak scaling study of a job file, and fit a cost model to it.",
           "tessera scale job.toml --ranks 1,2,4,8"},
          options_of<ScaleParameters>(),
          [](const Frontend& frontend, const Command& command, const Options& options) {
            return Scaler(frontend, command, options).run();
          },
          explain_in_study};
}

}  // namespace tessera
