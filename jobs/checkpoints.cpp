#include "jobs/checkpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace fs = std::filesystem;

namespace {

constexpr store::Format manifest_format{"checkpoint", 1};
constexpr std::string_view prefix = "checkpoint-";

std::string name_of(int number) { return fmt::format("{}{:06}", prefix, number); }

fs::path manifest_path(const fs::path& folder, int number) {
  return folder / name_of(number) / "manifest.h5";
}

// Newest first, committed or not.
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

Json listing(const std::vector<SealedFile>& files) {
  Json list = Json::array();
  for (const SealedFile& file : files)
    list.push_back({{"name", file.name}, {"xxh128", file.digest}});
  return list;
}

std::vector<SealedFile> listed(const Json& list) {
  std::vector<SealedFile> files;
  for (const Json& file : list) files.push_back({file.at("name"), file.at("xxh128")});
  return files;
}

constexpr std::array manifest_records{"job",      "settings", "state",   "result",
                                      "finished", "shards",   "segments"};

Json read_records(const fs::path& path) {
  const store::Reader file(path, manifest_format);
  Json records;
  for (const char* name : manifest_records) records[name] = file.record(name);
  return records;
}

Manifest to_manifest(int number, const Json& records) {
  store::expect(!records.at("shards").empty(), "it lists no shard");
  store::expect(records.at("settings").is_object() &&
                records["settings"].value("checkpoint-every", 1.0) > 0);
  return {number,
          records.at("job"),
          records.at("settings"),
          records.at("state"),
          records.at("result"),
          records.at("finished"),
          listed(records.at("shards")),
          listed(records.at("segments"))};
}

void write_manifest(const fs::path& folder, const Manifest& manifest) {
  const std::array<Json, manifest_records.size()> values{
      manifest.record,           manifest.settings, manifest.state,
      manifest.result,           manifest.finished, listing(manifest.shards),
      listing(manifest.segments)};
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
      found.push_back(
          {{"number", number}, {"records", read_records(manifest_path(folder, number))}});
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

Checkpoints::Checkpoints(Context& context, fs::path folder)
    : context_(context),
      cluster_(context.cluster()),
      folder_(std::move(folder)),
      segments_(cluster_, folder_) {}

// Only the root lists the folder, so ranks cannot disagree on what is there.
std::optional<Manifest> Checkpoints::find(const std::function<void(const Manifest&)>& accept) {
  Json seen;
  if (cluster_.is_root())
    seen = {{"numbers", numbers_in(folder_)}, {"found", read_committed(folder_)}};
  seen = Json::parse(cluster_.broadcast(seen.dump(-1, ' ', false, Json::error_handler_t::replace)));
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
    return manifest;
  }
  if (!damage.empty()) throw no_whole_checkpoint(folder_, damage);
  return std::nullopt;
}

// The ranks check a file each at a time, so that no wait is long.
std::string Checkpoints::first_damage(const Manifest& manifest) const {
  std::vector<SealedFile> files = manifest.shards;
  files.insert(files.end(), manifest.segments.begin(), manifest.segments.end());
  for (std::size_t first = 0; first < files.size(); first += cluster_.size()) {
    std::string damage;
    if (const std::size_t mine = first + cluster_.rank(); mine < files.size()) {
      const fs::path path = folder_ / files[mine].name;
      try {
        if (Digest::of_file(path) != files[mine].digest)
          damage = path.string() + " is truncated or damaged";
      } catch (const InputError& error) {
        damage = error.what();
      }
    }
    if (damage = cluster_.first_given(damage); !damage.empty()) return damage;
  }
  return {};
}

void Checkpoints::begin(Job& job, const Json& record, const std::optional<Manifest>& from) {
  last_whole_ = from ? from->number : 0;
  if (cluster_.is_root()) {
    for (const int number : numbers_in(folder_)) {
      if (number > last_whole_) remove_checkpoint(folder_, number);
    }
  }
  segments_.restart(from ? from->segments : std::vector<SealedFile>{}, highest_ + 1);
  if (!from) return job.start(record, segments_, nullptr);
  Saved saved{from->state, {}, from->result};
  for (const SealedFile& shard : from->shards) saved.shards.push_back(folder_ / shard.name);
  store::blame(folder_, [&] { job.start(record, segments_, &saved); });
}

void Checkpoints::commit(Job& job, Manifest manifest) {
  manifest.number = ++highest_;
  const auto shard_name = [&](int rank) {
    return fmt::format("{}/shard-{:05}.h5", name_of(manifest.number), rank);
  };
  store::make_folder(folder_ / name_of(manifest.number));
  const fs::path path = folder_ / shard_name(cluster_.rank());
  store::Writer shard(path, shard_format, context_.device().threads);
  manifest.state = job.save(shard);
  shard.commit();

  manifest.segments = segments_.gather();
  const auto digests = cluster_.all_gather(Digest::of_file(path));
  if (cluster_.is_root()) {
    for (int rank = 0; rank < cluster_.size(); ++rank)
      manifest.shards.push_back({shard_name(rank), digests[rank]});
    if (!fs::exists(folder_ / manifest.shards.back().name)) {
      throw InputError(fmt::format("not all ranks see the same {}; put it on a shared file system",
                                   folder_.string()));
    }
    manifest.result = job.report().values;
    write_manifest(folder_, manifest);
    for (const int number : numbers_in(folder_)) {
      if (number < last_whole_) remove_checkpoint(folder_, number);
    }
  }
  cluster_.barrier();
  last_whole_ = manifest.number;
}

void Checkpoints::remove() {
  cluster_.barrier();
  std::error_code ignored;
  if (cluster_.is_root()) fs::remove_all(folder_, ignored);
}

}  // namespace tessera
