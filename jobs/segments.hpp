// A job's growing output, in files that are written once and that checkpoints only list.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/document.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

// A file of a checkpoint folder, by its path within the folder.
struct SealedFile {
  void fields(Archive& a) { a("name", name)("xxh128", digest); }

  std::string name, digest;
};

class Segments {
 public:
  Segments(Cluster& cluster, std::filesystem::path folder)
      : cluster_(cluster), folder_(std::move(folder)) {}

  // Goes on from `kept`. `run` must be a number that no kept segment was written under.
  void restart(std::vector<SealedFile> kept, int run);
  // Deletes all segments in the folder but those. Only one rank is to call it.
  void remove_others(const std::vector<SealedFile>& kept) const;
  // Copies this rank's share of the gathered segments to another folder.
  void copy_to(const std::filesystem::path& folder) const;
  // Goes on in a folder that has those copies, and no segment of this or a later run.
  void move_to(std::filesystem::path folder, int run);

  // Where this rank may write a segment. Call `seal` once it is committed.
  std::filesystem::path next_path();
  void seal(const std::filesystem::path& path);

  // Collective. Every segment that any rank has sealed.
  const std::vector<SealedFile>& gather();
  [[nodiscard]] std::filesystem::path path_of(const SealedFile& file) const {
    return folder_ / file.name;
  }

 private:
  Cluster& cluster_;
  std::filesystem::path folder_;
  std::vector<SealedFile> gathered_;
  std::string fresh_;  // Each segment sealed here since `gather` has a line: name, space, digest.
  int run_ = 0;
  int written_ = 0;
};

}  // namespace tessera
