// The part of MPI that Tessera uses. MPI libraries differ in their binary interfaces, so
// binding.cpp is compiled once for each mpi.h, and is the only code that includes one.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mpi/array.hpp"

namespace tessera {

// A call that fails throws Error. One that returns a Request does not block, and its arrays must
// live until the request completes. Collectives work in place, on fewer than 2^31 elements.
class Mpi {
 public:
  enum class Comm : std::uintptr_t {};
  struct Request {
    std::optional<std::uintptr_t> handle;  // none, once it has completed
  };
  // A message that is waiting to be received.
  struct Envelope {
    int source;
    std::size_t bytes;
  };
  // It stands first in each record of `keep_highest_bids`.
  struct Bid {
    double score;
    std::int64_t rank;
  };
  // What tells the libraries of this binary interface from the others.
  struct Family {
    const char* name;
    const char* symbol;  // that only they define
    std::vector<const char*> files;
    const char* built_with;  // a path, or empty
    bool prefers_pmix;       // to the older PMI, as its way to reach a launcher
  };
  static constexpr int any_source = -1;

  virtual ~Mpi() = default;

  // This alone works before the library is loaded.
  [[nodiscard]] virtual Family family() const = 0;
  [[nodiscard]] virtual std::string version() const = 0;
  // Whether it has no client for any other interface to a launcher.
  [[nodiscard]] virtual bool needs_pmix() const = 0;
  [[nodiscard]] virtual bool is_running() const = 0;
  // Returns MPI_COMM_WORLD.
  [[nodiscard]] virtual Comm initialize() const = 0;
  virtual void finalize() const = 0;
  virtual void abort(Comm ranks, int status) const = 0;

  // Returns nothing unless the handle is of an intracommunicator.
  [[nodiscard]] virtual std::optional<Comm> from_fortran(int handle) const = 0;
  // The copy returns its errors, where MPI would abort.
  [[nodiscard]] virtual Comm duplicate(Comm ranks) const = 0;
  [[nodiscard]] virtual Comm split(Comm ranks, int colour) const = 0;
  virtual void free(Comm ranks) const = 0;
  [[nodiscard]] virtual int rank(Comm ranks) const = 0;
  [[nodiscard]] virtual int size(Comm ranks) const = 0;

  [[nodiscard]] virtual bool test(Request& request) const = 0;
  virtual void wait(Request request) const = 0;
  virtual void cancel(Request request) const = 0;

  [[nodiscard]] virtual Request send(Array values, int to, int tag, Comm ranks) const = 0;
  [[nodiscard]] virtual Request receive(Array values, int from, int tag, Comm ranks) const = 0;
  [[nodiscard]] virtual std::optional<Envelope> probe(int from, int tag, Comm ranks) const = 0;

  [[nodiscard]] virtual Request barrier(Comm ranks) const = 0;
  [[nodiscard]] virtual Request broadcast(Array values, int root, Comm ranks) const = 0;
  [[nodiscard]] virtual Request all_reduce(Array values, Reduction how, Comm ranks) const = 0;
  [[nodiscard]] virtual Request reduce(Array values, Reduction how, int root, Comm ranks) const = 0;
  virtual void reduce_local(const void* others, Array values, Reduction how) const = 0;
  // Rank r has the `counts[r]` elements from `starts[r]` on.
  [[nodiscard]] virtual Request all_gather(Array values, std::span<const int> counts,
                                           std::span<const int> starts, Comm ranks) const = 0;
  // `blocks` has one for each rank, and `arrivals` gets one from each.
  [[nodiscard]] virtual Request all_to_all(Array blocks, void* arrivals, Comm ranks) const = 0;
  // Each record of `width` bytes becomes that of the highest score, and then of the lowest rank.
  virtual void keep_highest_bids(std::span<char> records, std::size_t width, Comm ranks,
                                 const std::function<void(Request)>& wait_for) const = 0;
};

}  // namespace tessera
