// `tessera submit`, and `tessera attend`, which its scripts call.
#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "api/job_file.hpp"
#include "core/child.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/claim.hpp"
#include "slurm/attend.hpp"
#include "slurm/queue.hpp"
#include "slurm/script.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

// A script that its owner has edited is never written over.
fs::path write_script(const Options& options, const std::string& script) {
  for (int number = 1;; ++number) {
    fs::path path =
        beside_job_file(options, number == 1 ? ".sbatch" : fmt::format(".{}.sbatch", number));
    if (!fs::exists(path)) {
      store::require_writable(path);
      store::write_file(path, script);
    }
    if (read_file(path) == script) return path;
  }
}

Report submit(const Frontend& frontend, const Command& command, const Options& options) {
  Options own = options.only(command.defaults().declared());
  slurm::Batch batch{options.text_or("name", beside_job_file(options, "").filename()),
                     fs::absolute(options.text_or("log", beside_job_file(options, ".log"))),
                     {}};
  if (command.runs_job) {
    batch.checkpoint =
        fs::absolute(own.text_or("checkpoint", beside_job_file(options, ".checkpoint")));
    own.set("checkpoint", batch.checkpoint);
  }
  batch.command = command.line(own);
  if (!frontend.write) batch.command.emplace_back("--json");
  const std::string script = slurm::script_for(batch, options);

  if (const auto kind = std::ranges::find(job_kinds(), command.name, &JobKind::command);
      kind != job_kinds().end()) {
    Context context(frontend.cluster, Options(Context::options()).set("device", "cpu"),
                    frontend.notify);
    check_job(context, *kind, own.only(kind->options()), batch.checkpoint);
  } else {
    require_input_files(own);
    require_new_output(own);
  }
  store::require_writable(batch.log);
  std::vector<std::string> taken = own.input_files();
  taken.insert(taken.end(), {options.text("job-file"), own.text_or("output", ".")});
  for (const std::string& path : taken) {
    if (fs::weakly_canonical(fs::absolute(path)) == fs::weakly_canonical(batch.log))
      throw InputError(fmt::format("the log {} names an input or the output; choose another --log",
                                   batch.log.string()));
  }
  if (options.flag("dry-run")) {
    if (!frontend.write) return {{{"script", script}}, {}};
    frontend.write(script);
    return {};
  }

  const fs::path path = write_script(options, script);
  if (const std::string job = slurm::job_with(path); !job.empty())
    throw InputError(fmt::format("this job is queued already, as job {}; cancel that first", job));
  Report report;
  const auto say = [&](const std::string& name, const std::string& text) {
    report.values[name] = text;
    report.say(name, text);
  };
  say("job", slurm::submit(path));
  say("script", path);
  say("log", batch.log);
  if (own.has("output")) say("result", fs::absolute(own.text("output")));
  if (!own.has("output")) report.say("result", "at the end of the log");
  if (!command.runs_job) return report;
  say("checkpoint", batch.checkpoint);
  report.say("progress", "tessera info " + shell_word(batch.checkpoint));
  return report;
}

Report attend(const Frontend& frontend, const Options& options) {
  const fs::path folder = options.text("checkpoint");
  const auto newest = [&] {
    try {
      return newest_manifest(folder);
    } catch (const InputError&) {
      return Manifest{0, {}, Json::object(), {}, {}, false, {}, {}};
    }
  };
  const auto free_folder = [&](const std::string& job) {
    Claim::evict(folder, job);
    Claim::require_free(folder);
  };
  const auto tell = [&](const std::string& text) {
    std::array<char, 32> now{};
    const std::time_t seconds = std::time(nullptr);
    std::strftime(now.data(), now.size(), "%F %T", std::localtime(&seconds));
    if (frontend.notify) frontend.notify(fmt::format("{}: {}", now.data(), text));
  };
  return {Json::object(),
          {},
          slurm::attend(options, {*frontend.supervision.stop,
                                  [&] { return newest().settings.value("progress", 0.0); },
                                  [&] { return newest().finished; }, free_folder, tell})};
}

}  // namespace

JobFileUse submit_use() {
  return {"submit", "Check a job file, and queue it with Slurm until it is done",
          "tessera submit job.toml --nodes 2 --gpus-per-node 4 --time 4:00:00",
          [] {
            return std::vector<OptionGroup>{
                {"Slurm", slurm::script_options()},
                {"Submission",
                 {{"dry-run", OptionType::flag, "",
                   "check the job and print its script, but queue nothing"}}}};
          },
          submit};
}

void tell_attendant(Status status) { slurm::leave_status(status); }
bool attendant_asks_to_stop() { return slurm::is_asked_to_stop(); }

Command attend_command() {
  return {.name = "attend",
          .summary =
              "In a batch script: launch a job, stop it before the time limit, and queue it again",
          .example = "tessera attend --checkpoint run1 --script \"$0\" -- srun tessera resume run1",
          .groups = {{"Attending", slurm::attend_options()}},
          .runs_job = true,
          .run = attend,
          .joins_ranks = false};
}

}  // namespace tessera
