// One job among many, which a team of ranks runs a moment at a time within another job.
#pragma once

#include <list>

#include "core/files.hpp"
#include "jobs/job.hpp"
#include "mpi/async_allreduce.hpp"
#include "mpi/context.hpp"

namespace tessera {

// All that a checkpoint of the trial's own would hold.
struct SuspendedTrial {
  // Lists all but the bytes.
  void fields(Archive& a);
  static void write_all(store::Writer& shard, const std::vector<const SuspendedTrial*>& trials);
  // The numbers of the trials that a shard holds.
  static std::vector<std::size_t> numbers_in(const store::Reader& shard);
  static SuspendedTrial read(const store::Reader& shard, std::size_t number);
  // Returns the bytes of a shard that `fill` writes, or nothing if it writes nothing.
  static std::string shard_of(const std::function<void(store::Writer&)>& fill, bool is_root = true);

  std::size_t number = 0;
  Document state = {}, result = {};
  Document resolved = {};            // See `resolved_options`.
  double progress = 0, seconds = 0;  // The first is in its job's own unit.
  int run = 0;                       // It counts the times that the trial was begun.
  std::vector<SealedFile> segments = {};
  std::vector<std::string> shards = {}, logs = {};  // The latter hold the segments.
};

// All members that are not const are collective on the team.
class Trial {
 public:
  using Make = std::function<std::unique_ptr<Job>(Context&, Document& resolved)>;

  // `origin` has no state if the trial is new. `scratch` is a folder for its segments, which may be
  // empty until the first `suspend` if its job writes none before.
  Trial(std::unique_ptr<Context> context, SuspendedTrial origin, const Make& make,
        const Document& record, int revision, const std::filesystem::path& scratch);
  ~Trial();

  // Works for about so long, and returns whether the job has finished. It adds to the phases'
  // times.
  bool work(double seconds, Seconds& phases);
  SuspendedTrial suspend(const std::filesystem::path& scratch);

  [[nodiscard]] Job& job() const { return *job_; }
  [[nodiscard]] std::size_t number() const { return origin_.number; }
  [[nodiscard]] double seconds() const { return origin_.seconds; }

 private:
  void move_segments(const std::filesystem::path& scratch);

  std::unique_ptr<Context> context_;
  Cluster& team_;
  SuspendedTrial origin_;  // Its bytes are kept until the job has taken them up.
  std::list<MemoryFile> shards_;
  Segments segments_;
  std::unique_ptr<Job> job_;
  AsyncAllreduce allreduce_;
};

}  // namespace tessera
