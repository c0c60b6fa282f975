#include "store/atomic.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/digest.hpp"
#include "core/environment.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace tessera::store {
namespace fs = std::filesystem;
namespace {

// Another host's draft that has not grown for this long is taken for abandoned. If it was not, its
// writer fails to commit, and publishes nothing.
constexpr std::chrono::minutes abandoned_after{30};
constexpr std::size_t longest_draft_stem = 200;  // a name may have 255 bytes

thread_local std::function<void()> commit_check;

// An existing link is written through, not replaced.
fs::path target_of(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  return error ? fs::absolute(path) : target;
}

// Processes with the same value know each other by the same numbers.
const std::string& process_space() {
  static const std::string space = [] {
    std::error_code absent;
    const fs::path numbers = fs::read_symlink("/proc/self/ns/pid", absent);
    return Digest().add(this_kernel()).add(numbers.string()).hex().substr(0, 12);
  }();
  return space;
}

// A draft is named STEM.SPACE-PROCESS-COUNT.partial.
std::string draft_stem(const fs::path& target) {
  return target.filename().string().substr(0, longest_draft_stem) + ".";
}

bool is_abandoned(const fs::path& draft, const std::string& writer) {
  if (fnmatch("*-[1-9]*-[0-9]*.partial", writer.c_str(), 0) != 0) return false;
  const std::vector<std::string> parts = split(writer, '-');
  const auto process = parse_integer(parts[1]);
  if (parts.size() != 3 || parts[0].size() != process_space().size() || !process) return false;
  if (parts[0] == process_space())
    return kill(static_cast<pid_t>(*process), 0) != 0 && errno == ESRCH;
  std::error_code absent;
  const fs::file_time_type written = fs::last_write_time(draft, absent);
  return !absent && fs::file_time_type::clock::now() - written > abandoned_after;
}

void remove_abandoned_drafts(const fs::path& target) {
  const std::string stem = draft_stem(target);
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(target.parent_path(), ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(stem) && is_abandoned(entry.path(), name.substr(stem.size())))
      fs::remove(entry.path(), ignored);
  }
}

}  // namespace

void sync(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_write_error(path, errno);
  const int error = fsync(descriptor) == 0 ? 0 : errno;
  close(descriptor);
  if (error != 0 && error != EINVAL) throw_write_error(path, error);  // some cannot sync a folder
}

CommitGuard::CommitGuard(std::function<void()> check)
    : outer_(std::exchange(commit_check, std::move(check))) {}

CommitGuard::~CommitGuard() { commit_check = std::move(outer_); }

AtomicFile::AtomicFile(const fs::path& path)
    : path_(is_memory_file(path) ? "" : target_of(path)), draft_(path) {
  if (path_.empty()) return;  // Nothing else can see a file in memory, so it is written in place.
  static std::atomic<std::uint64_t> drafts = 0;
  draft_ = path_.parent_path() / fmt::format("{}{}-{}-{}.partial", draft_stem(path_),
                                             process_space(), getpid(), drafts++);
}

AtomicFile::AtomicFile(const fs::path& path, const std::string& owner) : AtomicFile(path) {
  if (!path_.empty()) draft_ = path_.parent_path() / (draft_stem(path_) + owner + ".partial");
}

AtomicFile::~AtomicFile() {
  if (!keeps_draft_ && !draft_.empty() && !path_.empty()) unlink(draft_.c_str());
}

void AtomicFile::commit() {
  sync(draft_);
  if (commit_check) commit_check();
  if (path_.empty()) return draft_.clear();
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
  const fs::path name = path.filename();
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + "*.partial").c_str(), name.c_str(), 0) == 0;
}

void require_writable(const fs::path& path) {
  if (is_memory_file(path)) return;
  const auto refuse = [&](std::string_view why) {
    return InputError(fmt::format("cannot write {}: {}; choose another path", path.string(), why));
  };
  std::error_code ignored;
  if (fs::exists(path, ignored)) {
    if (!fs::is_regular_file(path, ignored)) throw refuse("it is a folder or a device");
    if (access(path.c_str(), W_OK) != 0) throw refuse(std::strerror(errno));
  }
  remove_abandoned_drafts(target_of(path));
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
      fmt::format("cannot write {}: {}",
                  is_memory_file(path) ? file_name_of(path) + " in memory" : path.string(),
                  std::strerror(error_number));
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG)
    throw DiskFull(message);
  throw WriteFailed(message);
}

}  // namespace tessera::store
