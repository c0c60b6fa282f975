// A job's growing output. The ranks of a node append segments to one log, and a checkpoint lists
// each log with its length, so neither the files nor the manifest grow with the run.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include "core/document.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

// A file of a checkpoint folder, by its path within the folder.
struct SealedFile {
  void fields(Archive& a) {
    a("name", name).optional("xxh128", digest).optional("ranks", ranks);
    a.optional("bytes", bytes).optional("checksum", checksum);
  }
  [[nodiscard]] bool is_log() const { return digest.empty(); }

  std::string name, digest = {};
  std::vector<int> ranks = {};  // whose shards it holds
  // Of a log: the length that counts, and the sum of the checksums of the segments in it.
  std::uint64_t bytes = 0, checksum = 0;
};

// Where a segment lies. Tessera 0.1.0 wrote each to a file of its own, which has no checksum here.
struct Segment {
  std::size_t file = 0;  // its place in the list that `Segments::gather` gives
  std::uint64_t offset = 0, bytes = 0;
  std::uint64_t tag = 0, run = 0, checksum = 0;
};

// Walks through the segments of some files, in order.
class SegmentCursor {
 public:
  SegmentCursor(std::filesystem::path folder, std::vector<SealedFile> files)
      : folder_(std::move(folder)), files_(std::move(files)) {}

  // These throw InputError if a file is damaged.
  std::optional<Segment> next();
  [[nodiscard]] std::string read(const Segment& segment) const;
  // The first so many bytes, unchecked.
  [[nodiscard]] std::string peek(const Segment& segment, std::size_t bytes) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] bool is_in_log(const Segment& segment) const {
    return files_.at(segment.file).is_log();
  }
  [[nodiscard]] std::filesystem::path path_of(std::size_t file) const {
    return folder_ / files_.at(file).name;
  }

 private:
  std::filesystem::path folder_;
  std::vector<SealedFile> files_;
  std::size_t file_ = 0;
  std::uint64_t offset_ = 0, run_ = 0;
};

// All members that are not const are collective, except `append`.
class Segments {
 public:
  Segments(Cluster& cluster, std::filesystem::path folder)
      : cluster_(cluster), folder_(std::move(folder)) {}

  // Goes on from `kept`. `run` must be above the number that any of them was written under.
  void restart(std::vector<SealedFile> kept, int run);
  // Cuts off what was appended after these files were listed. Only one rank is to call it.
  void cut_back(const std::vector<SealedFile>& kept) const;
  // All files of segments in the folder but these.
  [[nodiscard]] std::vector<std::filesystem::path> others(
      const std::vector<SealedFile>& kept) const;
  // Copies this rank's share of the gathered files to another folder.
  void copy_to(const std::filesystem::path& folder) const;
  // Goes on in a folder that has those copies, and no file of this or a later run.
  void move_to(std::filesystem::path folder, int run);

  // The tag is the job's own, to tell its segments apart.
  void append(std::uint64_t tag, std::string_view bytes);
  // Forgets all segments. Their files stay while a checkpoint lists them.
  void clear();
  // Syncs the logs, and lists all files.
  const std::vector<SealedFile>& gather();
  // Over the segments up to the last `gather`.
  [[nodiscard]] SegmentCursor cursor() const { return {folder_, files_}; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  [[nodiscard]] std::string log_name(int node) const;

  Cluster& cluster_;
  std::filesystem::path folder_;
  std::vector<SealedFile> files_;
  std::string series_;  // The logs that are in use have this in their names.
  int run_ = 0, clearings_ = 0;
  int node_ = 0, nodes_ = 1;
  std::uint64_t fresh_count_ = 0,
                fresh_checksum_ = 0;  // of what this rank has appended since `gather`
};

}  // namespace tessera
