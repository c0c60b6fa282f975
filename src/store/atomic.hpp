// Files that appear whole or not at all: written under another name, synced, then renamed.
#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>

#include "core/error.hpp"

namespace tessera::store {

// A write failed for another reason than a lack of room.
class WriteFailed : public Error {
 public:
  using Error::Error;
};

// Each writer has a draft of its own, so of several that write one path, the last to commit wins
// with a whole file.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  // With a draft that goes by `owner` and not by this process, so that a later one may finish it.
  AtomicFile(const std::filesystem::path& path, const std::string& owner);
  // Removes what was written, unless it was committed or is to be kept.
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  [[nodiscard]] const std::filesystem::path& draft() const { return draft_; }
  void keep_draft() { keeps_draft_ = true; }
  void commit();

 private:
  std::filesystem::path path_, draft_;
  bool keeps_draft_ = false;
};

// While this lasts, each file that its thread commits must first pass `check`, which may throw.
class CommitGuard {
 public:
  explicit CommitGuard(std::function<void()> check);
  ~CommitGuard();
  CommitGuard(const CommitGuard&) = delete;
  CommitGuard& operator=(const CommitGuard&) = delete;

 private:
  std::function<void()> outer_;
};

// Text that is written in parts.
class TextFile {
 public:
  explicit TextFile(const std::filesystem::path& path)
      : path_(path), target_(path), out_(target_.draft(), std::ios::binary) {}

  void write(std::string_view bytes);
  void commit();

 private:
  std::filesystem::path path_;
  AtomicFile target_;
  std::ofstream out_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

// Whether the file, or the one that it is a draft of, has a name of this shell pattern.
bool is_named(const std::filesystem::path& path, const std::string& pattern);

// Throws InputError unless a file can be written there. It also removes the drafts of that file
// which killed runs have left.
void require_writable(const std::filesystem::path& path);

// Makes a file, or the names in a folder, outlast a power cut.
void sync(const std::filesystem::path& path);

// Makes a folder and any missing above it, so that they outlast a power cut.
void make_folder(const std::filesystem::path& path);

// Throws DiskFull if `error_number` means that there is no room, and otherwise WriteFailed.
[[noreturn]] void throw_write_error(const std::filesystem::path& path, int error_number);

}  // namespace tessera::store
