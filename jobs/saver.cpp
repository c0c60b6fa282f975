#include "jobs/saver.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <utility>

#include "core/files.hpp"
#include "core/text.hpp"
#include "jobs/record.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

constexpr off_t max_segment_bytes = off_t{256} << 20;

bool are_on_one_disk(const fs::path& first, const fs::path& second) {
  struct stat one {};
  struct stat other {};
  return stat(first.c_str(), &one) == 0 && stat(second.c_str(), &other) == 0 &&
         one.st_dev == other.st_dev;
}

// Only an attempt shows a quota.
bool has_room_for_a_segment(const fs::path& folder) {
  std::string name = folder / "room-XXXXXX";
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) return false;
  unlink(name.c_str());
  const bool has_room = posix_fallocate(descriptor, 0, max_segment_bytes) == 0;
  close(descriptor);
  return has_room;
}

// Returns why a write failed, or nothing if it did not.
std::string failure_of(const std::function<void()>& write) {
  try {
    write();
    return {};
  } catch (const DiskFull& error) {
    return error.what();
  } catch (const store::WriteFailed& error) {
    return error.what();
  }
}

// Returns the newest whole checkpoint, and throws InputError if it is another job's.
std::optional<Manifest> find_own(Checkpoints& checkpoints, const Options& options,
                                 const std::function<const Json&()>& record) {
  return store::undamaged(checkpoints.folder(), [&] {
    return checkpoints.find([&](const Manifest& manifest) {
      require_same_job(
          record(), comparable_record(manifest.record, manifest.settings.resolved.json(), options),
          options.declared(), checkpoints.folder());
    });
  });
}

}  // namespace

Saver::Saver(Context& context, const Options& options, const CheckpointParameters& runner,
             const Supervision& supervision, Launch launch)
    : context_(context),
      cluster_(context.cluster()),
      options_(options),
      runner_(runner),
      launch_(launch),
      kind_(!options.with_role(Option::Role::trial).empty() ? Kind::temporary
            : !runner.folder.empty()                        ? Kind::named
            : runner.no_autosave                            ? Kind::temporary
            : supervision.autosaves || runner.interval      ? Kind::autosave
                                                            : Kind::temporary),
      autosave_home_(
          supervision.scratch.empty()
              ? fs::path(is_memory_file(options.output()) ? "" : options.output()).parent_path()
              : ""),
      temporary_home_(supervision.scratch.empty() ? autosave_home_ : supervision.scratch),
      checkpoints_(
          std::make_unique<Checkpoints>(context, kind_ == Kind::named ? runner.folder : "")) {
  if (kind_ == Kind::named) lease_named_folder();
}

bool Saver::root_says(const std::function<bool()>& answer) {
  return !cluster_.broadcast(cluster_.is_root() && answer() ? "yes" : "").empty();
}

// `resume` can make do with reading the folder.
void Saver::lease_named_folder() {
  owns_folder_ = launch_ != Launch::so_far && root_says([&] {
                   try {
                     lease_ = std::make_unique<Lease>(folder());
                   } catch (const FolderInUse&) {
                     throw;
                   } catch (const Error&) {
                     if (launch_ == Launch::command) throw;
                     Lease::require_free(folder());
                   }
                   return lease_ != nullptr;
                 });
}

void Saver::inspect(const std::function<const Json&()>& record) {
  if (kind_ == Kind::named) found_ = find_own(*checkpoints_, options_, record);
}

void Saver::look_further(const Json& record) {
  record_ = record;
  if (const std::string name = job_name(record, options_.declared()); !name.empty())
    autosave_folder_ = autosave_home_ / ("tessera-" + name + ".checkpoint");
  if (launch_ == Launch::so_far) return;
  if (kind_ == Kind::named && (!owns_folder_ || root_says([&] {
        return fs::canonical(folder()).filename() == autosave_folder_.filename();
      })))
    kind_ = Kind::autosave;
  if (owns_folder_ ? launch_ == Launch::resume_elsewhere : kind_ == Kind::autosave) find_autosave();
  // A job keeps the readers that it began with.
  if (found_) record_["revision"] = revision_of(found_->record);
}

void Saver::begin_to_read(Job& job) {
  job_ = &job;
  checkpoints_->begin(job, Document(portable_record(record_, options_.declared())), found_, false);
}

void Saver::begin(Job& job, const Json& resolved) {
  job_ = &job;
  resolved_ = resolved;
  if (found_) {
    interval_ = found_->settings.interval;
    context_.notice(
        fmt::format("resuming from checkpoint {} in {}", found_->number, folder().string()));
  }
  interval_ = runner_.interval.value_or(interval_);
  if (lease_) lease_->confirm();
  checkpoints_->begin(job, Document(portable_record(record_, options_.declared())), found_,
                      owns_folder_);
  has_new_goal_ = found_ && has_new_goal(record_, found_->record, options_.declared());
  is_finished_there_ = found_ && found_->finished && !has_new_goal_ && !job.writes_segments();
  if (!job.writes_segments()) return;
  if (owns_folder_ && launch_ == Launch::resume_elsewhere &&
      !root_says([&] { return has_room_for_a_segment(folder()); }))
    move_out();
  own_a_folder();
}

