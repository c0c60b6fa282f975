#include "commands/sweep.hpp"

#include <mutex>

#include "commands/cross_validation.hpp"
#include "datasets/write.hpp"
#include "learn/learners.hpp"
#include "report/draw.hpp"

namespace tessera {
namespace {

constexpr std::string_view sweep_prefix = "sweep ";

SweepTools tools_for(const JobKind& job) {
  SweepTools tools{
      options_of<SweepSubject::Parameters>(),
      [&job](const Options& options) { return std::make_unique<SweepSubject>(job, options); },
      [](const Chart& chart, const std::string& path) {
        return report::draw(chart, report::image_format(path));
      },
      [](const std::string& text) { return datasets::csv_cell(text); }};
  for (const LearnerKind& learner : learners()) {
    if (learner.job.help.name != job.help.name || !is_supervised(learner)) continue;
    tools.subject_options = cross_validation_options();
    tools.subject = [&learner](const Options& options) {
      return cross_validation(learner, options);
    };
  }
  return tools;
}

struct KnownSweep {
  JobKind kind;
  Command command;
};

// A sweep is made when it is first asked for, so that other commands start no slower.
const KnownSweep* known_sweep(const std::string& name) {
  if (!name.starts_with(sweep_prefix) || name.find(sweep_prefix, 1) != std::string::npos)
    return nullptr;
  const JobKind* job = kind_named(name.substr(sweep_prefix.size()));
  if (job == nullptr) return nullptr;
  static std::mutex turn;
  static std::map<std::string, KnownSweep> made;
  const std::lock_guard locked(turn);
  const auto [place, is_new] = made.try_emplace(name);
  KnownSweep& own = place->second;
  if (!is_new) return &own;
  own.kind = sweep_of(*job, tools_for(*job));
  own.command = job_command(own.kind);
  own.command.run = [job, run = own.command.run](const Frontend& frontend, Options options) {
    anchor_varied_paths(*job, options);
    return run(frontend, options);
  };
  return &own;
}

}  // namespace

void anchor_varied_paths(const JobKind& job, Options& options) {
  const auto given = options.bind<SweepParameters>();
  if (!given.varied_files.empty()) return;
  const std::vector<Option> declared = variable_options(job);
  options.clear("vary");
  for (const std::string& one : given.vary) {
    const Varied varied(Varied::within(std::filesystem::current_path(), one, declared), declared);
    options.set("vary", varied.option.is_input() ? varied.without_folders() : one);
    for (const std::string& value : varied.values) {
      if (varied.option.is_input() && value != unset_value) options.set("varied-file", value);
    }
  }
}

const JobKind* sweep_named(const std::string& name) {
  const KnownSweep* found = known_sweep(name);
  return found == nullptr ? nullptr : &found->kind;
}

const Command* sweep_command_named(const std::string& name) {
  const KnownSweep* found = known_sweep(name);
  return found == nullptr ? nullptr : &found->command;
}

std::vector<Option> options_for_sweeping(const JobKind& job) {
  return sweep_options(job, tools_for(job).subject_options);
}

}  // namespace tessera
