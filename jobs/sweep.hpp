// A sweep runs a job once for each setting, fold and seed, and then refits the best setting.
#pragma once

#include "jobs/sweep_result.hpp"
#include "jobs/trial_pool.hpp"

namespace tessera {

struct SweepParameters {
  void declare(Declarer& d);

  std::vector<std::string> vary, varied_files;
  std::optional<std::size_t> samples;
  std::optional<SeedRange> seeds;
  std::optional<std::uint64_t> seed = 1;
  std::optional<int> team_size;
  std::string table, plot;
};

// How the runs of a kind of job are made and judged. This class serves any job: a run is the job
// itself without its output, and is known by the numbers and words in its result.
class SweepSubject {
 public:
  struct Objective {
    std::string metric;  // It is empty if the settings are not to be ranked.
    bool maximises = true;
  };
  struct Parameters {
    void declare(Declarer& d);
    std::string highest, lowest;
  };

  // `options` are all of the sweep's. Throws InputError.
  SweepSubject(const JobKind& job, const Options& options);
  virtual ~SweepSubject() = default;

  // It is 0 without cross-validation.
  [[nodiscard]] virtual std::size_t folds() const { return 0; }
  // The options that no run takes, but only the refit.
  [[nodiscard]] virtual std::vector<std::string> refit_options() const { return {}; }
  // Adds what follows from the sweep's own options, to those of a run or of the refit.
  virtual void complete(Options& /*options*/) const {}
  // Throws InputError if those do not fit the inputs, as far as that is cheap to see.
  virtual void check(const Options& /*options*/) const {}
  virtual std::unique_ptr<Job> make(Context& team, Options& options, std::size_t /*fold*/) {
    return kind.make(team, options);
  }
  virtual std::unique_ptr<Job> make_refit(Context& context, Options& options) {
    return kind.make(context, options);
  }
  // These two mean what they do in a TrialSource.
  virtual void forget_team() {}
  [[nodiscard]] virtual bool may_write_segments() const { return true; }

  // The part of a run's result that has its metrics.
  [[nodiscard]] virtual Document metrics_in(const Document& result) const { return result; }
  // `metrics` are those of a run that has succeeded.
  [[nodiscard]] virtual Objective objective(const SweepResult::Values& metrics) const;

  const JobKind& kind;

 private:
  Parameters given_;
};

// What a sweep needs of the layers above it.
struct SweepTools {
  std::vector<Option> subject_options;
  std::function<std::unique_ptr<SweepSubject>(const Options&)> subject;
  // It gives the bytes of a picture in the format that the path names, or throws InputError.
  std::function<std::string(const Chart&, const std::string& path)> draw;
  std::function<std::string(const std::string&)> csv_cell;
};

// The options that a sweep adds to those of `job`.
std::vector<Option> sweep_options(const JobKind& job, const std::vector<Option>& subject_options);
// The kind "sweep NAME". `job` must outlast it.
JobKind sweep_of(const JobKind& job, const SweepTools& tools);

// The options of a job that --vary may name.
std::vector<Option> variable_options(const JobKind& job);

}  // namespace tessera