// It takes the place of a named folder only if an earlier run has moved there and come further.
void Saver::find_autosave() {
  const bool is_there = root_says([&] {
    std::error_code absent;
    return !autosave_folder_.empty() &&
           (found_ ? saved_progress(autosave_folder_) > saved_progress(folder())
                   : fs::exists(autosave_folder_, absent));
  });
  if (!is_there) return;
  std::unique_ptr<Lease> lease;
  auto there = std::make_unique<Checkpoints>(context_, autosave_folder_);
  std::string why = lease_autosave_folder(lease);
  try {
    // `resume` may have taken the folder's job on to another goal.
    std::optional<Manifest> found;
    if (why.empty()) found = find_own(*there, options_, [&]() -> const Json& { return record_; });
    if (found && has_new_goal(record_, found->record, options_.declared()))
      why = autosave_folder_.string() + " has gone on to another goal";
    if (why.empty()) found_ = std::move(found);
  } catch (const InputError& error) {
    why = error.what();
  }
  if (why.empty()) {
    checkpoints_ = std::move(there);
    lease_ = std::move(lease);
    kind_ = Kind::autosave;
    owns_folder_ = true;
  } else if (!owns_folder_) {
    go_unsaved(why);
  }
}

std::string Saver::lease_autosave_folder(std::unique_ptr<Lease>& lease) {
  if (autosave_folder_.empty()) return "it reads a pipe";
  std::string why;
  try {
    if (cluster_.is_root()) lease = std::make_unique<Lease>(autosave_folder_);
  } catch (const FolderInUse& error) {
    why = fmt::format("the same job is running ({})", error.holder);
  } catch (const Error&) {
    why = autosave_folder_.string() + " cannot be written";
  }
  return cluster_.broadcast(why);
}

std::string Saver::move_to_autosave() {
  std::unique_ptr<Lease> lease;
  std::string why = lease_autosave_folder(lease);
  if (why.empty()) why = failure_of([&] { checkpoints_->move_to(autosave_folder_); });
  if (!why.empty()) return why;
  if (found_) context_.notice("later checkpoints go to " + autosave_folder_.string());
  lease_ = std::move(lease);
  kind_ = Kind::autosave;
  owns_folder_ = true;
  return {};
}

bool Saver::move_out() {
  return launch_ == Launch::resume_elsewhere &&
         !root_says([&] { return are_on_one_disk(folder(), "." / autosave_home_); }) &&
         move_to_autosave().empty();
}

// Afterwards an autosaving run either has its folder, or has become an unsaved one.
void Saver::prepare_autosave() {
  if (kind_ != Kind::autosave) return;
  if (!owns_folder_) {
    if (const std::string why = move_to_autosave(); !why.empty()) go_unsaved(why);
  } else if (!job_->writes_segments() && !root_says([&] { return lease_->is_mine(); })) {
    lease_.reset();
    owns_folder_ = false;
    go_unsaved(folder().string() + " was deleted, or taken by another run");
  }
}

void Saver::own_a_folder() {
  prepare_autosave();
  if (owns_folder_) return;
  checkpoints_->move_to(
      temporary_home_ /
      cluster_.broadcast(fmt::format("tessera-{}-{}.checkpoint", std::time(nullptr), getpid())));
  owns_folder_ = true;
}

void Saver::go_unsaved(const std::string& why) {
  kind_ = Kind::temporary;
  context_.notice(fmt::format(
      "this run is not saved: {}. To keep it safe from a kill, give --checkpoint DIR", why));
}

bool Saver::is_due() const {
  return kind_ != Kind::temporary && since_save_.seconds() >= interval_;
}

bool Saver::has_nothing_new() const {
  return can_resume() && (is_finished_there_ || job_->stage() == Job::Stage::restoring);
}

void Saver::save_at_start() {
  if (kind_ == Kind::named && (!can_resume() || has_new_goal_)) save();
}

void Saver::save() {
  since_save_.lap();
  if (has_nothing_new()) return;
  prepare_autosave();
  if (!owns_folder_) return;
  job_->seal_segments();
  if (kind_ != Kind::autosave) return commit();
  const std::string why = failure_of([&] { commit(); });
  if (!std::exchange(is_failing_, !why.empty()) && is_failing_)
    context_.notice(fmt::format("this run is not saved for now: {}", why));
  since_save_.lap();
}

void Saver::save_for_stop() {
  if (has_nothing_new()) return;
  own_a_folder();
  job_->seal_segments();
  commit();
}

void Saver::finish() {
  if (kind_ == Kind::named && launch_ == Launch::resume_elsewhere) {
    if (const std::string why = failure_of([&] { write(true); }); !why.empty())
      context_.notice("the result is written, but no checkpoint of it: " + why);
  } else if (kind_ == Kind::named) {
    write(true);
  } else if (owns_folder_ && root_says([&] { return !lease_ || lease_->is_mine(); })) {
    checkpoints_->remove();
    lease_.reset();
    if (cluster_.is_root()) rmdir(folder().c_str());
  }
}

void Saver::discard() const {
  std::error_code ignored;
  if (kind_ == Kind::named || !owns_folder_ || has_checkpoint(folder())) return;
  fs::remove_all(kind_ == Kind::temporary ? folder() : folder() / "segments", ignored);
}

void Saver::commit() {
  try {
    write(false);
  } catch (const DiskFull&) {
    if (!move_out()) throw;
    write(false);
  }
}

void Saver::write(bool finished) {
  if (lease_) lease_->confirm();
  // A path need not be UTF-8, which JSON must be.
  const Document place = Document::of(fs::absolute(folder()).lexically_normal().string());
  Manifest manifest{};
  manifest.record = record_;
  manifest.settings = {interval_, Document(resolved_),
                       Document::parse(place.dump()).as<std::string>()};
  manifest.finished = finished;
  checkpoints_->commit(*job_, std::move(manifest));
  since_save_.lap();
}

bool Saver::takes_news() const {
  if (!lease_) return false;
  if (kind_ == Kind::named || job_->writes_segments()) lease_->confirm();
  return lease_->is_mine();
}

std::string Saver::resume_command() const {
  const std::string command = "tessera resume " + shell_word(folder().string());
  return launch_ == Launch::resume_elsewhere ? command + " -o " + shell_word(options_.output())
                                             : command;
}

}  // namespace tessera
