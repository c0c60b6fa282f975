// The runs of one sweep, as trials for a pool. They are numbered by setting, then seed, then fold.
#pragma once

#include "jobs/grid.hpp"
#include "jobs/sweep.hpp"

namespace tessera {

class SweepRuns final : public TrialSource {
 public:
  // Throws InputError.
  SweepRuns(const Context& context, const JobKind& job, const SweepTools& tools,
            const Options& options);

  [[nodiscard]] Plan plan() const override;
  std::unique_ptr<Job> make(std::size_t number, Context& team, Document& resolved) override;
  void forget_team() override { subject_->forget_team(); }
  [[nodiscard]] Document summary(std::size_t number, const Document& result) const override;
  [[nodiscard]] Report report(const TrialOutcomes& outcomes, bool /*is_over*/) const override {
    return report_of(result_of(outcomes));
  }
  // A run that lacked memory is tried again if its team now has more.
  [[nodiscard]] bool keeps(const TrialOutcome& outcome) const override;
  // Throws the first run's error if every setting has failed.
  void conclude(const TrialOutcomes& outcomes) const override;

  [[nodiscard]] SweepResult result_of(const TrialOutcomes& outcomes) const;
  // Throws what the first setting would, unless one of the first few passes its job's check.
  void check(Context& context, JobCheck how) const;

  [[nodiscard]] const JobKind& job() const { return subject_->kind; }
  // The options of a setting on all rows, with its outputs.
  [[nodiscard]] Options options_for(std::size_t setting) const;
  // Whether there is anything that only a refit gives.
  [[nodiscard]] bool wants_refit() const { return !base_.output().empty() || refit_scores(); }
  [[nodiscard]] bool refit_scores() const;
  // Collective. Makes the refit's job.
  std::unique_ptr<Job> make_refit(Context& context, Options& options) {
    return subject_->make_refit(context, options);
  }

  SweepParameters given;

 private:
  [[nodiscard]] std::size_t runs_each() const;
  [[nodiscard]] SweepResult::Run run_numbered(std::size_t number) const;
  void check_outputs(const Context& context, const SweepTools& tools, const Options& options) const;

  std::unique_ptr<SweepSubject> subject_;
  Options base_;
  Grid grid_;
  int ranks_;
  double rank_memory_;
};

// Makes a job with the values that it chose before, or else keeps its choices in `resolved`.
std::unique_ptr<Job> make_resolved(const Options& options, Document& resolved,
                                   const std::function<std::unique_ptr<Job>(Options&)>& make);

}  // namespace tessera
