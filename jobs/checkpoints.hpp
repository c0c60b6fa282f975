// A checkpoint folder. Each checkpoint is a numbered folder within it: every node writes its
// shards, then the root commits a manifest that lists all files with their digests. The checkpoint
// before is kept, and is used if the newest is damaged.
#pragma once

#include <filesystem>
#include <optional>

#include <future>
#include "core/json.hpp"
#include "jobs/job.hpp"
#include "mpi/context.hpp"

namespace tessera {

// What the runner keeps in a checkpoint.
struct RunSettings {
  void fields(Archive& a) {
    a("checkpoint-every", interval)("ranks", ranks)("resolved", resolved)
        .optional("folder", folder)
        .optional("progress", progress);
  }

  double interval = 0;
  Document resolved = {};   // See `resolved_options`.
  std::string folder = {};  // Where the checkpoint lay when it was written.
  std::optional<double> progress = {};
  int ranks = 1;
};

struct Manifest {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
  int number = 0;
  Json record;
  RunSettings settings;
  Document state;
  Document result;  // The result so far.
  bool finished = false;
  std::vector<SealedFile> shards, segments;
};

bool has_checkpoint(const std::filesystem::path& folder);

// The newest manifest that can be read, without checking the files that it lists.
// Throws InputError if there is none.
Manifest newest_manifest(const std::filesystem::path& folder);

// How far the newest checkpoint that can be read has come, in its job's own unit.
std::optional<double> saved_progress(const std::filesystem::path& folder);

// All members are collective.
class Checkpoints {
 public:
  Checkpoints(Context& context, std::filesystem::path folder);

  // The newest checkpoint whose files are all whole, if the folder has any checkpoint.
  // `accept` sees each manifest first, and may throw. Nothing is changed until `begin`.
  std::optional<Manifest> find(const std::function<void(const Manifest&)>& accept);

  // Starts `job` from that checkpoint, or afresh. If the folder is this run's own, all that is
  // newer or that no checkpoint lists is deleted.
  void begin(Job& job, const Document& record, const std::optional<Manifest>& from,
             bool owns_folder);
  // `manifest` holds the record, the settings and whether the job has finished. If a write fails on
  // any rank, all throw DiskFull or store::WriteFailed, and the job may go on.
  void commit(Job& job, Manifest manifest);
  // Goes on in another folder, with copies of the segments so far. It throws as `commit` does.
  void move_to(const std::filesystem::path& folder);
  // Deletes the checkpoints and segments, and no other file.
  void remove();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] bool can_resume() const { return last_whole_ > 0; }

 private:
  [[nodiscard]] std::string first_damage(const Manifest& manifest) const;
  void write_checkpoint(Job& job, Manifest& manifest);

  Context& context_;
  Cluster& cluster_;
  std::filesystem::path folder_;
  Segments segments_;
  int highest_ = 0;  // The highest number of any folder, committed or not.
  int last_whole_ = 0;
  // The segments' files that the checkpoint before lists, and that the last whole one does.
  std::vector<SealedFile> older_segments_, last_segments_;
  std::future<void> removal_;  // of old checkpoints, by the root, while the job goes on
};

}  // namespace tessera
