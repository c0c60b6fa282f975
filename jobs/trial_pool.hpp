// Many independent jobs as one. Teams of ranks are dealt the trials, and a team that runs out
// steals from another. A checkpoint holds the finished trials' results and the state of those under
// way, and any teams can go on from it.
#pragma once

#include <deque>
#include <set>

#include "jobs/trial.hpp"
#include "mpi/stealing.hpp"
#include "mpi/teams.hpp"

namespace tessera {

// The value of --seeds.
struct SeedRange {
  static SeedRange parse(const std::string& text);
  [[nodiscard]] std::string text() const {
    return std::to_string(first) + ":" + std::to_string(first + count - 1);
  }
  std::uint64_t first = 0, count = 0;
};

inline constexpr std::size_t max_trials = 100000;

struct TrialOutcome {
  void fields(Archive& a);

  std::size_t number = 0;
  Document result = {};  // A trial that failed has none.
  std::string error = {};
  bool is_bad_input = false;
  double seconds = 0;
  double memory = 0;  // If it has failed, this is what its team had in all.
};
using TrialOutcomes = std::map<std::size_t, TrialOutcome>;

// Throws the error of the first trial that failed, if any did.
void require_no_failure(const TrialOutcomes& outcomes);

struct SavedTrials {
  std::vector<TrialOutcome> outcomes;
  std::vector<SuspendedTrial> suspended = {};
};

// What a pool runs.
class TrialSource {
 public:
  struct Plan {
    std::size_t count = 0;
    const char* unit = "trial";  // what a progress line calls them
    int team_size = 1;
    bool survives_failures = false;
    bool starts_from_last = false;
    bool may_write_segments = false;  // See Job::writes_segments.
    bool may_end_early = false;
    bool gives_notices = false;  // The root's trials then give theirs, each once.
  };

  virtual ~TrialSource() = default;

  [[nodiscard]] virtual Plan plan() const = 0;
  // Collective on the team. It may keep in `resolved` what the trial chose for itself, and gets
  // that back when the trial resumes.
  virtual std::unique_ptr<Job> make(std::size_t number, Context& team, Document& resolved) = 0;
  // Drops all that refers to the team's cluster.
  virtual void forget_team() = 0;
  // Returns what is to be kept of a trial's result.
  [[nodiscard]] virtual Document summary(std::size_t number, const Document& result) const = 0;
  [[nodiscard]] virtual Report report(const TrialOutcomes& outcomes, bool is_over) const = 0;

  // All ranks call it at the end. It may throw, as the job's failure.
  virtual void conclude(const TrialOutcomes& /*outcomes*/) const {}
  // Whether an outcome in a checkpoint still holds. If not, the trial is run again.
  [[nodiscard]] virtual bool keeps(const TrialOutcome& /*outcome*/) const { return true; }
  // Reads a checkpoint that Tessera 0.1.0 wrote, whose job kept its trials in a way of its own.
  [[nodiscard]] virtual SavedTrials migrate(const Saved& saved) const;
};

class TrialPool final : public Job {
 public:
  // Collective.
  TrialPool(Context& context, std::shared_ptr<TrialSource> source);
  ~TrialPool() override;

  void start(const Document& record, Segments& segments, const Saved* saved) override;
  void end_early() override;
  void step() override;
  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }
  std::vector<std::uint64_t> contribution() override;
  Next on_reduced(std::span<const std::uint64_t> sums) override;
  void land() override;
  [[nodiscard]] bool writes_segments() const override { return plan_.may_write_segments; }
  Document save(store::Writer& shard) override;
  [[nodiscard]] std::string phase() const override { return "trials"; }
  [[nodiscard]] Seconds timings() const override { return phases_; }
  [[nodiscard]] Progress progress() const override;
  [[nodiscard]] Report report() const override { return source_->report(outcomes_, is_over_); }

  // Those that all ranks know of, which after `land` are all that have ended.
  [[nodiscard]] const TrialOutcomes& outcomes() const { return outcomes_; }

 private:
  void restore(const Saved& saved, const std::function<bool()>& is_own,
               std::set<std::size_t>& begun);
  // Returns false if the work failed on some member, which ends the trial under way.
  bool attempt(const std::function<void()>& work);
  void advance();
  void begin(std::size_t number);
  void end(TrialOutcome outcome);
  void take(const WorkStealing::Work& stolen);
  [[nodiscard]] std::filesystem::path scratch() const;
  void remove_scratch(bool also_own) const;

  Context& context_;
  RankTeams teams_;
  std::shared_ptr<TrialSource> source_;
  TrialSource::Plan plan_;
  WorkStealing stealing_;
  Document record_;
  Segments* segments_ = nullptr;
  int revision_ = 0;
  std::string scratch_name_;

  // The team takes these first, and all its members hold them. Only its leader has a queue.
  std::map<std::size_t, SuspendedTrial> suspended_;
  std::deque<std::size_t> queue_;
  std::optional<std::size_t> current_;
  std::unique_ptr<Trial> trial_;
  bool is_landing_ = false;  // Another member has left the runner's loop.
  bool has_stepped_ = false, ends_early_ = false, is_over_ = false;

  TrialOutcomes outcomes_;
  std::vector<TrialOutcome> fresh_;  // The other ranks do not know of these yet.
  std::set<std::size_t> repeated_;   // The source did not keep their outcomes.
  std::uint64_t ended_before_ = 0, ended_here_ = 0, failed_here_ = 0;
  double done_ = 0, kept_ = 0;
  Seconds phases_;
  std::set<std::string> told_;
};

}  // namespace tessera
