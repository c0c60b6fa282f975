#include "mpi/link.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <thread>

#include "core/stopwatch.hpp"
#include "mpi/cluster.hpp"

namespace tessera {
namespace {

constexpr int not_failing = INT_MAX;
constexpr int status_range = 256;

MPI_Comm duplicate(MPI_Comm ranks) {
  MPI_Comm copy = MPI_COMM_NULL;
  check_mpi(MPI_Comm_dup(ranks, &copy), "making a communicator");
  check_mpi(MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN), "making a communicator");
  return copy;
}

bool completes_within(MPI_Request& request, double seconds) {
  for (const Stopwatch waited; waited.seconds() < seconds;) {
    int done = 0;
    if (MPI_Test(&request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS) return false;
    if (done != 0) return true;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return false;
}

}  // namespace

void check_mpi(int status, const char* doing) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(fmt::format("MPI failed while {}: {}", doing, text.data()));
}

bool completed(MPI_Request& request) {
  int done = 0;
  check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "waiting for a message");
  return done != 0;
}

Link::Link(MPI_Comm ranks)
    : collectives(duplicate(ranks)),
      allreduces(duplicate(ranks)),
      stealing(duplicate(ranks)),
      failures_(duplicate(ranks)) {
  check_mpi(MPI_Comm_rank(collectives, &rank), "asking for the rank");
  check_mpi(MPI_Comm_size(collectives, &size), "counting ranks");
  check_mpi(MPI_Irecv(nullptr, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, failures_, &alarm_), "listening");
}

// The agreement comes before the throw, while the buffers of a collective in flight still exist.
void Link::watch() {
  if (!completed(alarm_)) return;
  const Status status = share_any_failure(not_failing, [] {});
  throw PeerFailed(status, message());
}

Status Link::fail(Status status, const std::string& message, const std::function<void()>& tell) {
  (rank == 0 ? message : fmt::format("rank {}: {}", rank, message))
      .copy(message_.data(), message_.size() - 1);
  int alarmed = 0;
  MPI_Test(&alarm_, &alarmed, MPI_STATUS_IGNORE);
  for (int other = 0; other < size && alarmed == 0; ++other) {
    if (other == rank) continue;
    MPI_Isend(nullptr, 0, MPI_BYTE, other, 0, failures_, &abandoned_.emplace_back().request);
  }
  return share_any_failure(rank * status_range + static_cast<int>(status), tell);
}

// The lowest failing rank speaks, and nobody leaves before it has, since a launcher kills all ranks
// when one exits. If some rank does not answer, a failing one speaks and aborts; lower ones sooner.
Status Link::share_any_failure(int mine, const std::function<void()>& tell) {
  const bool failing = mine != not_failing;
  const double patience = failing ? 5 + std::min(rank, 10) : 20;
  int lowest = mine;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, &lowest, 1, MPI_INT, MPI_MIN, failures_, &request);
  if (!completes_within(request, patience)) {
    tell ? tell() : fmt::print(stderr, "tessera: error: {}\n", message());
    MPI_Abort(failures_, failing ? mine % status_range : static_cast<int>(Status::failed));
  }
  if (lowest == mine && tell) tell();
  MPI_Ibcast(message_.data(), static_cast<int>(message_.size()), MPI_CHAR, lowest / status_range,
             failures_, &request);
  completes_within(request, patience);
  MPI_Ibarrier(failures_, &request);
  completes_within(request, patience);
  return static_cast<Status>(lowest % status_range);
}

void Link::close() {
  check_mpi(MPI_Cancel(&alarm_), "closing");
  check_mpi(MPI_Wait(&alarm_, MPI_STATUS_IGNORE), "closing");
  for (MPI_Comm* ranks : {&collectives, &allreduces, &stealing, &failures_}) {
    check_mpi(MPI_Comm_free(ranks), "closing");
  }
}

}  // namespace tessera
