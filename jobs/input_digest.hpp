// The digest of a job's input. A large file is hashed in parts, so that the ranks can share it.
#pragma once

#include <future>
#include <string>
#include <vector>

#include "core/options.hpp"
#include "mpi/cluster.hpp"

namespace tessera {

// Large inputs are hashed on threads of their own, while the job opens them. Both members are
// collective, and throw InputError.
class PendingDigests {
 public:
  PendingDigests(Cluster& cluster, const std::vector<std::string>& paths,
                 const BorrowedInputs& borrowed, int threads);
  // Returns one for each path. It may be called only once.
  std::vector<std::string> get();

 private:
  Cluster& cluster_;
  std::vector<std::uint64_t> parts_;  // of each path
  std::future<std::string> own_;
};

// Whether that is the file's digest, or the hash of all of it that a record of 0.1.0 has.
bool has_digest(const std::string& path, const std::string& digest);

}  // namespace tessera
