// A cluster's communicators, its messages in flight, and the agreement on a failure.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <list>
#include <vector>

#include "core/error.hpp"
#include "mpi/binding.hpp"

namespace tessera {

// A non-blocking operation with the words that it reads or writes.
struct Transfer {
  Mpi::Request request;
  std::vector<std::uint64_t> words;
};

class Link {
 public:
  Link(const Mpi& library, Mpi::Comm ranks);

  const Mpi& mpi;
  // Each kind of traffic has its own communicator, so none can be taken for another.
  Mpi::Comm collectives, allreduces, stealing;
  int rank, size;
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

  Mpi::Comm failures_;
  Mpi::Request alarm_;
  std::list<Transfer> abandoned_;
  std::array<char, 4096> message_{};
};

}  // namespace tessera
