// What an engine gives the runner. The runner owns the loop:
//
//     start, then repeat {
//       begin a non-blocking allreduce of `contribution`; `step` until it ends; `on_reduced`;
//       perhaps `save`
//     }
//
// Ranks may take different numbers of steps, but all see the same sums in the same order, so
// `on_reduced` and `save` are collective and may block.
#pragma once

#include <filesystem>
#include <span>

#include "core/progress.hpp"
#include "core/report.hpp"
#include "jobs/segments.hpp"
#include "store/file.hpp"

namespace tessera {

// A checkpoint as a job gets it back. It may have been saved by any number of ranks.
struct Saved {
  Document state;
  std::vector<store::Location>
      shards;            // by rank, without the empty ones of other ranks than the root
  Document result = {};  // The best result at that time.
  int revision = 0;      // The revision of the readers that its job had.
};

// Time by phase.
using Seconds = std::map<std::string, double>;

inline constexpr store::Format shard_format{"shard", 2};

// For a job that resumes, and finds other rows in files that seemed the same.
inline InputError rows_changed() {
  return InputError(
      "the rows or their labels have changed since the checkpoint; restore them, or start in "
      "another folder");
}

inline InputError no_model_yet() {
  return InputError(
      "--so-far: this checkpoint holds no model yet, or its job makes none before its end");
}

class Job {
 public:
  enum class Next : std::uint8_t { go_on, checkpoint, finish };
  enum class Stage : std::uint8_t {
    working,
    restoring,  // It has not yet taken up all of its checkpoint, so there is nothing to save.
  };

  virtual ~Job() = default;

  // `record` is the job's command, options and input digests, for its output to carry.
  // `saved` is null for a fresh start.
  virtual void start(const Document& record, Segments& segments, const Saved* saved) = 0;
  // After `start`, tells the job to learn no more and to end with the model that it has. Throws
  // InputError if it has none.
  virtual void end_early() { throw no_model_yet(); }

  // Works for well under a second. Only a job in lockstep, whose ranks all take one step for each
  // allreduce, may use collectives here.
  virtual void step() = 0;
  // It is asked after each step. A rank that has nothing to do until the allreduce ends says yes.
  [[nodiscard]] virtual bool in_lockstep() const { return true; }
  // Whether a step may take longer, and then lets a stop cut it short (core/interrupt.hpp).
  [[nodiscard]] virtual bool is_interruptible() const { return false; }

  // Returns numbers to be summed over the ranks, equally many on each.
  virtual std::vector<std::uint64_t> contribution() { return {}; }
  // Decides, from those sums alone, how to go on.
  virtual Next on_reduced(std::span<const std::uint64_t> sums) = 0;

  // Collective. It comes first whenever the runner leaves its loop, to save, to stop or to finish.
  virtual void land() {}

  // It must be the same on all ranks.
  [[nodiscard]] virtual Stage stage() const { return Stage::working; }

  // Whether it may still write segments between checkpoints, and so needs a folder from the start.
  [[nodiscard]] virtual bool writes_segments() const { return false; }
  // Appends what it still holds for them, before a `save`. A failure here ends the job.
  virtual void seal_segments() {}
  // Lands all messages, writes this rank's part to `shard`, and returns the state common to all.
  // The job may go on after a write has failed, so all collectives must come before the first.
  virtual Document save(store::Writer& shard) = 0;

  // The phase that the next step's time is charged to.
  [[nodiscard]] virtual std::string phase() const = 0;
  // The times of finer parts of those phases.
  [[nodiscard]] virtual Seconds timings() const { return {}; }
  [[nodiscard]] virtual Progress progress() const = 0;
  // The result, or the best so far.
  [[nodiscard]] virtual Report report() const = 0;
};

// What the runner adds to every job's result.
struct RunSummary {
  // Each is the most that any one rank has made.
  struct Counts {
    void fields(Archive& a) {
      a("messages", messages)("collectives", collectives)("steal_attempts", steal_attempts)("waits",
                                                                                            waits);
    }
    std::uint64_t messages = 0, collectives = 0, steal_attempts = 0, waits = 0;
  };

  void fields(Archive& a) {
    a("finished", finished)("device", device)("ranks", ranks)("seconds", seconds);
    a.at("bytes_sent")("total", bytes_sent)("most", max_bytes_sent);
    a.optional("traffic", traffic).optional("hosts", hosts);
    a.optional("checkpoint", checkpoint);
  }

  bool finished = false;
  std::string device;
  int ranks = 1;
  Seconds seconds;
  std::uint64_t bytes_sent = 0, max_bytes_sent = 0;  // By all ranks, and by the busiest.
  std::optional<Counts> traffic = {};                // A single rank has none.
  int hosts = 0;                                     // It is given only for several ranks.
  std::string checkpoint = {};                       // The folder of a job that was stopped.
};

}  // namespace tessera
