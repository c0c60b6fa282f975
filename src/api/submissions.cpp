#include "api/submissions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "core/text.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/record.hpp"
#include "slurm/attend.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

constexpr const char* note_name = "submitted.json";
constexpr std::string_view folder_ending = ".checkpoint";

fs::path folder_of(const fs::path& stem) { return stem.string() + std::string(folder_ending); }

// Null if there is none.
Json note_in(const fs::path& folder) {
  Json note = Json::parse(std::ifstream(folder / note_name), nullptr, false);
  return note.is_object() && note.contains("options") ? note : Json();
}

// A record in which the inputs' paths stand for their content.
Json by_paths(const Json& record) {
  return {{"command", record.at("command")},
          {"options", record.at("options")},
          {"inputs", record.at("options")}};
}

}  // namespace

Submissions::Submissions(fs::path stem, const JobKind& kind, Options options)
    : stem_(std::move(stem)),
      kind_(kind),
      options_(std::move(options)),
      request_({{"command", kind.command}, {"options", options_.to_json()}}) {}

std::vector<fs::path> Submissions::stems() const {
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

// An input that has changed under the same path is refused later, as that is more likely a slip.
bool Submissions::is_same_job(const fs::path& folder) {
  const bool has_begun = has_checkpoint(folder);
  const Json stored = has_begun ? newest_manifest(folder).record : note_in(folder);
  return !stored.is_null() && store::undamaged(folder, [&] {
    if (difference(by_paths(request_), by_paths(stored), options_.declared()).empty()) return true;
    if (!has_begun) return false;
    if (Cluster alone; !record_) record_ = make_record(alone, kind_.command, options_);
    return difference(*record_, stored, options_.declared()).empty();
  });
}

std::string Submissions::queued_job(const fs::path& folder) {
  const Json note = note_in(folder);
  if (note.is_null() && !fs::exists(folder / "attempts")) return {};
  if (!queue_) queue_ = slurm::queued_jobs();
  std::vector<std::string> numbers = slurm::attending_jobs(folder);
  if (!note.is_null()) numbers.push_back(note.value("job", ""));
  const auto found = std::ranges::find_first_of(*queue_, numbers, {}, &slurm::QueuedJob::number);
  return found == queue_->end() ? "" : found->number;
}

fs::path Submissions::choose_stem() {
  for (const fs::path& stem : stems()) {
    if (is_same_job(folder_of(stem))) return stem;
  }
  for (int number = 1;; ++number) {
    fs::path stem = number == 1 ? stem_.string() : fmt::format("{}.{}", stem_.string(), number);
    if (!has_checkpoint(folder_of(stem)) && queued_job(folder_of(stem)).empty()) return stem;
  }
}

void Submissions::require_no_clash(const fs::path& folder) {
  if (const std::string job = queued_job(folder); !job.empty()) {
    if (is_same_job(folder))
      throw InputError(
          fmt::format("this job is queued already, as job {}; cancel that first", job));
    throw InputError(
        fmt::format("{} is the folder of job {}, which is another; give each job a "
                    "--checkpoint of its own, or none",
                    folder.string(), job));
  }
  if (!options_.has("output")) return;
  const auto place = [](const Json& job) {
    return fs::weakly_canonical(job.at("options").value("output", "/"));
  };
  for (const fs::path& stem : stems()) {
    const Json note = note_in(folder_of(stem));
    if (note.is_null() || place(note) != place(request_)) continue;
    if (const std::string job = queued_job(folder_of(stem)); !job.empty())
      throw InputError(fmt::format("job {} is to write {} too; give each job an -o of its own", job,
                                   options_.text("output")));
  }
}

void Submissions::note(const fs::path& folder, const std::string& number) const {
  Json note = request_;
  note["job"] = number;
  store::make_folder(folder);
  store::write_file(folder / note_name, note.dump() + "\n");
}

}  // namespace tessera
