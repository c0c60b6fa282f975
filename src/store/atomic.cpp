#include "store/atomic.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "core/error.hpp"

namespace tessera::store {
namespace fs = std::filesystem;
namespace {

void sync(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_write_error(path, errno);
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  if (error != 0 && error != EINVAL) throw_write_error(path, error);  // some cannot sync a folder
}

// An existing link is written through, not replaced.
fs::path target_of(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  return error ? fs::absolute(path) : target;
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& path)
    : path_(target_of(path)), draft_(path_.string() + ".partial") {
  unlink(draft_.c_str());  // left by a run that was killed
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void AtomicFile::commit() {
  sync(draft_);
  if (std::rename(draft_.c_str(), path_.c_str()) != 0) throw_write_error(path_, errno);
  draft_.clear();
  sync(path_.parent_path());
}

void TextFile::write(std::string_view bytes) {
  if (!(out_ << bytes)) throw_write_error(path_, errno);
}

void TextFile::commit() {
  out_.close();
  if (!out_) throw_write_error(path_, errno);
  target_.commit();
}

void write_file(const fs::path& path, std::string_view bytes) {
  TextFile file(path);
  file.write(bytes);
  file.commit();
}

bool is_named(const fs::path& path, const std::string& pattern) {
  const fs::path name = path.extension() == ".partial" ? path.stem() : path.filename();
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

void require_writable(const fs::path& path) {
  const auto refuse = [&](std::string_view why) {
    return InputError(fmt::format("cannot write {}: {}; choose another path", path.string(), why));
  };
  std::error_code ignored;
  if (fs::exists(path, ignored)) {
    if (!fs::is_regular_file(path, ignored)) throw refuse("it is a folder or a device");
    if (access(path.c_str(), W_OK) != 0) throw refuse(std::strerror(errno));
  }
  std::string trial = target_of(path).string() + ".tXXXXXX";
  const int descriptor = mkstemp(trial.data());
  if (descriptor < 0)
    throw refuse(errno == ENOENT ? "its folder does not exist or takes no files"
                                 : std::strerror(errno));
  // A full disk still takes an empty file.
  const std::string block(4096, ' ');
  const int error = write(descriptor, block.data(), block.size()) < 0 ? errno : 0;
  close(descriptor);
  unlink(trial.c_str());
  if (error != 0) throw refuse(std::strerror(error));
}

void make_folder(const fs::path& path) {
  const fs::path folder = fs::absolute(path);
  std::error_code error;
  if (fs::is_directory(folder, error)) return;
  make_folder(folder.parent_path());
  fs::create_directory(folder, error);
  if (error) throw_write_error(path, error.value());
  sync(folder.parent_path());
}

void throw_write_error(const fs::path& path, int error_number) {
  const std::string message =
      fmt::format("cannot write {}: {}", path.string(), std::strerror(error_number));
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG)
    throw DiskFull(message);
  throw Error(message);
}

}  // namespace tessera::store
