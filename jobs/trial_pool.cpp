#include "jobs/trial_pool.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <ctime>
#include <thread>

#include "core/interrupt.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "jobs/record.hpp"
#include "jobs/shards.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

// A team works this long between looks at its messages.
constexpr double turn_seconds = 0.005;
constexpr double units_per_trial = 1000;
constexpr std::string_view scratch_prefix = "tessera-trials-";

struct PoolState {
  void fields(Archive& a) { a("outcomes", outcomes); }
  std::vector<TrialOutcome> outcomes;
};

void idle() { std::this_thread::sleep_for(std::chrono::microseconds(200)); }

}  // namespace

SeedRange SeedRange::parse(const std::string& text) {
  const std::vector<std::string> ends = split(text, ':');
  const std::int64_t first = parse_integer(ends.front()).value_or(-1),
                     last = parse_integer(ends.back()).value_or(-1);
  require(
      ends.size() == 2 && first >= 0 && last >= first && std::cmp_less(last - first, max_trials),
      fmt::format("--seeds must be FIRST:LAST, such as 1:20, for at most {} seeds, not '{}'",
                  format_count(max_trials), text));
  return {static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(last - first + 1)};
}

void TrialOutcome::fields(Archive& a) {
  a("number", number).optional("result", result).optional("error", error);
  a.optional("bad_input", is_bad_input)("seconds", seconds).optional("memory", memory);
}

void require_no_failure(const TrialOutcomes& outcomes) {
  for (const auto& [number, outcome] : outcomes) {
    if (outcome.is_bad_input) throw InputError(outcome.error);
    if (outcome.result.is_null()) throw Error(outcome.error);
  }
}

SavedTrials TrialSource::migrate(const Saved& /*saved*/) const {
  store::expect(false, "it lists no trials");
  return {};
}

TrialPool::TrialPool(Context& context, std::shared_ptr<TrialSource> source)
    : context_(context),
      teams_(context.cluster(), source->plan().team_size),
      source_(std::move(source)),
      plan_(source_->plan()),
      stealing_(teams_.leaders()),
      scratch_name_(context.cluster().broadcast(
          fmt::format("{}{}-{}", scratch_prefix, std::time(nullptr), getpid()))) {}

TrialPool::~TrialPool() {
  trial_.reset();
  source_->forget_team();
  if (std::error_code ignored; context_.cluster().is_root() && !scratch().empty())
    std::filesystem::remove_all(scratch(), ignored);
}

std::filesystem::path TrialPool::scratch() const {
  return segments_ == nullptr || segments_->folder().empty() ? std::filesystem::path()
                                                             : segments_->folder() / scratch_name_;
}

// A run that was killed has left its own.
void TrialPool::remove_scratch(bool also_own) const {
  if (!context_.cluster().is_root() || scratch().empty() || ends_early_) return;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(segments_->folder(), ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(scratch_prefix) && (also_own || name != scratch_name_))
      std::filesystem::remove_all(entry.path(), ignored);
  }
}

// Trials that were under way are dealt first, so that few of them have to wait.
void TrialPool::start(const Document& record, Segments& segments, const Saved* saved) {
  record_ = record;
  segments_ = &segments;
  revision_ = saved != nullptr ? saved->revision : reader_revision;
  int dealt = 0;
  const auto is_own = [&] { return dealt++ % teams_.count() == teams_.number(); };
  std::set<std::size_t> begun;
  if (saved != nullptr) restore(*saved, is_own, begun);
  for (std::size_t i = 0; i < plan_.count; ++i) {
    const std::size_t number = plan_.starts_from_last ? plan_.count - 1 - i : i;
    if (!outcomes_.contains(number) && !begun.contains(number) && is_own() &&
        teams_.own().is_root())
      queue_.push_back(number);
  }
  ended_before_ = outcomes_.size();
  kept_ = done_ = static_cast<double>(ended_before_);
}

