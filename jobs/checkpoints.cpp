#include "jobs/checkpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "jobs/record.hpp"
#include "jobs/shards.hpp"
#include "store/damage.hpp"
#include "store/migrate.hpp"

namespace tessera {
namespace fs = std::filesystem;

namespace {

constexpr store::Format manifest_format{"checkpoint", 2};
constexpr std::string_view prefix = "checkpoint-";

std::string name_of(int number) { return fmt::format("{}{:06}", prefix, number); }

fs::path manifest_path(const fs::path& folder, int number) {
  return folder / name_of(number) / "manifest.h5";
}

// Returns the numbers of all checkpoints, committed or not, with the newest first.
std::vector<int> numbers_in(const fs::path& folder) {
  std::vector<int> numbers;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(prefix)) continue;
    const auto number = std::clamp<std::int64_t>(
        parse_integer(name.substr(prefix.size())).value_or(0), 0, INT_MAX - 1);
    if (number > 0 && name == name_of(static_cast<int>(number)))
      numbers.push_back(static_cast<int>(number));
  }
  std::ranges::sort(numbers, std::greater());
  return numbers;
}

constexpr std::array manifest_records{"job",      "settings", "state",   "result",
                                      "finished", "shards",   "segments"};

Json read_records(const fs::path& path) {
  const store::Reader file(path, manifest_format);
  Json records;
  for (const char* name : manifest_records) records[name] = file.record(name).json();
  return store::migrated_manifest(file.version(), Document(std::move(records))).json();
}

Manifest to_manifest(int number, const Json& records) {
  store::expect(!records.at("shards").empty() && records.at("shards").at(0).at("ranks").at(0) == 0,
                "it lists no shard");
  const auto settings = Document(records.at("settings")).as<RunSettings>();
  store::expect(settings.interval > 0);
  return {number,
          records.at("job"),
          settings,
          Document(records.at("state")),
          Document(records.at("result")),
          records.at("finished"),
          Document(records.at("shards")).as<std::vector<SealedFile>>(),
          Document(records.at("segments")).as<std::vector<SealedFile>>()};
}

void write_manifest(const fs::path& folder, const Manifest& manifest) {
  const std::array<Document, manifest_records.size()> values{Document(manifest.record),
                                                             Document::of(manifest.settings),
                                                             manifest.state,
                                                             manifest.result,
                                                             Document::of(manifest.finished),
                                                             Document::of(manifest.shards),
                                                             Document::of(manifest.segments)};
  store::Writer file(manifest_path(folder, manifest.number), manifest_format);
  for (std::size_t i = 0; i < values.size(); ++i) file.record(manifest_records.at(i), values.at(i));
  file.commit();
}

// Each committed checkpoint, newest first: its number, and its records or why they are unreadable.
Json read_committed(const fs::path& folder) {
  Json found = Json::array();
  for (const int number : numbers_in(folder)) {
    if (!fs::exists(manifest_path(folder, number))) continue;
    try {
      const fs::path path = manifest_path(folder, number);
      found.push_back({{"number", number},
                       {"records", store::undamaged(path, [&] { return read_records(path); })}});
    } catch (const store::NewerFormat&) {
      throw;
    } catch (const InputError& error) {
      found.push_back({{"number", number}, {"damage", error.what()}});
    }
  }
  return found;
}

InputError no_whole_checkpoint(const fs::path& folder, const std::string& damage) {
  return InputError(
      fmt::format("no checkpoint in {} is whole: {}. Restore that file, or delete the "
                  "folder to start again",
                  folder.string(), damage));
}

// Without its manifest, a checkpoint that is half removed is never taken for a damaged one.
// Other programs name their folders like ours, so only our own files go.
void remove_checkpoint(const fs::path& folder, int number) {
  std::error_code ignored;  // what is left is tried again next time
  fs::remove(manifest_path(folder, number), ignored);
  for (const auto& entry : fs::directory_iterator(folder / name_of(number), ignored)) {
    if (store::is_named(entry.path(), "shard-[0-9][0-9][0-9][0-9][0-9]*.h5") ||
        store::is_named(entry.path(), "manifest.h5"))
      fs::remove(entry.path(), ignored);
  }
  fs::remove(folder / name_of(number), ignored);
}

