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

constexpr View<char> nothing{};

// Starts a call, and returns whether it ends in time. A call to a dead rank may fail at any point.
template <class Start>
bool completes_within(const Mpi& mpi, double seconds, const Start& start) try {
  auto request = start();
  for (const Stopwatch waited; !mpi.test(request);) {
    if (waited.seconds() >= seconds) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

Link::Link(const Mpi& library, Mpi::Comm ranks)
    : mpi(library),
      collectives(mpi.duplicate(ranks)),
      allreduces(mpi.duplicate(ranks)),
      stealing(mpi.duplicate(ranks)),
      rank(mpi.rank(collectives)),
      size(mpi.size(collectives)),
      failures_(mpi.duplicate(ranks)),
      alarm_(mpi.receive(nothing, Mpi::any_source, 0, failures_)) {}

// The agreement comes before the throw, while the buffers of a collective in flight still exist.
void Link::watch() {
  if (!mpi.test(alarm_)) return;
  const Status status = share_any_failure(not_failing, [] {});
  throw PeerFailed(status, message());
}

Status Link::fail(Status status, const std::string& message, const std::function<void()>& tell) {
  (rank == 0 ? message : fmt::format("rank {}: {}", rank, message))
      .copy(message_.data(), message_.size() - 1);
  if (!completes_within(mpi, 0, [&] { return std::ref(alarm_); })) {
    for (int other = 0; other < size; ++other) {
      if (other != rank)
        completes_within(mpi, 0, [&] { return mpi.send(nothing, other, 0, failures_); });
    }
  }
  return share_any_failure(rank * status_range + static_cast<int>(status), tell);
}

// The lowest failing rank speaks, and nobody leaves before it has, since a launcher kills all ranks
// when one exits. If some rank does not answer, a failing one speaks and aborts; lower ones sooner.
Status Link::share_any_failure(int mine, const std::function<void()>& tell) {
  const bool failing = mine != not_failing;
  const double patience = failing ? 5 + std::min(rank, 10) : 20;
  int lowest = mine;
  if (!completes_within(mpi, patience, [&] {
        return mpi.all_reduce(View<int>{&lowest, 1}, Reduction::min, failures_);
      })) {
    tell ? tell() : fmt::print(stderr, "tessera: error: {}\n", message());
    mpi.abort(failures_, failing ? mine % status_range : static_cast<int>(Status::failed));
  }
  if (lowest == mine && tell) tell();
  completes_within(mpi, patience, [&] {
    return mpi.broadcast(host_view(message_), lowest / status_range, failures_);
  });
  completes_within(mpi, patience, [&] { return mpi.barrier(failures_); });
  return static_cast<Status>(lowest % status_range);
}

void Link::close() {
  mpi.cancel(alarm_);
  for (const Mpi::Comm ranks : {collectives, allreduces, stealing, failures_}) mpi.free(ranks);
}

}  // namespace tessera
