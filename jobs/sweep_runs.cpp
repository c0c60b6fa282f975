#include "jobs/sweep_runs.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "jobs/record.hpp"

namespace tessera {
namespace {

constexpr std::size_t max_checked_settings = 4;

// What is kept of a run's result.
struct KeptRun {
  void fields(Archive& a) { a("digest", digest)("metrics", metrics); }
  std::string digest;
  SweepResult::Values metrics;
};

// What the results of all jobs have in common.
struct AnyResult {
  void fields(Archive& a) { a.optional("digest", digest); }
  std::optional<std::string> digest;
};

struct RunSeed {
  void declare(Declarer& d) { d("seed", seed, "N", "").at_least(0); }
  std::optional<std::uint64_t> seed;
};

// Takes the numbers, words and truth values, by their keys joined with dots.
void add_scalars(const Json& object, const std::string& path, SweepResult::Values& values) {
  for (const auto& [key, value] : object.items()) {
    if (key == "digest" || key.find("seconds") != std::string::npos) continue;
    if (value.is_object()) add_scalars(value, path + key + ".", values);
    if (value.is_primitive() && Json::parse(Document(value).dump()) != nullptr)
      values.emplace_back(path + key, Document(value));
  }
}

// The sweep's own options take the place of any of the job's with the same names.
Options job_options(const JobKind& job, const SweepTools& tools, const Options& options) {
  Options own = options.only(job.options);
  for (const Option& option : sweep_options(job, tools.subject_options)) own.clear(option.name);
  return own;
}

std::vector<Option> options_to_vary(const SweepSubject& subject) {
  std::vector<Option> options = variable_options(subject.kind);
  for (const std::string& name : subject.refit_options())
    std::erase_if(options, [&](const Option& option) { return option.name == name; });
  return options;
}

}  // namespace

std::unique_ptr<Job> make_resolved(const Options& options, Document& resolved,
                                   const std::function<std::unique_ptr<Job>(Options&)>& make) {
  Options own = resolved.is_null() ? options : with_resolved(options, resolved.json());
  std::unique_ptr<Job> job = make(own);
  if (resolved.is_null()) resolved = Document(resolved_options(options, own));
  return job;
}

SweepRuns::SweepRuns(const Context& context, const JobKind& job, const SweepTools& tools,
                     const Options& options)
    : given(options.bind<SweepParameters>()),
      subject_(tools.subject(options)),
      base_(job_options(job, tools, options)),
      grid_(given.vary, options_to_vary(*subject_), given.samples, given.seed.value_or(1)),
      ranks_(context.cluster().size()),
      rank_memory_(static_cast<double>(context.host_memory())) {
  grid_.place_files(given.varied_files);
  require(!given.seeds || !grid_.varies("seed"),
          "--seeds and --vary seed exclude each other; give one");
  require(!given.vary.empty() || given.seeds || subject_->folds() > 0,
          "say with --vary what to try, as in --vary NAME=A,B");
  require(plan().count <= max_trials,
          fmt::format("this sweep has {}, and one takes {}; sample the settings with --random N",
                      counted(plan().count, "run"), format_count(max_trials)));
  require(
      base_.output().empty() || subject_->folds() > 0 || !subject_->objective({}).metric.empty(),
      "-o takes the best setting's result, so say with --highest or --lowest which that is");
  if (const std::filesystem::path output = base_.output();
      !output.empty() && !is_memory_file(output)) {
    const auto beside = [&](const char* ending) {
      return std::filesystem::path(output).replace_extension(ending).string();
    };
    if (given.table.empty()) given.table = beside(".sweep.csv");
    if (given.plot.empty()) given.plot = beside(".sweep.svg");
  }
  if (!context.cluster().is_root()) return;
  check_outputs(context, tools, options);
  subject_->check(options_for(0));
}

void SweepRuns::check_outputs(const Context& context, const SweepTools& tools,
                              const Options& options) const {
  const std::vector<std::string> inputs = options.input_files();
  for (const std::string& path : inputs)
    require(!is_pipe(path), path + " is a pipe, which only one run could read; save it to a file");
  for (const auto& [flag, path, format] :
       {std::tuple{"--table ", given.table, Written::csv}, {"--plot ", given.plot, Written::own}}) {
    try {
      for (const std::string& notice : require_new_output(path, inputs, format))
        context.notice(replaced(notice, "-o ", flag));
    } catch (const InputError& error) {
      throw InputError(replaced(error.what(), "-o ", flag));
    }
  }
  if (!given.plot.empty()) tools.draw({}, given.plot);
  std::set<std::filesystem::path> outputs;
  for (const std::string& path : {base_.output(), given.table, given.plot})
    require(path.empty() ||
                outputs.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(path)))
                    .second,
            "-o, --table and --plot must name different files");
}

