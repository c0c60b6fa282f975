// Work stealing with non-blocking messages. A rank that runs short asks another at random, on its
// own host first, and goes on asking ever more slowly until one gives. All ranks are alike, and
// none waits for another.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <random>
#include <vector>

#include "mpi/cluster.hpp"

namespace tessera {

struct Transfer;

class WorkStealing {
 public:
  using Work = std::vector<std::uint64_t>;

  explicit WorkStealing(Cluster& cluster);
  ~WorkStealing();

  // Answers each waiting thief with `give()`, which may be empty, and asks for work if
  // `wants_work`. Returns the work that has arrived, if any. Call it between steps.
  Work exchange(bool wants_work, const std::function<Work()>& give);

  // Whether some rank has lately been short of work, so that more thieves are likely to come.
  [[nodiscard]] bool is_in_demand() const;

  // Collective. Returns any work that was on its way here; no message is then in flight anywhere.
  Work land();

  // All ranks must call this together, when none has work. Requests that are still on their way
  // will be refused, as their senders may have work of their own by then.
  void end_round() { ++round_; }

 private:
  [[nodiscard]] bool is_time_to_ask() const;
  int choose_victim();
  void send(int to, int tag, Work work);
  void answer(const std::function<Work()>& give);
  Work receive();

  Cluster& cluster_;
  std::uint64_t round_ = 0;
  std::minstd_rand victims_;  // who holds a box never affects a result
  bool asking_ = false;
  std::uint64_t attempts_ = 0;  // since it last had work
  Stopwatch since_first_attempt_, since_attempt_, since_request_;
  std::list<Transfer> sending_, receiving_;
};

}  // namespace tessera
