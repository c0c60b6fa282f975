// `tessera submit`: checks a job file, and queues it.
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>

#include "commands/job_file.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "jobs/check.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/record.hpp"
#include "slurm/attend.hpp"
#include "slurm/queue.hpp"
#include "slurm/script.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

struct SubmitParameters : slurm::ScriptParameters {
  void declare(Declarer& d) {
    ScriptParameters::declare(d);
    d.group("Submission");
    d.flag("dry-run", is_dry_run, "Check the job and print its batch script, but queue nothing.");
  }

  bool is_dry_run = false;
};

constexpr const char* note_name = "submitted.json";
constexpr std::string_view folder_ending = ".checkpoint";

fs::path folder_of(const fs::path& stem) { return stem.string() + std::string(folder_ending); }

// Returns null if the folder has no note.
Json note_in(const fs::path& folder) {
  Json note = Json::parse(std::ifstream(folder / note_name), nullptr, false);
  return note.is_object() && note.contains("options") ? note : Json();
}

// A record in which the inputs' paths stand for their content.
Json by_paths(const Json& record) {
  return {{"command", record.at("command")},
          {"options", record.at("options")},
          {"inputs", record.at("options")},
          {"revision", reader_revision}};
}

InputError queued_already(const std::string& job) {
  return InputError(fmt::format("this job is queued already, as job {}; cancel that first", job));
}

// The jobs that have been submitted from one job file. Each has a checkpoint folder of its own,
// with a note of the job in it from the moment that it is queued.
class Submissions {
 public:
  // `stem` is the job file's path without its extension, and `options` are those of the new job.
  Submissions(fs::path stem, const JobKind& kind, Options options)
      : stem_(std::move(stem)),
        kind_(kind),
        options_(std::move(options)),
        request_({{"command", kind.help.name}, {"options", options_.record().json()}}) {}

  // The stem for its folder and log: that of an earlier run of the same job, or else the first of
  // STEM, STEM.2, ... that no other job has.
  [[nodiscard]] fs::path choose_stem() {
    for (const fs::path& stem : stems()) {
      if (is_same_job(folder_of(stem))) return stem;
    }
    for (int number = 1;; ++number) {
      fs::path stem = number == 1 ? stem_.string() : fmt::format("{}.{}", stem_.string(), number);
      if (!has_checkpoint(folder_of(stem)) && queued_job(folder_of(stem)).empty()) return stem;
    }
  }

  // Throws InputError if a queued job has that folder, or writes the same output.
  void require_no_clash(const fs::path& folder) {
    if (const std::string job = queued_job(folder); !job.empty()) {
      if (is_same_job(folder)) throw queued_already(job);
      throw InputError(
          fmt::format("{} is the folder of job {}, which is another; give each job a "
                      "--checkpoint of its own, or none",
                      folder.string(), job));
    }
    if (options_.output().empty()) return;
    const auto place = [](const Json& job) {
      return fs::weakly_canonical(job.at("options").value("output", "/"));
    };
    for (const fs::path& stem : stems()) {
      const Json note = note_in(folder_of(stem));
      if (note.is_null() || place(note) != place(request_)) continue;
      if (const std::string job = queued_job(folder_of(stem)); !job.empty())
        throw InputError(fmt::format("job {} is to write {} too; give each job an -o of its own",
                                     job, options_.output()));
    }
  }

  void note(const fs::path& folder, const std::string& number) const {
    Json note = request_;
    note["job"] = number;
    store::make_folder(folder);
    store::write_file(folder / note_name, note.dump() + "\n");
  }

 private:
  [[nodiscard]] std::vector<fs::path> stems() const {
    std::vector<fs::path> found;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(stem_.parent_path(), absent)) {
      const fs::path stem = fs::path(entry.path()).replace_extension();
      const std::string number = stem.extension();
      const bool is_numbered = fs::path(stem).replace_extension() == stem_ && !number.empty() &&
                               parse_integer(number.substr(1)) > 1;
      if (entry.path().extension() == folder_ending && (stem == stem_ || is_numbered))
        found.push_back(stem);
    }
    std::ranges::sort(found);
    return found;
  }

  // An input that has changed under the same path is refused later, as that is more likely a
  // mistake.
  bool is_same_job(const fs::path& folder) {
    const bool has_begun = has_checkpoint(folder);
    const Json stored = has_begun ? newest_manifest(folder).record : note_in(folder);
    return !stored.is_null() && store::undamaged(folder, [&] {
      if (difference(by_paths(request_), by_paths(stored), options_.declared()).empty())
        return true;
      if (!has_begun) return false;
      if (Cluster alone; !record_) record_ = make_record(alone, kind_.help.name, options_);
      return difference(*record_, stored, options_.declared()).empty();
    });
  }

  // The number of the job that waits or runs for that folder; empty if none does.
  std::string queued_job(const fs::path& folder) {
    const Json note = note_in(folder);
    if (note.is_null() && !fs::exists(folder / "attempts")) return {};
    if (!queue_) queue_ = slurm::queued_jobs();
    std::vector<std::string> numbers = slurm::attending_jobs(folder);
    if (!note.is_null()) numbers.push_back(note.value("job", ""));
    const auto found = std::ranges::find_first_of(*queue_, numbers, {}, &slurm::QueuedJob::number);
    return found == queue_->end() ? "" : found->number;
  }

  fs::path stem_;
  const JobKind& kind_;
  Options options_;
  Json request_;
  std::optional<Json> record_;  // It is made only if needed, as that reads the inputs.
  std::optional<std::vector<slurm::QueuedJob>> queue_;
};

