// A checkpoint folder. Each checkpoint is a numbered folder within it: every rank writes a shard,
// then the root commits a manifest that lists all files with their digests. The checkpoint before
// is kept, and is used if the newest is damaged.
#pragma once

#include <filesystem>
#include <optional>

#include "jobs/job.hpp"
#include "mpi/context.hpp"

namespace tessera {

struct Manifest {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
  int number = 0;
  Json record;    // the job's
  Json settings;  // the runner's: the interval, and the job's progress
  Json state;
  Json result;  // so far
  bool finished = false;
  std::vector<SealedFile> shards, segments;
};

bool has_checkpoint(const std::filesystem::path& folder);

// The newest manifest that can be read, without checking the files that it lists.
// Throws InputError if there is none.
Manifest newest_manifest(const std::filesystem::path& folder);

// All members are collective.
class Checkpoints {
 public:
  Checkpoints(Context& context, std::filesystem::path folder);

  // The newest checkpoint whose files are all whole, if the folder has any checkpoint.
  // `accept` sees each manifest first, and may throw. Nothing is changed until `begin`.
  std::optional<Manifest> find(const std::function<void(const Manifest&)>& accept);

  // Starts `job` from that checkpoint, or afresh.
  void begin(Job& job, const Json& record, const std::optional<Manifest>& from);
  // `manifest` holds the record, the settings and whether the job has finished.
  void commit(Job& job, Manifest manifest);
  void remove();

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] bool can_resume() const { return last_whole_ > 0; }

 private:
  [[nodiscard]] std::string first_damage(const Manifest& manifest) const;

  Context& context_;
  Cluster& cluster_;
  std::filesystem::path folder_;
  Segments segments_;
  int highest_ = 0;  // of any numbered folder
  int last_whole_ = 0;
};

}  // namespace tessera
