// `tessera scale`: makes the runs of a scaling study, or collects them. Each run's result is a file
// in the study's folder, so a study can be broken off, widened or collected later.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "api/job_file.hpp"
#include "api/study_summary.hpp"
#include "core/child.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "jobs/check.hpp"
#include "jobs/record.hpp"
#include "report/draw.hpp"
#include "slurm/queue.hpp"
#include "slurm/script.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

// In order, and each once.
std::vector<int> counts_in(const Options& options, const std::string& name) {
  std::set<int> counts;
  for (const std::string& part : split(options.text(name), ',')) {
    const std::int64_t count = parse_integer(part).value_or(0);
    if (count < 1 || count > 1 << 20)
      throw InputError(fmt::format("--{} must be whole numbers above 0, such as 1,2,4, not {}",
                                   name, quoted_text(options.text(name))));
    counts.insert(static_cast<int>(count));
  }
  return {counts.begin(), counts.end()};
}

const JobKind& scalable(const Command& command) {
  const JobKind* kind = kind_named(command.name);
  if (kind == nullptr)
    throw InputError("only invert, compare, validity, capacity and train can be scaled, not " +
                     command.name);
  return *kind;
}

std::vector<Option> queue_options() {
  std::vector<Option> options = slurm::script_options();
  std::erase_if(options, [](const Option& option) {
    return std::set<std::string>{"nodes", "log", "warning", "retries"}.contains(option.name);
  });
  return options;
}

class Scaler {
 public:
  Scaler(const Frontend& frontend, const Command& command, const Options& options)
      : frontend_(frontend),
        command_(command),
        kind_(scalable(command)),
        options_(options),
        folder_(fs::absolute(options.text_or(
            "folder", beside_job_file(options, options.flag("weak") ? ".weak" : ".strong")))),
        is_queued_(options.has("nodes") || options.flag("submit")),
        predicted_(counts_in(options, "predict")),
        job_(options.only(command.defaults().declared())) {
    if (options.has("ranks") == options.has("nodes"))
      throw InputError("give either --ranks or --nodes, as in --ranks 1,2,4,8");
    if (options.flag("estimate")) throw InputError("--estimate is a trial, and cannot be scaled");
    ranks_ = counts_in(options, options.has("ranks") ? "ranks" : "nodes");
    if (options.has("nodes")) options_.set("ranks-per-node", std::to_string(ranks_per_node()));
    for (int& count : ranks_) count *= options.has("nodes") ? ranks_per_node() : 1;
    const auto is_odd = [&](int count) { return count % ranks_[0] != 0; };
    if (options.flag("weak") && std::ranges::any_of(ranks_, is_odd))
      throw InputError("--weak needs rank counts that are multiples of the first");
    fix_resources();
  }