std::string or_else(const std::string& given, const std::string& otherwise) {
  return given.empty() ? otherwise : given;
}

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

struct Submitted {
  void fields(Archive& a) {
    a("job", job)("script", script)("log", log);
    a.optional("result", output).optional("checkpoint", checkpoint);
  }

  [[nodiscard]] Lines describe() const {
    Lines lines{{{"job", job}, {"script", script}, {"log", log}}};
    lines.say("result", output.empty() ? "at the end of the log" : output);
    if (checkpoint.empty()) return lines;
    lines.say("checkpoint", checkpoint);
    lines.say("progress", "tessera info " + shell_word(checkpoint));
    return lines;
  }

  std::string job, script, log, output = {}, checkpoint = {};
};

Report submit(const Frontend& frontend, const Command& command, const Options& options) {
  const auto given = options.bind<SubmitParameters>();
  const std::string folder = options.bind<CheckpointParameters>().folder;
  const auto turn = take_turn(job_file_of(options));
  Options own = options.only(command.options);
  const JobKind* kind = kind_named(command.name);
  std::optional<Submissions> earlier;
  std::string stem = beside_job_file(options, "");
  if (kind != nullptr) {
    require_input_files(own);
    earlier.emplace(stem, *kind, own.only(kind->options));
    stem = !folder.empty() ? stem_for_folder(stem, folder) : earlier->choose_stem().string();
  }
  slurm::Batch batch{or_else(given.name, beside_job_file(options, "").filename()),
                     fs::absolute(or_else(given.log, stem + ".log")),
                     {}};
  if (command.runs_job) {
    batch.checkpoint = fs::absolute(or_else(folder, stem + ".checkpoint"));
    own.set("checkpoint", batch.checkpoint);
  }
  batch.command = command.line(own);
  if (!frontend.write) batch.command.emplace_back("--json");
  const std::string script = slurm::script_for(batch, given);

  if (kind != nullptr) {
    Context context(frontend.cluster, {Resources::Device::cpu}, frontend.notify);
    check_job(context, *kind, own.only(kind->options), batch.checkpoint,
              given.nodes * given.node_ranks());
  } else {
    require_input_files(own);
    require_new_output(own.output(), own.input_files(), Written::own);
  }
  store::require_writable(batch.log);
  std::vector<std::string> taken = own.input_files();
  taken.insert(taken.end(), {job_file_of(options), or_else(own.output(), ".")});
  for (const std::string& path : taken) {
    if (fs::weakly_canonical(fs::absolute(path)) == fs::weakly_canonical(batch.log))
      throw InputError(fmt::format("the log {} names an input or the output; choose another --log",
                                   batch.log.string()));
  }
  if (given.is_dry_run) {
    if (!frontend.write) return {Document(Json{{"script", script}})};
    frontend.write(script);
    return {};
  }

  if (earlier) earlier->require_no_clash(batch.checkpoint);
  const std::vector<slurm::QueuedJob> queue = slurm::queued_jobs();
  const fs::path path = write_script(options, script);
  for (const slurm::QueuedJob& queued : queue) {
    if (queued.script == path) throw queued_already(queued.number);
  }
  const std::string job = slurm::submit(path);
  try {
    if (earlier) earlier->note(batch.checkpoint, job);
  } catch (const Error& error) {
    frontend.tell(
        {fmt::format("{}, so a later submission will not know of this one", error.what())});
  }
  Submitted result{job, path, batch.log};
  if (!own.output().empty()) result.output = fs::absolute(own.output());
  if (command.runs_job) result.checkpoint = batch.checkpoint;
  return report_of(result);
}

}  // namespace

JobFileUse submit_use() {
  return {
      {"submit",
       "Check a job file, submit it to Slurm, and requeue it at each time limit until it is done.",
       "tessera submit job.toml --nodes 2 --gpus-per-node 4 --time 4:00:00"},
      options_of<SubmitParameters>(),
      submit};
}

}  // namespace tessera
