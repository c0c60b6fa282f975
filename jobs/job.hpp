// What an engine gives the runner. The runner owns the loop:
//
//     start, then repeat { cast a ballot; step until it is counted; agree; perhaps save }
//
// Ranks may take different numbers of steps, but all see the same ballots in the same order, so
// `agree` and `save` are collective and may block.
#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/json.hpp"
#include "core/progress.hpp"
#include "core/report.hpp"
#include "jobs/segments.hpp"
#include "store/file.hpp"

namespace tessera {

// A checkpoint as a job gets it back. It may have been saved by any number of ranks.
struct Saved {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
  Json state;
  std::vector<std::filesystem::path> shards;
  Json result = {};  // the best at that time
  int revision = 0;  // of the readers that its job had, as in its record
};

inline constexpr store::Format shard_format{"shard", 1};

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
    restoring,   // it has not yet taken up all of its checkpoint, so there is nothing to save
    publishing,  // it is writing its output, which a stop would undo, so a stop waits for that
  };

  virtual ~Job() = default;

  // `record` is the job's command, options and input digests, for its output to carry.
  // `saved` is null for a fresh start.
  virtual void start(const Json& record, Segments& segments, const Saved* saved) = 0;

  // The values that it chose for options that were not given. A checkpoint keeps them, so that a
  // later release's defaults cannot change the job.
  [[nodiscard]] virtual Json resolved() const { return Json::object(); }
  // After `start`: it is to learn no more, and to end with the model that it has. Throws InputError
  // if it has none.
  virtual void end_early() { throw no_model_yet(); }

  // Works for well under a second. Only a job in lockstep, whose ranks all take one step for each
  // ballot, may use collectives here.
  virtual void step() = 0;
  [[nodiscard]] virtual bool in_lockstep() const { return true; }

  // Numbers to be summed over the ranks, equally many on each.
  virtual std::vector<std::uint64_t> ballot() { return {}; }
  // Decides, from those sums alone, how to go on.
  virtual Next agree(std::span<const std::uint64_t> sums) = 0;

  // The same on all ranks.
  [[nodiscard]] virtual Stage stage() const { return Stage::working; }

  // Whether it may still write segments between checkpoints, and so needs a folder from the start.
  [[nodiscard]] virtual bool writes_segments() const { return false; }
  // Commits those, before a `save`. A failure here ends the job.
  virtual void seal_segments() {}
  // Lands all messages, writes this rank's part to `shard`, and returns the state common to all.
  // The job may go on after a write has failed, so all collectives must come before the first.
  virtual Json save(store::Writer& shard) = 0;

  // The key in `seconds` that the next step's time goes to.
  [[nodiscard]] virtual std::string phase() const = 0;
  // Finer parts of those phases, for `seconds` too.
  [[nodiscard]] virtual Json timings() const { return Json::object(); }
  [[nodiscard]] virtual Progress progress() const = 0;
  // The result, or the best so far.
  [[nodiscard]] virtual Report report() const = 0;
};

}  // namespace tessera
