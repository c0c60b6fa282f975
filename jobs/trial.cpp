#include "jobs/trial.hpp"

#include <fmt/core.h>

#include <cstring>

#include "core/interrupt.hpp"
#include "jobs/shards.hpp"
#include "store/damage.hpp"
#include "store/raw.hpp"

namespace tessera {
namespace {

// What a shard says of a trial. Its shards and logs lie one after another in a table of words.
struct TrialEntry {
  void fields(Archive& a) {
    trial.fields(a);
    a("shard_bytes", shard_bytes);
  }

  SuspendedTrial trial;
  std::vector<std::uint64_t> shard_bytes;
};

std::string table_of_trial(std::size_t number) { return fmt::format("trial-{}", number); }
std::uint64_t words_for(std::uint64_t bytes) { return bytes / 8 + 1; }

std::vector<TrialEntry> entries_in(const store::Reader& shard) {
  return shard.record<std::vector<TrialEntry>>("trials");
}

std::filesystem::path folder_of_trial(const std::filesystem::path& scratch, std::size_t number) {
  return scratch.empty() ? scratch : scratch / std::to_string(number);
}

}  // namespace

void SuspendedTrial::fields(Archive& a) {
  a("number", number)("state", state)("result", result)("resolved", resolved);
  a("progress", progress)("seconds", seconds)("run", run)("segments", segments);
}

void SuspendedTrial::write_all(store::Writer& shard,
                               const std::vector<const SuspendedTrial*>& trials) {
  std::vector<TrialEntry> entries;
  for (const SuspendedTrial* trial : trials) {
    TrialEntry& entry = entries.emplace_back(Document::of(*trial).as<SuspendedTrial>());
    const std::string table = table_of_trial(trial->number);
    shard.add_table(table, 1, store::Element::uint64);
    shard.keep_uncompressed(table);
    for (const std::string& bytes : trial->shards) entry.shard_bytes.push_back(bytes.size());
    for (const auto* files : {&trial->shards, &trial->logs}) {
      for (const std::string& bytes : *files) {
        std::vector<std::uint64_t> words(words_for(bytes.size()));
        std::memcpy(words.data(), bytes.data(), bytes.size());
        shard.append(table, words);
      }
    }
  }
  shard.record("trials", entries);
}

std::vector<std::size_t> SuspendedTrial::numbers_in(const store::Reader& shard) {
  std::vector<std::size_t> numbers;
  for (const TrialEntry& entry : entries_in(shard)) numbers.push_back(entry.trial.number);
  return numbers;
}

SuspendedTrial SuspendedTrial::read(const store::Reader& shard, std::size_t number) {
  const std::vector<TrialEntry> entries = entries_in(shard);
  const TrialEntry& entry =
      *std::ranges::find(entries, number, [](const TrialEntry& one) { return one.trial.number; });
  const std::string table = table_of_trial(number);
  std::uint64_t first = 0;
  const auto take = [&](std::uint64_t bytes) {
    store::expect(words_for(bytes) <= shard.shape(table).rows - first);
    const std::vector<std::uint64_t> words = shard.rows(table, first, words_for(bytes));
    first += words.size();
    return std::string(store::bytes_of(std::span(words)).substr(0, bytes));
  };
  SuspendedTrial trial = entry.trial;
  for (const std::uint64_t bytes : entry.shard_bytes) trial.shards.push_back(take(bytes));
  for (const SealedFile& log : trial.segments) {
    store::expect(std::filesystem::path(log.name).parent_path() == "segments");
    trial.logs.push_back(take(log.bytes));
  }
  store::expect(!trial.shards.empty());
  return trial;
}

std::string SuspendedTrial::shard_of(const std::function<void(store::Writer&)>& fill,
                                     bool is_root) {
  const MemoryFile file("a trial's shard");
  store::Writer shard(file.path(), shard_format);
  fill(shard);
  if (shard.is_empty() && !is_root) return {};
  shard.commit();
  return read_file(file.path());
}

Trial::Trial(std::unique_ptr<Context> context, SuspendedTrial origin, const Make& make,
             const Document& record, int revision, const std::filesystem::path& scratch)
    : context_(std::move(context)),
      team_(context_->cluster()),
      origin_(std::move(origin)),
      segments_(team_, folder_of_trial(scratch, origin_.number)),
      allreduce_(team_) {
  const Timed timed(origin_.seconds);
  job_ = make(*context_, origin_.resolved);
  segments_.restart(origin_.segments, ++origin_.run);
  if (origin_.state.is_null()) {
    job_->start(record, segments_, nullptr);
    return;
  }
  for (std::size_t i = 0; team_.is_root() && i < origin_.logs.size(); ++i) {
    store::make_folder(segments_.folder() / "segments");
    store::write_file(segments_.folder() / origin_.segments[i].name, origin_.logs[i]);
  }
  team_.barrier();
  Saved saved{origin_.state, {}, origin_.result, revision};
  for (const std::string& bytes : origin_.shards)
    saved.shards.push_back({shards_.emplace_back("a trial's shard", bytes).path()});
  store::check_intact("the checkpoint", [&] { job_->start(record, segments_, &saved); });
}

Trial::~Trial() {
  std::error_code ignored;
  if (team_.is_root() && !segments_.folder().empty())
    std::filesystem::remove_all(segments_.folder(), ignored);
}

// This is the runner's loop. The team also sums a vote on whether the time is up.
bool Trial::work(double seconds, Seconds& phases) {
  const Timed timed(origin_.seconds);
  for (const Stopwatch taken;;) {
    const Timed in_phase(phases[job_->phase()]);
    AsyncAllreduce::Sums own = job_->contribution();
    own.push_back(taken.seconds() >= seconds ? 1 : 0);
    allreduce_.start(std::move(own));
    std::optional<AsyncAllreduce::Sums> sums;
    while (!sums) {
      try {
        std::optional<InterruptScope> shield;
        if (!job_->is_interruptible()) shield.emplace(nullptr);
        job_->step();
      } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): The whole job is stopping.
      }
      sums = allreduce_.result(job_->in_lockstep());
    }
    const InterruptScope shield(nullptr);
    if (job_->on_reduced(std::span(*sums).first(sums->size() - 1)) == Job::Next::finish)
      return true;
    if (job_->stage() == Job::Stage::working) origin_.shards = origin_.logs = {};
    if (sums->back() > 0 || (team_.size() == 1 && taken.seconds() >= seconds)) return false;
  }
}

