#include "jobs/lease.hpp"

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sstream>
#include <thread>

#include "core/environment.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "store/atomic.hpp"

namespace tessera {
namespace fs = std::filesystem;
using namespace std::chrono_literals;

namespace {

constexpr double silent_seconds = 10;  // after which a job on another host is taken for dead
constexpr double dying_seconds = 1;    // for a killed process to let go of its lock

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File open_lease(const fs::path& folder, const char* mode) {
  return {std::fopen((folder / "claim").c_str(), mode), std::fclose};
}

// Returns nothing if there is no such file.
std::string content_of(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// NFS shows a file as it is only when it is opened.
std::optional<std::pair<long, long>> last_touch(const fs::path& folder) {
  const File file = open_lease(folder, "re");
  struct stat facts {};
  if (!file || fstat(fileno(file.get()), &facts) != 0) return std::nullopt;
  return std::pair{facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
}

// Returns nothing if the file system has no locks.
std::optional<bool> is_locked(const fs::path& folder) {
  const File file = open_lease(folder, "re");
  for (const Stopwatch waited; file && flock(fileno(file.get()), LOCK_SH | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) return std::nullopt;
    if (waited.seconds() > dying_seconds) return true;
    std::this_thread::sleep_for(10ms);
  }
  return false;
}

bool is_touched(const fs::path& folder) {
  const auto before = last_touch(folder);
  for (const Stopwatch waited; before && waited.seconds() < silent_seconds;) {
    std::this_thread::sleep_for(100ms);
    if (const auto now = last_touch(folder); now != before) return now.has_value();
  }
  return false;
}

}  // namespace

FolderInUse::FolderInUse(const fs::path& folder, std::string other)
    : InputError(
          fmt::format("{} is in use by {}; wait for that to end, or choose another --checkpoint",
                      folder.string(), other)),
      holder(std::move(other)) {}

std::string Lease::holder(const fs::path& folder) {
  const std::vector<std::string> lines = split(content_of(folder / "claim"), '\n');
  const bool is_whole = lines.size() > 2;
  const std::optional<bool> locked =
      is_whole && lines[1] == this_kernel() ? is_locked(folder) : std::nullopt;
  if (!(locked ? *locked : is_touched(folder))) return {};
  return is_whole ? lines[0] : "a job that has just started";
}

void Lease::require_free(const fs::path& folder) {
  if (const std::string other = holder(folder); !other.empty()) throw FolderInUse(folder, other);
}

void Lease::evict(const fs::path& folder, const std::string& job) {
  if (!content_of(folder / "claim").starts_with("Slurm job " + job + ",")) return;
  fs::remove(folder / "claim");
  std::this_thread::sleep_for(4s);
}

Lease::Lease(fs::path folder)
    : folder_(std::move(folder)), made_folder_(!fs::exists(folder_)), file_(nullptr, std::fclose) {
  try {
    store::make_folder(folder_);
  } catch (const Error& error) {
    throw InputError(fmt::format("--checkpoint: {}; choose another folder", error.what()));
  }
  if (access(folder_.c_str(), W_OK) != 0)
    throw InputError(
        fmt::format("--checkpoint: {} is read-only; choose another folder", folder_.string()));
  const std::string job = slurm_job();
  text_ = fmt::format("{}process {} on {}\n{}\n{}\n", job.empty() ? "" : "Slurm job " + job + ", ",
                      getpid(), host_name(), this_kernel(),
                      std::chrono::system_clock::now().time_since_epoch().count());
  take();
  touching_ = std::async(std::launch::async, [this, end = end_.get_future()] {
    while (end.wait_for(1s) == std::future_status::timeout) futimens(fileno(file_.get()), nullptr);
  });
}

// Of two that replace a dead lease at once, one finds in `confirm` that its own is gone.
void Lease::take() {
  const std::string found = content_of(folder_ / "claim");
  const bool replaces = fs::exists(folder_ / "claim");
  std::error_code absent;
  if (replaces) {
    require_free(folder_);
    if (content_of(folder_ / "claim") == found) fs::remove(folder_ / "claim", absent);
  }
  file_ = open_lease(folder_, "wxe");
  if (!file_ && errno == EEXIST) throw FolderInUse(folder_, "a job that has just started");
  if (!file_) store::throw_write_error(folder_ / "claim", errno);
  flock(fileno(file_.get()), LOCK_EX | LOCK_NB);
  if (std::fputs(text_.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) {
    const int error = errno;
    fs::remove(folder_ / "claim", absent);
    store::throw_write_error(folder_ / "claim", error);
  }
  fs::remove(folder_ / "news.json", absent);
  if (replaces) std::this_thread::sleep_for(50ms);
  confirm();
}

Lease::~Lease() {
  end_.set_value();
  touching_.wait();
  std::error_code ignored;
  if (!is_mine()) return;
  for (const char* name : {"news.json", "news.json.partial", "claim"})
    fs::remove(folder_ / name, ignored);
  file_.reset();
  if (made_folder_) rmdir(folder_.c_str());
}

bool Lease::is_mine() const { return content_of(folder_ / "claim") == text_; }

void Lease::confirm() const {
  if (!is_mine())
    throw InputError(fmt::format(
        "another job has taken {}, or its claim was deleted, so this one ends", folder_.string()));
}

// News that cannot be written is no reason to end a job, and is not worth a sync.
void Lease::publish(const Json& news) const {
  std::error_code ignored;
  if (std::ofstream(folder_ / "news.json.partial")
      << news.dump(-1, ' ', false, Json::error_handler_t::replace) << std::flush)
    fs::rename(folder_ / "news.json.partial", folder_ / "news.json", ignored);
}

Json Lease::news(const fs::path& folder) {
  Json news = Json::parse(content_of(folder / "news.json"), nullptr, false);
  return news.is_object() ? news : Json();
}

}  // namespace tessera
