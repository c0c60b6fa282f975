// What an engine registers: the place where options become typed parameters, and stored results
// become structs again.
#pragma once

#include "core/options.hpp"
#include "jobs/job.hpp"
#include "jobs/output.hpp"

namespace tessera {

struct CommandHelp {
  std::string name;  // One word, or two as in "train tsetlin".
  std::string summary, example;
};

// The size of a finished job, for a scaling study.
struct Work {
  double amount = 0;      // In any unit of steady cost.
  std::size_t parts = 0;  // The ranks can share it in this many parts, or in any number if it is 0.
};

struct Scaling {
  std::vector<std::string> phases;  // Keys of `seconds` that do not overlap.
  std::string grows;                // What a weak scaling study makes more of, in words.
  // Gives the job about `factor` times its work.
  void (*enlarge)(Options& options, int factor) = nullptr;
  Work (*work)(const Document& result) = nullptr;
};

// How a job is checked before it is queued.
struct JobCheck {
  bool reads_all = true;   // whether tables are read through
  std::int64_t ranks = 1;  // that it will run on
};

struct JobKind {
  CommandHelp help;
  std::vector<Option> options;
  // Reads and checks the inputs, and throws InputError. It sets the options that the job chose a
  // value for; a checkpoint keeps those, so that a later release's defaults cannot change the job.
  std::function<std::unique_ptr<Job>(Context& context, Options& options)> make = nullptr;
  // Throws what `make` would, as far as that is cheap, and gives notice of ranks that would be
  // idle.
  std::function<void(Context& context, const Options& options, JobCheck how)> check = nullptr;
  std::function<Lines(const Document& result)> describe = nullptr;
  Scaling scaling = {};
  Written writes = Written::hdf5;
  // Collective. For a job that began under the first revision, returns how its table is read
  // differently now, or nothing.
  std::string (*rereading)(Context& context, const Options& options) = nullptr;
  // Throws InputError if a job cannot go on from this state to the goal that the options give.
  void (*check_goal)(const Options& options, const Document& state) = nullptr;
  // If this is set, `make` calls no collective, so a stop may interrupt it.
  bool is_made_alone = false;
};

// Fills in what follows from the two types; `make` and `check` are left to the caller. The
// parameters have `void enlarge(int factor)`, and the result has `Work work() const`.
template <class Parameters, class Result>
JobKind job_kind(const CommandHelp& help, Scaling scaling) {
  scaling.enlarge = [](Options& options, int factor) {
    auto parameters = options.bind<Parameters>();
    parameters.enlarge(factor);
    options.update(parameters);
  };
  scaling.work = [](const Document& result) { return result.as<Result>().work(); };
  return {.help = help,
          .options = options_of<Parameters>(),
          .describe = [](const Document& result) { return result.as<Result>().describe(); },
          .scaling = std::move(scaling)};
}

}  // namespace tessera
