#include "jobs/sweep.hpp"

#include "core/require.hpp"
#include "jobs/sweep_job.hpp"

namespace tessera {
namespace {

bool is_among(const std::vector<Option>& options, const std::string& name) {
  return std::ranges::count(options, name, &Option::name) > 0;
}

}  // namespace

void SweepParameters::declare(Declarer& d) {
  d.group("Sweep");
  d("vary", vary, "NAME=A,B,...",
    "Try each of these values of an option, in all combinations with those of any other --vary. "
    "Values that hold commas are separated by semicolons, and the value 'default' leaves the "
    "option "
    "out. LO:HI or LO:HI:log is a range of numbers, which needs --random unless it is of "
    "integers.");
  d("random", samples, "N", "Try only this many settings, drawn at random by --seed.")
      .at_most(max_trials);
  d("seeds", seeds, "FIRST:LAST", "Run each setting with each seed in this range.");
  d("seed", seed, "N", "Random seed, which draws the settings of --random.").at_least(0);
  d("team", team_size, "RANKS",
    "Number of ranks that work on one run. The default is 1, unless there are more ranks than "
    "runs.")
      .may_change();
  d("table", table, "FILE",
    "Write the table of all settings to this CSV file. With -o best.h5, the default is "
    "best.sweep.csv.")
      .as(OptionType::path)
      .may_change();
  d("plot", plot, "FILE",
    "Draw the settings' scores in this .svg or .png file. With -o best.h5, the default is "
    "best.sweep.svg.")
      .as(OptionType::path)
      .may_change();
  d("varied-file", varied_files, "FILE",
    "The files that --vary lists, in order. Tessera sets this itself, in the commands that it "
    "writes.")
      .input()
      .named();
}

void SweepSubject::Parameters::declare(Declarer& d) {
  d.group("Sweep");
  d("highest", highest, "KEY",
    "Rank the settings by this number of their results, such as volume.lower, from the highest "
    "down. With -o, the best is run again and written.")
      .may_change();
  d("lowest", lowest, "KEY", "The same, from the lowest up.").may_change();
}

SweepSubject::SweepSubject(const JobKind& job, const Options& options)
    : kind(job), given_(options.bind<Parameters>()) {
  require(given_.highest.empty() || given_.lowest.empty(),
          "--highest and --lowest exclude each other; give one");
}

SweepSubject::Objective SweepSubject::objective(const SweepResult::Values& /*metrics*/) const {
  return {given_.highest + given_.lowest, given_.lowest.empty()};
}

// A job's own --seed stands for the sweep's, and one that has none takes no --seeds.
std::vector<Option> sweep_options(const JobKind& job, const std::vector<Option>& subject_options) {
  std::vector<Option> own = options_of<SweepParameters>();
  const bool is_seeded = is_among(job.options, "seed");
  std::erase_if(own, [&](const Option& one) { return one.name == (is_seeded ? "seed" : "seeds"); });
  for (const Option& option : job.options) {
    if (option.linked_files != nullptr) own.back().linked_files = option.linked_files;
  }
  own.insert(own.begin() + 2, subject_options.begin(), subject_options.end());
  return own;
}

std::vector<Option> variable_options(const JobKind& job) {
  std::vector<Option> options = job.options;
  std::erase_if(options, [](const Option& option) {
    return option.type == OptionType::path || option.role == Option::Role::trial ||
           option.name == "seeds";
  });
  return options;
}

JobKind sweep_of(const JobKind& job, const SweepTools& tools) {
  JobKind kind{
      {"sweep " + job.help.name,
       "Run tessera " + job.help.name + " with many settings, and compare them.",
       "tessera sweep job.toml --vary max-depth=4,6,8 --vary l2=0.1,1 --folds 5 -o best.h5"},
      sweep_options(job, tools.subject_options)};
  for (Option option : job.options) {
    option.can_advance = false;
    if (option.role != Option::Role::trial && !is_among(kind.options, option.name))
      kind.options.push_back(std::move(option));
  }
  kind.make = [&job, tools](Context& context, Options& options) {
    return make_sweep_job(context, std::make_shared<SweepRuns>(context, job, tools, options),
                          tools);
  };
  kind.check = [&job, tools](Context& context, const Options& options, JobCheck how) {
    SweepRuns(context, job, tools, options).check(context, how);
  };
  kind.describe = [&job](const Document& result) {
    return describe_sweep(job, result.as<SweepResult>());
  };
  kind.scaling = {{"setup", "trials", "refit"}, "nothing", nullptr, [](const Document& result) {
                    return result.as<SweepResult>().work();
                  }};
  kind.writes = job.writes;
  return kind;
}

}  // namespace tessera
