#include "jobs/input_watch.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include "core/files.hpp"
#include "store/linked.hpp"

namespace tessera {

// NFS shows a file as it is only when it is opened. Lustre keeps whole seconds.
std::optional<InputWatch::Watched> InputWatch::look_at(const std::string& path) {
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent)) return std::nullopt;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  struct stat facts {};
  const bool is_known = fstat(descriptor, &facts) == 0;
  close(descriptor);
  if (!is_known) return std::nullopt;
  return Watched{
      path,
      {facts.st_ino,
       {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec},
       {facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec}},
      facts.st_ctim.tv_nsec == 0 && std::abs(std::time(nullptr) - facts.st_ctim.tv_sec) <= 2};
}

InputWatch::InputWatch(const Options& options, std::function<bool()> is_as_recorded)
    : is_as_recorded_(std::move(is_as_recorded)) {
  for (const std::string& input : options.input_files()) {
    if (is_pipe(input)) continue;
    std::vector<std::string> paths = store::linked_files(input);
    paths.push_back(input);
    for (const std::string& path : paths) {
      if (const auto file = look_at(path)) files_.push_back(*file);
    }
  }
}

// A file that is moved or deleted stays as it was for those who have it open.
void InputWatch::check() {
  const std::uint64_t reads = partial_reads;
  std::string suspect, rewritten;
  std::vector<Watched> files = files_;
  for (Watched& file : files) {
    const Watched now = look_at(file.path).value_or(Watched{file.path, file.stamp, false});
    if (now.stamp != file.stamp || (file.is_racy && suspect.empty())) suspect = file.path;
    if (now.stamp.written != file.stamp.written &&
        (now.stamp.inode == file.stamp.inode || !is_as_recorded_))
      rewritten = file.path;
    file = now;
  }
  if (is_as_recorded_ ? !suspect.empty() && !is_as_recorded_() : !rewritten.empty())
    throw InputError(
        fmt::format("{} changed during the run, so nothing more is written; run the command again, "
                    "on the old content if it is to go on from a checkpoint",
                    rewritten.empty() ? suspect : rewritten));
  // It may have held something else for a while.
  if (!rewritten.empty() && reads != reads_at_last_check_)
    throw Error(
        fmt::format("{} was written to while it was being read; run the command again", rewritten));
  files_ = std::move(files);
  reads_at_last_check_ = reads;
}

}  // namespace tessera