void TrialPool::restore(const Saved& saved, const std::function<bool()>& is_own,
                        std::set<std::size_t>& begun) {
  const bool is_migrated = !saved.state.json().contains("outcomes");
  SavedTrials found =
      is_migrated ? source_->migrate(saved) : SavedTrials{saved.state.as<PoolState>().outcomes};
  std::vector<int> holds(found.outcomes.size());
  for (std::size_t i = 0; context_.cluster().is_root() && i < holds.size(); ++i)
    holds[i] = source_->keeps(found.outcomes[i]) ? 1 : 0;
  context_.cluster().broadcast(host_view(holds));
  for (std::size_t i = 0; i < holds.size(); ++i) {
    const std::size_t number = found.outcomes[i].number;
    store::expect(number < plan_.count);
    if (holds[i] == 1) {
      outcomes_[number] = found.outcomes[i];
    } else {
      repeated_.insert(number);
    }
  }
  const auto deal = [&](std::size_t number) {
    store::expect(number < plan_.count && !outcomes_.contains(number) &&
                  begun.insert(number).second);
    return is_own();
  };
  for (SuspendedTrial& trial : found.suspended) {
    if (const std::size_t number = trial.number; deal(number))
      suspended_[number] = std::move(trial);
  }
  for (std::size_t i = 0; !is_migrated && i < saved.shards.size(); ++i) {
    const store::Reader shard(saved.shards[i], shard_format);
    for (const std::size_t number : SuspendedTrial::numbers_in(shard)) {
      if (deal(number)) suspended_[number] = SuspendedTrial::read(shard, number);
    }
  }
}

void TrialPool::end_early() {
  if (!plan_.may_end_early) throw no_model_yet();
  ends_early_ = true;
}

bool TrialPool::attempt(const std::function<void()>& work) {
  const auto fail = [&](const Error& own) {
    const double seconds = trial_ ? trial_->seconds() : 0;
    trial_.reset();
    if (teams_.own().size() > 1) source_->forget_team();
    const Error error = teams_.recover(own);
    if (current_)
      end({*current_,
           {},
           Document::parse(Document::of(std::string(error.what())).dump()).as<std::string>(),
           error.status() == Status::bad_input,
           seconds,
           static_cast<double>(context_.host_memory()) * teams_.own().size()});
    return false;
  };
  try {
    work();
    return true;
  } catch (const Error& error) {
    // The caller's own stop is no failure of a trial.
    if (error.status() == Status::stopped && dynamic_cast<const DiskFull*>(&error) == nullptr)
      throw;
    return fail(error);
  } catch (const std::bad_alloc&) {
    return fail(Error("out of memory"));
  }
}

void TrialPool::step() {
  if (!std::exchange(has_stepped_, true)) remove_scratch(false);
  if (is_landing_) return idle();
  attempt([&] { advance(); });
}

// The members of a team see the runner's sums at different times. So each turn begins with a vote,
// in which one that has left the loop says so, and the leader names the next trial.
void TrialPool::advance() {
  Cluster& team = teams_.own();
  std::array<std::uint64_t, 2> vote{};
  if (team.is_root()) {
    take(stealing_.exchange(!current_ && suspended_.empty() && queue_.empty(), [&] {
      const auto end = queue_.begin() + (std::ssize(queue_) + (current_ ? 1 : 0)) / 2;
      WorkStealing::Work given(queue_.begin(), end);
      queue_.erase(queue_.begin(), end);
      return given;
    }));
    if (!current_)
      vote[1] = !suspended_.empty() ? suspended_.begin()->first + 1
                : !queue_.empty()   ? queue_.front() + 1
                                    : 0;
  }
  team.all_reduce(host_view(vote), Reduction::sum);
  is_landing_ = vote[0] > 0;
  if (is_landing_ || (!current_ && vote[1] == 0)) return idle();
  if (!current_) begin(vote[1] - 1);
  if (!trial_ || !trial_->work(turn_seconds, phases_)) return;
  for (const auto& [phase, seconds] : trial_->job().timings()) phases_[phase] += seconds;
  const std::size_t number = trial_->number();
  end({number,
       team.is_root() ? source_->summary(number, trial_->job().report().values) : Document(), "",
       false, trial_->seconds()});
}

void TrialPool::take(const WorkStealing::Work& stolen) {
  queue_.insert(queue_.end(), stolen.begin(), stolen.end());
}

