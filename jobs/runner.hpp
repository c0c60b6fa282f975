// The one loop that runs any job: progress, stops, checkpoints and resuming.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "core/stopwatch.hpp"
#include "jobs/kind.hpp"

namespace tessera {

// How a front end watches and stops a run.
struct Supervision {
  // Set on any rank, from anywhere, to stop all ranks with a checkpoint.
  const std::atomic<bool>* stop = nullptr;
  // Called often, on the root.
  std::function<void(const Progress&, std::optional<double> seconds_left)> show = nullptr;
  // --max-time and the total count from here.
  Stopwatch since_launch = {};
  // Called on each rank before it looks at `stop`.
  std::function<void()> poll = nullptr;
  // For the checkpoints of a job that is given no folder, if not beside its output.
  std::filesystem::path scratch = {};
  // Whether a job that is given no folder and no interval saves itself all the same.
  bool autosaves = false;
  // If this is set, a stopped job is its caller's to resume: the report gives no command for that.
  // A checkpoint that no option asked for is then deleted.
  bool is_called = false;
};

// A job is started by its own command, by `resume`, by `resume` with another output, or by
// `resume --so-far`, which only reads the checkpoint.
enum class Launch : std::uint8_t { command, resume, resume_elsewhere, so_far };

inline constexpr double default_checkpoint_interval = 60;

struct CheckpointParameters {
  void declare(Declarer& d);
  // The part of them that `resume` takes too.
  void declare_limits(Declarer& d);
  [[nodiscard]] bool asks_to_save() const { return !folder.empty() || (interval && !no_autosave); }

  std::string folder = {};
  std::optional<double> interval = {}, max_time = {};
  bool no_autosave = false;
};

// What a running job leaves in its checkpoint folder for `tessera info`.
struct News {
  void fields(Archive& a) {
    a("job", job)("result", result)("ranks", ranks);
    a.at("progress")("share", share)("seconds_left", seconds_left)("text", text);
  }

  Document job, result;
  int ranks = 1;
  std::optional<double> share, seconds_left;
  std::string text;
};

// Collective. Resumes the job if its checkpoint folder holds it. The report's status is `stopped`
// if the job is not finished.
Report run_job(Context& context, const JobKind& kind, const Options& options,
               const CheckpointParameters& runner, const Supervision& supervision = {},
               Launch launch = Launch::command);

}  // namespace tessera