  Report run() {
    prepare_folder();
    std::vector<std::string> waiting, failed;
    // A repeat of all settings at a time, so that a drift in the machine falls on all alike.
    for (int repeat = 1; repeat <= options_.integer("repeats"); ++repeat) {
      for (const int size : counts_in(options_, "sizes")) {
        for (const int ranks : ranks_) {
          Study::Run run{ranks, size, size * (options_.flag("weak") ? ranks / ranks_[0] : 1), {}};
          const std::string stem =
              folder_ / fmt::format("ranks-{}-times-{}-run-{}", ranks, run.factor, repeat);
          const bool waits =
              !is_done(stem) && (is_in_queue(stem) ||
                                 (!options_.flag("collect") && !is_done(stem) && make(run, stem)));
          if (is_done(stem)) {
            run.result = Json::parse(read_file(stem + ".json"));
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
  [[nodiscard]] int ranks_per_node() const {
    const char* name = options_.has("ranks-per-node") ? "ranks-per-node" : "gpus-per-node";
    return options_.has(name)
               ? static_cast<int>(std::min<std::int64_t>(options_.integer(name), 1024))
               : 1;
  }

  void tell(const std::string& text) const {
    if (frontend_.notify) frontend_.notify(text);
  }

  // One device and one count of threads for all runs, and no checkpoints to go on from.
  void fix_resources() {
    for (const Option& option : runner_options()) job_.clear(option.name);
    job_.set("no-autosave", "true");
    if (job_.text("device") == "auto") {
      const bool has_gpus = is_queued_
                                ? options_.has("gpus-per-node")
                                : std::ssize(kernels::survey_gpus().visible) >= ranks_.back();
      job_.set("device", has_gpus ? "cuda" : "cpu");
    }
    if (!job_.has("threads"))
      job_.set("threads", std::to_string(is_queued_ && options_.has("cpus-per-rank")
                                             ? options_.integer("cpus-per-rank")
                                             : 1));
  }

  void prepare_folder() {
    Context context(frontend_.cluster, Options(Context::options()).set("device", "cpu"),
                    frontend_.notify);
    const Options own = job_.only(kind_.options());
    if (!is_queued_ && ranks_.back() * job_.integer("threads") > context.device().threads)
      tell(fmt::format("some runs have more threads than the {} here, so their times say little",
                       counted(context.device().threads, "core")));
    require_input_files(own);
    record_ = make_record(frontend_.cluster, kind_.command, own);
    Json plan{{"job", record_}, {"runs", job_.only(Context::options()).to_json()}};
    plan["runs"]["tessera"] = TESSERA_VERSION;
    plan["runs"]["queued"] = is_queued_;
    const Json given = options_.only(queue_options()).to_json();
    for (const auto& [name, value] : given.items()) {
      if (name != "time" && name != "account" && name != "name") plan["runs"][name] = value;
    }
    const fs::path path = folder_ / "study.json";
    if (!fs::exists(path)) {
      if (options_.flag("collect"))
        throw InputError(folder_.string() + " holds no study to collect");
      check_job(context, kind_, own, "");
      if (fs::exists(folder_) && !fs::is_directory(folder_))
        throw InputError("--folder: " + folder_.string() + " is a file; choose another");
      store::make_folder(folder_);
      return store::write_file(path, plan.dump(2) + "\n");
    }
    const Json stored = Json::parse(read_file(path), nullptr, false);
    const std::string differs =
        !stored.contains("job") || !stored.contains("runs") ? "its study.json is damaged"
        : stored["runs"] != plan["runs"]
            ? "its runs had another " +
                  Json::diff(stored["runs"], plan["runs"])[0]["path"].get<std::string>().substr(1)
            : difference(plan["job"], stored["job"], own.declared());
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
    const auto standing =
        fs::exists(stem + ".job") ? slurm::standing_of(read_file(stem + ".job")) : std::nullopt;
    return standing && standing->is_queued();
  }

  // Returns whether the run is left to the queue.
  bool make(const Study::Run& run, const std::string& stem) const {
    Options job = job_;
    if (run.factor > 1) kind_.scaling.enlarge(job, run.factor);
    if (job.has("output")) job.set("output", stem + ".h5");
    std::vector<std::string> line = command_.line(job);
    line.emplace_back("--json");
    if (is_queued_) {
      store::write_file(stem + ".sbatch",
                        slurm::script_for({options_.text_or("name", folder_.filename()),
                                           stem + ".log", line, "", stem + ".json", run.ranks},
                                          options_));
      store::write_file(stem + ".job", slurm::submit(stem + ".sbatch"));
      return true;
    }
    tell("running " + fs::path(stem).filename().string());
    const bool is_for_slurm = options_.text_or("launcher").find("srun") != std::string::npos;
    std::vector<std::string> launch =
        slurm::launcher_of(is_for_slurm ? Options({}) : options_, "mpirun");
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
          options_.flag("weak") ? "weak" : "strong", job_.text("device"),
          counted(job_.integer("threads"), "thread"));
      const StudySummary summary{
          title,
          portable_record(record_, kind_.options()),
          options_.flag("weak"),
          kind_.scaling.is_exempt != nullptr && kind_.scaling.is_exempt(job_),
          predicted_,
          runs_};
      const Study study = summary.study();
      report = study.report(predicted_, summary.may_differ);
      summary.write(folder_);
      report.lines.insert(report.lines.begin(), {"study", title});
      store::write_file(folder_ / "scaling.csv", study.csv());
      store::write_file(folder_ / "scaling.svg",
                        report::draw(study.chart(title), report::ImageFormat::svg));
      report.say("wrote", (folder_ / "scaling.csv").string() + " and scaling.svg");
    }
    report.values.update({{"folder", folder_}, {"waiting", waiting}, {"failed", failed}});
    if (!waiting.empty())
      report.say("queued", counted(waiting.size(), "run") +
                               "; collect them later with the same command and --collect");
    if (failed.empty()) return report;
    report.say("missing",
               fmt::format("{}; see their logs in {}. Without --collect they are run again",
                           some_of(failed), folder_.string()));
    report.status = Status::failed;
    return report;
  }

  const Frontend& frontend_;
  const Command& command_;
  const JobKind& kind_;
  Options options_;
  fs::path folder_;
  bool is_queued_;
  std::vector<int> predicted_, ranks_;
  Options job_;
  Json record_;
  std::vector<Study::Run> runs_;
};

}  // namespace

std::vector<Option> study_options() {
  using enum OptionType;
  return {{"ranks", text, "N,N,...", "the rank counts to run, under mpirun unless --submit"},
          {"nodes", text, "N,N,...", "or the node counts, as Slurm jobs"},
          {"weak", flag, "", "let the work grow with the ranks: boxes, seeds or clauses, or rows"},
          {"sizes", text, "N,N,...", "run it all with these times the work", "1"},
          {"repeats", count, "N", "of each run", "3"},
          {"predict", text, "N,N,...", "rank counts to predict", "64,256,1024"},
          {"submit", flag, "", "queue the runs with Slurm"},
          {"collect", flag, "", "report on the runs that have ended, and start none"},
          {"folder", path, "DIR",
           "for the runs, the sheet and the plot (default: beside the job file)"}};
}

JobFileUse scale_use() {
  return {"scale", "Time a job file on several rank counts, and model its cost",
          "tessera scale job.toml --ranks 1,2,4,8",
          [] {
            return std::vector<OptionGroup>{{"Scale", study_options()}, {"Slurm", queue_options()}};
          },
          [](const Frontend& frontend, const Command& command, const Options& options) {
            return Scaler(frontend, command, options).run();
          }};
}

}  // namespace tessera
