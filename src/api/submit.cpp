// `tessera submit`: checks a job file, and queues it.
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>

#include "api/job_file.hpp"
#include "api/submissions.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "jobs/check.hpp"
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

// Submissions of one job file take turns, where its file system has locks.
auto take_turn(const std::string& job_file) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(job_file.c_str(), "re"),
                                                       std::fclose);
  if (file) flock(fileno(file.get()), LOCK_EX);
  return file;
}

void require_not_queued(const fs::path& script, const std::vector<slurm::QueuedJob>& queue) {
  for (const slurm::QueuedJob& job : queue) {
    if (job.script == script)
      throw InputError(
          fmt::format("this job is queued already, as job {}; cancel that first", job.number));
  }
}

// The usual log is that of the job file's first script. A job with another folder than that one's
// has the folder's name in its own.
std::string stem_for_folder(const std::string& usual, const fs::path& folder) {
  const std::string first = usual + ".sbatch";
  const std::string mention =
      shell_line({"attend", "--checkpoint=" + fs::absolute(folder).string()}) + " ";
  if (!fs::exists(first) || read_file(first).find(mention) != std::string::npos) return usual;
  const fs::path name = fs::absolute(folder / "").lexically_normal().parent_path().filename();
  return usual + "." + (name.extension() == ".checkpoint" ? name.stem() : name).string();
}

Report submit(const Frontend& frontend, const Command& command, const Options& options) {
  const auto turn = take_turn(options.text("job-file"));
  Options own = options.only(command.defaults().declared());
  const JobKind* kind = kind_named(command.name);
  std::optional<Submissions> earlier;
  std::string stem = beside_job_file(options, "");
  if (kind != nullptr) {
    require_input_files(own);
    earlier.emplace(stem, *kind, own.only(kind->options()));
    stem = own.has("checkpoint") ? stem_for_folder(stem, own.text("checkpoint"))
                                 : earlier->choose_stem().string();
  }
  slurm::Batch batch{options.text_or("name", beside_job_file(options, "").filename()),
                     fs::absolute(options.text_or("log", stem + ".log")),
                     {}};
  if (command.runs_job) {
    batch.checkpoint = fs::absolute(own.text_or("checkpoint", stem + ".checkpoint"));
    own.set("checkpoint", batch.checkpoint);
  }
  batch.command = command.line(own);
  if (!frontend.write) batch.command.emplace_back("--json");
  const std::string script = slurm::script_for(batch, options);

  if (kind != nullptr) {
    Context context(frontend.cluster, Options(Context::options()).set("device", "cpu"),
                    frontend.notify);
    check_job(context, *kind, own.only(kind->options()), batch.checkpoint);
  } else {
    require_input_files(own);
    require_new_output(own, Written::own);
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

  if (earlier) earlier->require_no_clash(batch.checkpoint);
  const std::vector<slurm::QueuedJob> queue = slurm::queued_jobs();
  const fs::path path = write_script(options, script);
  require_not_queued(path, queue);
  const std::string job = slurm::submit(path);
  try {
    if (earlier) earlier->note(batch.checkpoint, job);
  } catch (const Error& error) {
    frontend.tell(
        {fmt::format("{}, so a later submission will not know of this one", error.what())});
  }
  Report report;
  const auto say = [&](const std::string& name, const std::string& text) {
    report.values[name] = text;
    report.say(name, text);
  };
  say("job", job);
  say("script", path);
  say("log", batch.log);
  if (own.has("output")) say("result", fs::absolute(own.text("output")));
  if (!own.has("output")) report.say("result", "at the end of the log");
  if (!command.runs_job) return report;
  say("checkpoint", batch.checkpoint);
  report.say("progress", "tessera info " + shell_word(batch.checkpoint));
  return report;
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

}  // namespace tessera
