// Where and when a run saves its checkpoints. There are three kinds of folder:
//
// - A named one, from --checkpoint, is saved to at intervals and kept. A failure ends the job.
// - An autosave folder is named after the job, saved to at intervals, and removed on success. If it
//   cannot be had or written, the job goes on with a notice.
// - A temporary one stands in where there is neither, and takes only what cannot be done without:
//   segments, and the checkpoint of a stop.
#pragma once

#include "core/json.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/lease.hpp"
#include "jobs/runner.hpp"

namespace tessera {

// All members that are not const are collective.
class Saver {
 public:
  // Takes the lease of a named folder.
  Saver(Context& context, const Options& options, const CheckpointParameters& runner,
        const Supervision& supervision, Launch launch);

  // Before the job is made: finds the named folder's checkpoint, and refuses another job's.
  void inspect(const std::function<const Json&()>& record);
  // Once the inputs are digested: finds the checkpoint that the job has saved by itself, if any.
  void look_further(const Json& record);
  [[nodiscard]] const std::optional<Manifest>& found() const { return found_; }
  // Starts the job, from a checkpoint if there is one. See `resolved_options` for `resolved`.
  void begin(Job& job, const Json& resolved);
  // Starts it from the checkpoint, and leaves the folder as it is.
  void begin_to_read(Job& job);

  [[nodiscard]] bool is_due() const;
  void save_at_start();
  // It is called at an interval, or when the job asks for it.
  void save();
  void save_for_stop();
  void finish();
  // After a failure that leaves nothing to resume. It is not collective.
  void discard() const;

  // Whether this rank has a folder to leave news in. Throws InputError if a folder that the job
  // needs has been taken from it.
  [[nodiscard]] bool takes_news() const;
  void publish(const Json& news) const { lease_->publish(news); }

  [[nodiscard]] bool can_resume() const { return checkpoints_->can_resume(); }
  [[nodiscard]] const std::filesystem::path& folder() const { return checkpoints_->folder(); }
  [[nodiscard]] std::string resume_command() const;

 private:
  enum class Kind : std::uint8_t { named, autosave, temporary };

  void lease_named_folder();
  void find_autosave();
  // These two return why they could not, or nothing.
  std::string lease_autosave_folder(std::unique_ptr<Lease>& lease);
  std::string move_to_autosave();
  // Returns whether it has left a named folder's disk for that of the output.
  bool move_out();
  void prepare_autosave();
  void own_a_folder();
  void go_unsaved(const std::string& why);
  [[nodiscard]] bool has_nothing_new() const;
  void commit();
  void write(bool finished);
  // The root's answer, on all ranks.
  bool root_says(const std::function<bool()>& answer);

  Context& context_;
  Cluster& cluster_;
  const Options& options_;
  const CheckpointParameters& runner_;
  Launch launch_;
  Kind kind_;
  std::filesystem::path autosave_home_, temporary_home_;
  std::filesystem::path autosave_folder_;  // It is empty for a job that reads a pipe.
  std::unique_ptr<Checkpoints> checkpoints_;
  std::unique_ptr<Lease> lease_;  // Only the root holds it.
  bool owns_folder_ = false;      // Whether it may write to `folder()`.
  bool is_finished_there_ = false, has_new_goal_ = false;
  bool is_failing_ = false;  // The last autosave failed, and the user has been told.

  Job* job_ = nullptr;
  Json record_, resolved_;
  std::optional<Manifest> found_;
  double interval_ = default_checkpoint_interval;
  Stopwatch since_save_;
};

}  // namespace tessera
