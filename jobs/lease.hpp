// A live job's hold on its checkpoint folder, and the news that it leaves there.
//
// The holder locks the file `claim` and touches it every second. On its own host the lock shows
// whether it lives. Many shared file systems have no locks, or keep a dead node's, so other hosts
// watch for the touches; no clocks are compared.
#pragma once

#include <filesystem>
#include <future>

#include "core/error.hpp"
#include "core/json.hpp"

namespace tessera {

class FolderInUse : public InputError {
 public:
  FolderInUse(const std::filesystem::path& folder, std::string other);

  std::string holder;
};

class Lease {
 public:
  // Makes the folder if need be. Throws FolderInUse if a live job has it, and another Error if it
  // cannot be written.
  explicit Lease(std::filesystem::path folder);
  // A folder that was made for it, and is still empty, goes with it.
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Throws InputError if another job took this one for dead, and has the folder now.
  void confirm() const;
  [[nodiscard]] bool is_mine() const;
  void publish(const Json& news) const;

  // The job that has the folder, in words; empty if none does. It may watch for some seconds.
  static std::string holder(const std::filesystem::path& folder);
  static void require_free(const std::filesystem::path& folder);
  // If the lease is that Slurm job's, deletes it, and gives its holder time to notice.
  static void evict(const std::filesystem::path& folder, const std::string& job);
  // What a holder published last; null if nothing.
  static Json news(const std::filesystem::path& folder);

 private:
  void take();

  std::filesystem::path folder_;
  bool made_folder_;
  std::string text_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::promise<void> end_;
  std::future<void> touching_;
};

}  // namespace tessera