void remove_files(const std::vector<fs::path>& files) {
  std::error_code ignored;  // what is left is tried again next time
  for (const fs::path& file : files) fs::remove(file, ignored);
}

std::vector<SealedFile> both(std::vector<SealedFile> first, const std::vector<SealedFile>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

bool has_checkpoint(const fs::path& folder) {
  return std::ranges::any_of(numbers_in(folder),
                             [&](int number) { return fs::exists(manifest_path(folder, number)); });
}

Manifest newest_manifest(const fs::path& folder) {
  const Json found = read_committed(folder);
  for (const Json& one : found) {
    if (one.contains("records"))
      return store::undamaged(folder,
                              [&] { return to_manifest(one.at("number"), one.at("records")); });
  }
  if (!found.empty()) throw no_whole_checkpoint(folder, found.front().at("damage"));
  if (fs::exists(folder / "study.json"))
    throw InputError(folder.string() + " holds a scaling study; give it to tessera report");
  throw InputError(fmt::format("{} {}; give the folder that was named with --checkpoint",
                               folder.string(),
                               fs::exists(folder) ? "holds no checkpoint" : "does not exist"));
}

std::optional<double> saved_progress(const fs::path& folder) {
  try {
    return newest_manifest(folder).settings.progress;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

Checkpoints::Checkpoints(Context& context, fs::path folder)
    : context_(context),
      cluster_(context.cluster()),
      folder_(std::move(folder)),
      segments_(cluster_, folder_) {}

// Only the root lists the folder, so ranks cannot disagree on what is there.
std::optional<Manifest> Checkpoints::find(const std::function<void(const Manifest&)>& accept) {
  Json seen;
  try {
    if (cluster_.is_root())
      seen = {{"numbers", numbers_in(folder_)}, {"found", read_committed(folder_)}};
  } catch (const store::NewerFormat& error) {
    seen = {{"newer", error.what()}};
  }
  seen = Json::parse(cluster_.broadcast(seen.dump(-1, ' ', false, Json::error_handler_t::replace)));
  if (seen.contains("newer")) throw store::NewerFormat(seen["newer"].get<std::string>());
  if (!seen.at("numbers").empty()) highest_ = seen.at("numbers").front();

  std::string damage;
  for (const Json& one : seen.at("found")) {
    if (one.contains("damage")) {
      damage = one.at("damage");
      continue;
    }
    Manifest manifest = to_manifest(one.at("number"), one.at("records"));
    accept(manifest);
    if (std::string found = first_damage(manifest); !found.empty()) {
      damage = std::move(found);
      continue;
    }
    if (!damage.empty()) context_.notice(damage + "; going back to the checkpoint before");
    if (const Json& last = seen.at("found").back(); &last != &one && last.contains("records"))
      older_segments_ = Document(last["records"].at("segments")).as<std::vector<SealedFile>>();
    return manifest;
  }
  if (!damage.empty()) throw no_whole_checkpoint(folder_, damage);
  return std::nullopt;
}

// The ranks check a file each at a time, and a log in parts, so that no wait is long.
std::string Checkpoints::first_damage(const Manifest& manifest) const {
  std::vector<SealedFile> files = manifest.shards;
  files.insert(files.end(), manifest.segments.begin(), manifest.segments.end());
  std::size_t mine = cluster_.rank();
  std::optional<SegmentCursor> cursor;
  std::uint64_t checksum = 0;
  // Returns whether the file is whole, or nothing if there is more of it.
  const auto check_part = [&](const SealedFile& file) -> std::optional<bool> {
    if (!file.is_log()) return Digest::of_file(folder_ / file.name) == file.digest;
    if (!cursor) cursor.emplace(folder_, std::vector{file});
    for (const Stopwatch part; part.seconds() < 1;) {
      const std::optional<Segment> segment = cursor->next();
      if (!segment) return std::exchange(checksum, 0) == file.checksum;
      static_cast<void>(cursor->read(*segment));
      checksum += segment->checksum;
    }
    return std::nullopt;
  };
  for (std::array busy{1}; busy[0] > 0; cluster_.all_reduce(host_view(busy), Reduction::max)) {
    std::string damage;
    try {
      if (const auto is_whole = mine < files.size() ? check_part(files[mine]) : std::nullopt) {
        if (!*is_whole) damage = (folder_ / files[mine].name).string() + " is truncated or damaged";
        mine += cluster_.size();
        cursor.reset();
      }
    } catch (const InputError& error) {
      damage = error.what();
    }
    if (damage = cluster_.first_given(damage); !damage.empty()) return damage;
    busy[0] = mine < files.size() ? 1 : 0;
  }
  return {};
}

void Checkpoints::begin(Job& job, const Document& record, const std::optional<Manifest>& from,
                        bool owns_folder) {
  last_whole_ = from ? from->number : 0;
  if (from) last_segments_ = from->segments;
  segments_.restart(last_segments_, highest_ + 1);
  if (cluster_.is_root() && owns_folder) {
    for (const int number : numbers_in(folder_)) {
      if (number > last_whole_) remove_checkpoint(folder_, number);
    }
    remove_files(segments_.others(both(older_segments_, last_segments_)));
    segments_.cut_back(last_segments_);
  }
  cluster_.barrier();
  // A job that was stopped during its set-up has no state.
  if (!from || from->state.is_null()) return job.start(record, segments_, nullptr);
  store::check_intact(folder_, [&] {
    const Saved saved{from->state, shards_in(folder_, from->shards), from->result,
                      revision_of(from->record)};
    job.start(record, segments_, &saved);
  });
}

void Checkpoints::write_checkpoint(Job& job, Manifest& manifest) {
  manifest.shards = write_shards(context_, folder_, name_of(manifest.number),
                                 [&](store::Writer& shard) { manifest.state = job.save(shard); });
  manifest.segments = segments_.gather();
  write_together(cluster_, [&] {
    if (!cluster_.is_root()) return;
    manifest.settings.ranks = cluster_.size();
    const Progress progress = job.progress();
    manifest.settings.progress = progress.kept.value_or(progress.done);
    manifest.result = job.report().values;
    write_manifest(folder_, manifest);
  });
}

void Checkpoints::commit(Job& job, Manifest manifest) {
  if (removal_.valid()) removal_.get();
  manifest.number = ++highest_;
  try {
    write_checkpoint(job, manifest);
  } catch (const Error&) {
    if (cluster_.is_root()) remove_checkpoint(folder_, manifest.number);
    throw;
  }
  older_segments_ = std::exchange(last_segments_, manifest.segments);
  // A log that is begun after this has a name that no file has yet, so the files are listed first.
  if (cluster_.is_root()) {
    std::vector<int> old = numbers_in(folder_);
    std::erase_if(old, [&](int number) { return number >= last_whole_; });
    removal_ = std::async(
        std::launch::async,
        [folder = folder_, old, files = segments_.others(both(older_segments_, last_segments_))] {
          for (const int number : old) remove_checkpoint(folder, number);
          remove_files(files);
        });
  }
  cluster_.barrier();
  last_whole_ = manifest.number;
}

// What another run of the job has left there is numbered over.
void Checkpoints::move_to(const fs::path& folder) {
  const std::vector<int> numbers = cluster_.is_root() ? numbers_in(folder) : std::vector<int>();
  std::array highest{numbers.empty() ? 0 : numbers.front()};
  cluster_.broadcast(host_view(highest));
  if (folder != folder_) {
    // The other run's logs may have the names that this one will write to.
    segments_.gather();
    if (cluster_.is_root()) remove_files(Segments(cluster_, folder).others({}));
    cluster_.barrier();
    write_together(cluster_, [&] { segments_.copy_to(folder); });
    folder_ = folder;
    last_whole_ = 0;
    last_segments_.clear();
  }
  highest_ = std::max(highest_, highest[0]);
  segments_.move_to(folder, highest_ + 1);
}

// The oldest go first, so that a kill never leaves an earlier state as the newest.
void Checkpoints::remove() {
  cluster_.barrier();
  if (!cluster_.is_root()) return;
  if (removal_.valid()) removal_.get();
  std::vector<int> numbers = numbers_in(folder_);
  std::ranges::reverse(numbers);
  for (const int number : numbers) remove_checkpoint(folder_, number);
  remove_files(segments_.others({}));
  std::error_code ignored;
  fs::remove(folder_ / "segments", ignored);
}

}  // namespace tessera