void SweepRuns::check(Context& context, JobCheck how) const {
  std::exception_ptr first;
  Cluster alone;
  Context own(alone, context, nullptr);
  for (std::size_t i = 0; i < std::min(grid_.settings.size(), max_checked_settings); ++i) {
    try {
      return job().check(own, options_for(i), {how.reads_all, 1});
    } catch (const InputError&) {
      if (!first) first = std::current_exception();
    }
  }
  std::rethrow_exception(first);
}

bool SweepRuns::keeps(const TrialOutcome& outcome) const {
  return outcome.error.find("memory") == std::string::npos ||
         rank_memory_ * std::min(plan().team_size, ranks_) < 1.1 * outcome.memory;
}

bool SweepRuns::refit_scores() const {
  return std::ranges::any_of(job().options, [&](const Option& option) {
    return base_.is_changed(option) &&
           std::ranges::count(subject_->refit_options(), option.name) > 0;
  });
}

std::size_t SweepRuns::runs_each() const {
  return std::max<std::size_t>(subject_->folds(), 1) * (given.seeds ? given.seeds->count : 1);
}

// Later values of an option usually cost more, and short runs are best left for the end.
TrialSource::Plan SweepRuns::plan() const {
  const std::size_t count = grid_.settings.size() * runs_each();
  return {.count = count,
          .unit = "run",
          .team_size =
              given.team_size.value_or(static_cast<int>(std::max<std::size_t>(ranks_ / count, 1))),
          .survives_failures = true,
          .starts_from_last = true,
          .may_write_segments = subject_->may_write_segments(),
          .gives_notices = !wants_refit()};
}

Options SweepRuns::options_for(std::size_t setting) const {
  Options options = grid_.apply(base_, setting);
  subject_->complete(options);
  return options;
}

SweepResult::Run SweepRuns::run_numbered(std::size_t number) const {
  const std::size_t folds = std::max<std::size_t>(subject_->folds(), 1);
  SweepResult::Run run;
  if (subject_->folds() > 0) run.fold = number % folds + 1;
  if (given.seeds) run.seed = given.seeds->first + number % runs_each() / folds;
  return run;
}

std::unique_ptr<Job> SweepRuns::make(std::size_t number, Context& team, Document& resolved) {
  const SweepResult::Run run = run_numbered(number);
  Options options = options_for(number / runs_each());
  if (run.seed) options.update(RunSeed{run.seed});
  for (const std::string& name : subject_->refit_options()) options.clear(name);
  for (const Option& option : job().options) {
    if (option.type == OptionType::path && option.group != "Resources") options.clear(option.name);
  }
  return make_resolved(options, resolved, [&](Options& own) {
    return subject_->make(team, own, run.fold.value_or(1) - 1);
  });
}

Document SweepRuns::summary(std::size_t /*number*/, const Document& result) const {
  KeptRun kept{result.as<AnyResult>().digest.value_or(""), {}};
  add_scalars(subject_->metrics_in(result).json(), "", kept.metrics);
  return Document::of(kept);
}

void SweepRuns::conclude(const TrialOutcomes& outcomes) const {
  const auto has_failed = [](const SweepResult::Setting& setting) {
    return !setting.error.empty();
  };
  if (std::ranges::all_of(result_of(outcomes).settings, has_failed)) require_no_failure(outcomes);
}

SweepResult SweepRuns::result_of(const TrialOutcomes& outcomes) const {
  SweepResult result;
  result.folds = subject_->folds();
  result.runs = plan().count;
  result.finished_runs = outcomes.size();
  for (const std::vector<std::string>& values : grid_.settings) {
    SweepResult::Setting& setting = result.settings.emplace_back();
    for (std::size_t i = 0; i < values.size(); ++i)
      setting.options.emplace_back(grid_.varied[i].option.name, grid_.varied[i].shown(values[i]));
  }
  Digest digest;
  for (const auto& [number, outcome] : outcomes) {
    SweepResult::Run run = run_numbered(number);
    run.seconds = outcome.seconds;
    run.error = outcome.error;
    if (outcome.result.is_null()) {
      ++result.failed_runs;
    } else {
      auto kept = outcome.result.as<KeptRun>();
      run.digest = kept.digest;
      run.metrics = std::move(kept.metrics);
      if (result.metric.empty()) {
        const SweepSubject::Objective objective = subject_->objective(run.metrics);
        result.metric = objective.metric;
        result.maximises = objective.maximises;
      }
    }
    digest.add(run.digest);
    result.settings.at(number / runs_each()).runs.push_back(std::move(run));
  }
  result.summarise();
  if (outcomes.size() == result.runs)
    result.digest = digest.add(Document::of(result.best).dump()).hex();
  return result;
}

}  // namespace tessera
