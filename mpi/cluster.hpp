// The ranks of a job: collectives over host memory, and how one rank's failure ends them all.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/stopwatch.hpp"
#include "mpi/array.hpp"

namespace tessera {

class Link;

// Thrown on the other ranks once the rank that failed has given its message.
class PeerFailed : public Error {
 public:
  explicit PeerFailed(Status status, const std::string& message = "another rank failed")
      : Error(message, status) {}
};

// What one rank has handed to MPI or NCCL. An array counts once, whatever route it then takes.
struct Traffic {
  std::uint64_t bytes = 0;
  std::uint64_t messages = 0;  // to single ranks
  std::uint64_t collectives = 0, steal_attempts = 0;
  std::uint64_t waits = 0;  // the collectives and messages for which it has stopped its work
};

// Every wait here watches for a failure elsewhere and has a deadline, so no rank hangs.
class Cluster {
 public:
  // One rank, without MPI.
  Cluster();
  // All the ranks that a launcher started; if none did, one rank, and MPI is not started.
  static Cluster join();
  // Collective. The ranks of a program's own communicator, as MPI_Comm_c2f gives it.
  static Cluster borrow(int communicator);
  Cluster(Cluster&&) noexcept;
  ~Cluster();

  // Once all ranks are here, ends MPI, unless it is borrowed. Not to be called after a failure.
  void leave();
  // Collective. The ranks that give the same `colour`, in their order. They share this cluster's
  // deadline, and no failure. Each calls `dissolve` when they are done with each other.
  Cluster split(int colour);
  void dissolve();
  // Ends the job on all ranks. Of those that failed, one calls `tell`; returns that one's status.
  Status fail(Status status, const std::function<void()>& tell);
  // The same for a program that goes on: returns the error that all ranks are to raise.
  Error share_failure(const Error& error);

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] bool is_root() const { return rank() == 0; }
  // The ranks on this rank's node, in order. They have its host name and its running kernel.
  [[nodiscard]] const std::vector<int>& neighbours() const { return neighbours_; }
  // Each rank's node. They are numbered from 0, in the order of their first ranks.
  [[nodiscard]] const std::vector<int>& hosts() const { return hosts_; }
  // The MPI in use. Without one, this names the kinds that the build can load.
  [[nodiscard]] std::string library_version() const;

  // Long work outside a job's loop calls `poll_for_stop` now and then, and so `check`, which may
  // throw.
  void on_poll(std::function<void()> check) { poll_for_stop_ = std::move(check); }
  void poll_for_stop() const {
    if (poll_for_stop_) poll_for_stop_();
  }

  void set_deadline(double seconds) { deadline_ = seconds; }
  // `tell` gives the message of a wait past the deadline, as in `fail`. All ranks then throw
  // PeerFailed.
  void on_timeout(std::function<void(const std::string&)> tell) { tell_timeout_ = std::move(tell); }
  // Throws if another rank has failed, or if a wait of this length is past the deadline.
  void check_wait(double waited);
  // Polls `ready` until it holds. MPI moves data only while it is polled, so the pauses begin later
  // the more `bytes` are on their way.
  void wait_until(const std::function<bool()>& ready, std::size_t bytes = 0);

  void barrier();
  void all_reduce(Array values, Reduction reduction);
  // Only the root's values are defined afterwards.
  void reduce(Array values, Reduction reduction, int root = 0);
  // `all` has a block for each rank, and `own` gets the reduction of this rank's.
  void reduce_scatter(Array all, Array own, Reduction reduction);
  // Each rank has a slice of an array: its part of `size()` nearly equal ones.
  [[nodiscard]] std::size_t slice_start(std::size_t length, int of_rank) const {
    return length * of_rank / size();
  }
  // Rank r has `counts[r]` arrays of one `length`. `slices` gets this rank's slice of each of them.
  void scatter_slices(Array arrays, std::size_t length, std::span<const int> counts, Array slices);
  // Gives every rank the others' slices of the array.
  void gather_slices(Array values);
  void broadcast(Array values, int root = 0);
  std::string broadcast(std::string text, int root = 0);
  // MPI counts in an int, so beyond `max_at_once` bytes in all, the ranks take turns.
  std::vector<std::string> all_gather(const std::string& text,
                                      std::int64_t max_at_once = INT32_MAX);
  // `records` has one of a fixed size for each score. Each becomes that of the rank with the
  // highest score, or of the first such rank.
  void keep_best(std::span<const double> scores, std::span<char> records);
  // Between two ranks, which both know the length.
  void send(std::string bytes, int to);
  std::string receive(std::size_t length, int from);
  // Sends each target its bytes, and takes those of each source, whatever their lengths. The ranks
  // must name each other. A rank that names itself has the two strings swapped.
  void exchange(std::span<const int> targets, std::span<std::string> outgoing,
                std::span<const int> sources, std::span<std::string> incoming);
  // The first of the ranks' texts that is not empty.
  std::string first_given(const std::string& text);

  [[nodiscard]] const Traffic& traffic() const { return traffic_; }
  void count_collective(std::size_t bytes_sent);
  void count_message(std::size_t bytes, bool is_steal_attempt = false);

  // For this folder's other classes; null without MPI.
  [[nodiscard]] Link* link() const { return link_.get(); }

 private:
  void find_neighbours();
  void all_reduce_by_slices(Array values, Reduction reduction);

  std::unique_ptr<Link> link_;
  bool is_borrowed_ = false;
  std::function<void()> poll_for_stop_;
  std::function<void(const std::string&)> tell_timeout_;
  std::vector<int> neighbours_{0}, hosts_{0};
  double deadline_ = 600;
  Stopwatch since_check_, since_waking_;
  Traffic traffic_;
};

}  // namespace tessera
