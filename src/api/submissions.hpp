// The jobs that have been submitted from one job file. Each has a checkpoint folder of its own,
// with a note of the job in it from the moment that it is queued.
#pragma once

#include <filesystem>
#include <optional>

#include "jobs/kind.hpp"
#include "slurm/queue.hpp"

namespace tessera {

class Submissions {
 public:
  // `stem` is the job file's path without its extension, and `options` are those of the new job.
  Submissions(std::filesystem::path stem, const JobKind& kind, Options options);

  // The stem for its folder and log: that of an earlier run of the same job, or else the first of
  // STEM, STEM.2, ... that no other job has.
  [[nodiscard]] std::filesystem::path choose_stem();
  // Throws InputError if a queued job has that folder, or writes the same output.
  void require_no_clash(const std::filesystem::path& folder);
  void note(const std::filesystem::path& folder, const std::string& number) const;

 private:
  [[nodiscard]] std::vector<std::filesystem::path> stems() const;
  [[nodiscard]] bool is_same_job(const std::filesystem::path& folder);
  // The number of the job that waits or runs for that folder; empty if none does.
  [[nodiscard]] std::string queued_job(const std::filesystem::path& folder);

  std::filesystem::path stem_;
  const JobKind& kind_;
  Options options_;
  Json request_;
  std::optional<Json> record_;  // which takes reading the inputs
  std::optional<std::vector<slurm::QueuedJob>> queue_;
};

}  // namespace tessera