void Trial::move_segments(const std::filesystem::path& scratch) {
  const std::filesystem::path before = segments_.folder(),
                              folder = folder_of_trial(scratch, number());
  if (folder == before) return;
  segments_.gather();
  write_together(team_, [&] { segments_.copy_to(folder); });
  segments_.move_to(folder, origin_.run);
  std::error_code ignored;
  if (team_.is_root() && !before.empty()) std::filesystem::remove_all(before, ignored);
}

SuspendedTrial Trial::suspend(const std::filesystem::path& scratch) {
  if (job_->stage() == Job::Stage::restoring) return origin_;
  move_segments(scratch);
  auto saved = Document::of(origin_).as<SuspendedTrial>();
  std::string own;
  write_together(team_, [&] { job_->seal_segments(); });
  write_together(team_, [&] {
    own = SuspendedTrial::shard_of([&](store::Writer& shard) { saved.state = job_->save(shard); },
                                   team_.is_root());
  });
  saved.shards = team_.all_gather(own);
  std::erase(saved.shards, "");
  saved.segments = segments_.gather();
  if (!team_.is_root()) return saved;
  for (const SealedFile& log : saved.segments)
    saved.logs.push_back(store::RawFile(segments_.folder() / log.name, store::RawFile::Mode::read)
                             .read(0, log.bytes));
  saved.result = job_->report().values;
  const Progress progress = job_->progress();
  saved.progress = progress.kept.value_or(progress.done);
  return saved;
}

}  // namespace tessera