void TrialPool::begin(std::size_t number) {
  auto saved = suspended_.extract(number);
  if (saved.empty() && teams_.own().is_root()) queue_.pop_front();
  const auto pass_over = [&] {
    trial_.reset();
    current_.reset();
    ended_here_ += teams_.own().is_root() ? 1 : 0;
  };
  if (ends_early_ && saved.empty() && !repeated_.contains(number)) return pass_over();
  current_ = number;
  Context::Notify notify = [this](const std::string& text) {
    if (told_.insert(text).second) context_.notice(text);
  };
  const InterruptScope shield(nullptr);
  const Timed timed(phases_["load"]);
  trial_ = std::make_unique<Trial>(
      std::make_unique<Context>(teams_.own(), context_, plan_.gives_notices ? notify : nullptr),
      saved.empty() ? SuspendedTrial{number} : std::move(saved.mapped()),
      [&](Context& team, Document& resolved) { return source_->make(number, team, resolved); },
      record_, revision_, scratch());
  try {
    if (ends_early_ && !saved.empty()) trial_->job().end_early();
  } catch (const InputError&) {
    pass_over();
  }
}

void TrialPool::end(TrialOutcome outcome) {
  trial_.reset();
  current_.reset();
  if (!teams_.own().is_root()) return;
  ++ended_here_;
  failed_here_ += outcome.result.is_null() ? 1 : 0;
  fresh_.push_back(std::move(outcome));
}

std::vector<std::uint64_t> TrialPool::contribution() {
  const double share = trial_ && teams_.own().is_root() ? trial_->job().progress().share() : 0;
  return {ended_here_, failed_here_, static_cast<std::uint64_t>(share * units_per_trial)};
}

Job::Next TrialPool::on_reduced(std::span<const std::uint64_t> sums) {
  done_ =
      static_cast<double>(ended_before_ + sums[0]) + static_cast<double>(sums[2]) / units_per_trial;
  is_over_ = ended_before_ + sums[0] == plan_.count || (sums[1] > 0 && !plan_.survives_failures);
  return is_over_ ? Next::finish : Next::go_on;
}

void TrialPool::land() {
  while (!is_landing_)
    is_landing_ = attempt([&] {
      std::array<std::uint64_t, 2> vote{1, 0};
      teams_.own().all_reduce(host_view(vote), Reduction::sum);
    });
  is_landing_ = false;
  if (teams_.own().is_root()) take(stealing_.land());
  for (const std::string& text :
       context_.cluster().all_gather(Document::of(std::exchange(fresh_, {})).dump())) {
    for (TrialOutcome& one : Document::parse(text).as<std::vector<TrialOutcome>>())
      outcomes_[one.number] = std::move(one);
  }
  if (!plan_.survives_failures) require_no_failure(outcomes_);
  if (!is_over_) return;
  remove_scratch(true);
  source_->conclude(outcomes_);
}

// A trial's progress has no bound, so each is squeezed to below 1.
Document TrialPool::save(store::Writer& shard) {
  std::optional<SuspendedTrial> running;
  write_together(context_.cluster(), [&] {
    if (trial_) running = trial_->suspend(scratch());
  });
  std::vector<const SuspendedTrial*> own;
  if (running) own.push_back(&*running);
  for (const auto& [number, trial] : suspended_) own.push_back(&trial);
  if (!teams_.own().is_root()) own.clear();
  std::array kept{0.0};
  for (const SuspendedTrial* trial : own) kept[0] += 1 - 1 / (1 + std::log1p(trial->progress));
  context_.cluster().all_reduce(host_view(kept), Reduction::sum);
  kept_ = static_cast<double>(outcomes_.size()) + kept[0];
  if (!own.empty() || context_.cluster().is_root()) SuspendedTrial::write_all(shard, own);
  PoolState state;
  for (const auto& [number, outcome] : outcomes_) state.outcomes.push_back(outcome);
  return Document::of(state);
}

Progress TrialPool::progress() const {
  return {done_, static_cast<double>(plan_.count),
          fmt::format("{:.1f} of {}", done_, counted(plan_.count, plan_.unit)), kept_};
}

}  // namespace tessera
