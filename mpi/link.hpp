// This folder's use of MPI: checked calls, messages in flight, and the agreement on a failure.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <functional>
#include <list>
#include <vector>

#include "core/error.hpp"

namespace tessera {

void check_mpi(int status, const char* doing);

// Whether the request has completed.
bool completed(MPI_Request& request);

// A non-blocking operation with the words that it reads or writes.
struct Transfer {
  MPI_Request request = MPI_REQUEST_NULL;
  std::vector<std::uint64_t> words;
};

class Link {
 public:
  explicit Link(MPI_Comm ranks);

  // Each kind of traffic has its own communicator, so none can be taken for another.
  MPI_Comm collectives, allreduces, stealing;
  int rank = 0;
  int size = 1;
  std::vector<std::byte> arrivals;  // a block from each rank, of the last reduce-scatter

  // Throws PeerFailed if another rank has failed.
  void watch();
  // Without `tell`, the message is printed only if the ranks must be aborted.
  Status fail(Status status, const std::string& message, const std::function<void()>& tell);
  // The failed rank's message, once all ranks have it.
  [[nodiscard]] std::string message() const { return message_.data(); }
  void close();

  // MPI may still write to a transfer whose owner is unwinding; this keeps it alive.
  void abandon(std::list<Transfer>& transfers) { abandoned_.splice(abandoned_.end(), transfers); }

 private:
  Status share_any_failure(int mine, const std::function<void()>& tell);

  MPI_Comm failures_;
  MPI_Request alarm_ = MPI_REQUEST_NULL;
  std::list<Transfer> abandoned_;
  std::array<char, 4096> message_{};
};

}  // namespace tessera
