// `tessera invert`, `compare` and `validity`: their jobs, and the problem that a paving keeps.
#include <fmt/core.h>
#include <list>
#include "commands/proof_parameters.hpp"
#include "commands/stored.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"
#include "formats/onnx/read.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/record.hpp"
#include "learn/learners.hpp"
#include "prove/constants.hpp"
#include "prove/trees/measure.hpp"
#include "prove/validity.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

using prove::Problem;

// Two jobs seek the same set if they differ only in how they search.
std::string difference_of_sets(const Document& job, const Document& other) {
  std::vector<Option> declared = kind_of(job.json()).options;
  const std::vector<Option> of_search = options_of<prove::SearchParameters>();
  for (Option& option : declared) {
    if (std::ranges::count(of_search, option.name, &Option::name) == 0) continue;
    option.may_change();
    if (option.is_input()) option.as(OptionType::path);
  }
  return difference(job.json(), other.json(), declared);
}

// The files that state the problem, by their options.
std::map<std::string, std::string*> files_of(InvertParameters& given) {
  return {
      {"problem", &given.problem}, {"property", &given.property}, {"constants", &given.constants}};
}

std::map<std::string, std::string*> files_of(CompareParameters& given) {
  return {{"first", &given.first}, {"second", &given.second}};
}

// Of a table that gave the ranges, it keeps only what the domain shows anyway, and of one that gave
// constants, the columns that the formula names.
template <class Parameters>
std::optional<prove::ProblemSource> source_of(Parameters given, const Domain& inputs) {
  prove::ProblemSource source;
  for (const auto& [option, path] : files_of(given)) {
    if (path->empty()) continue;
    if (!is_borrowed_name(*path) && is_pipe(*path)) return std::nullopt;
    if constexpr (std::is_same_v<Parameters, InvertParameters>) {
      if (path == &given.constants) {
        source.files.push_back(
            {option, "constants.csv",
             std::make_shared<const std::string>(prove::csv_of(where_of(given).constants))});
        continue;
      }
    }
    std::optional<std::string> bytes = is_onnx(*path) ? onnx_in_one_file(*path) : read_file(*path);
    if (!bytes) return std::nullopt;
    source.files.push_back(
        {option, file_name_of(*path), std::make_shared<const std::string>(std::move(*bytes))});
  }
  if (!given.columns.range_table.empty()) source.facts = prove::facts_shown_by(inputs);
  return source;
}

template <class Parameters>
Problem problem_from(const prove::PavingReader& paving, const prove::ProblemSource& source,
                     const Options& options) {
  auto given = options.bind<Parameters>();
  given.columns.stored_facts = source.facts;
  store::expect(given.columns.range_table.empty() == source.facts.empty());
  std::list<MemoryFile> files;
  for (const auto& [option, path] : files_of(given)) {
    const auto file = std::ranges::find(source.files, option, &prove::ProblemSource::File::option);
    store::expect(path->empty() == (file == source.files.end()));
    if (!path->empty()) *path = files.emplace_back(file->name, paving.bytes_of(*file)).path();
  }
  return problem_of(given);
}

template <class Parameters, class Result>
JobKind inversion_kind(const CommandHelp& help) {
  JobKind kind = job_kind<Parameters, Result>(
      help, {{"setup", "search", "store"}, "the boxes, by a tighter goal"});
  kind.make = [](Context& context, Options& options) -> std::unique_ptr<Job> {
    const auto given = options.bind<Parameters>();
    if (!given.distribution.is_simple()) {
      const prove::Event event = event_of(given);
      return prove::make_probability_job(context, given.search, event, {given.distribution, event});
    }
    Problem problem = problem_of(given);
    problem.difference = difference_of_sets;
    problem.source = [given, inputs = problem.all_inputs()] { return source_of(given, inputs); };
    return prove::make_search(context, given.search, std::move(problem));
  };
  kind.check = [](Context& context, const Options& options, JobCheck how) {
    const auto given = options.bind<Parameters>();
    if (given.distribution.is_simple()) return prove::check_search(given.search, problem_of(given));
    const prove::Event event = event_of(given);
    if (how.reads_all)
      prove::make_probability_job(context, given.search, event, {given.distribution, event});
  };
  kind.check_goal = [](const Options& options, const Document& state) {
    const auto given = options.bind<Parameters>();
    if (!given.distribution.is_simple()) return;  // What it has measured serves any goal.
    if (prove::trees::is_measure_state(state))
      return prove::trees::check_measure_goal(given.search, state);
    const Problem problem = problem_of(given);
    goal_change(prove::Goal(prove::Settings(given.search, problem)), state.as<prove::State>(),
                problem.domain);
  };
  kind.is_made_alone = true;
  return kind;
}

std::unique_ptr<Job> validity_job(Context& context, const Options& options) {
  const auto given = options.bind<prove::ValidityParameters>();
  require(given.files.size() >= 2,
          "give one or more models and then the table, as in: tessera validity net.h5 rows.csv");
  require(given.beta < 0.5,
          "--beta must be below 0.5, or any point could be valid for several classes");
  std::vector<prove::NamedModel> models;
  std::transform(given.files.begin(), given.files.end() - 1, std::back_inserter(models),
                 named_model);
  return prove::make_validity_job(context, given, models);
}

}  // namespace

std::optional<Problem> problem_in(const prove::PavingReader& paving) {
  const auto source = paving.file().record<std::optional<prove::ProblemSource>>("problem");
  if (!source) return std::nullopt;
  const Json job = paving.file().record("job").json();
  Options options(kind_of(job).options);
  options.set_recorded(Document(job.at("options")));
  Problem problem = job.at("command") == "compare"
                        ? problem_from<CompareParameters>(paving, *source, options)
                        : problem_from<InvertParameters>(paving, *source, options);
  const auto ends = [](const Variable& one) {
    return std::tuple(one.lower.lo, one.upper.hi, one.faces);
  };
  store::expect(std::ranges::equal(problem.domain, paving.domain(), {}, ends, ends),
                "its problem has another domain than its boxes");
  return problem;
}

Chart gap_chart(const std::filesystem::path& folder) {
  return store::undamaged(folder, [&] {
    const Manifest manifest = newest_manifest(folder);
    const std::string command = kind_of(manifest.record).help.name;
    if (command != "invert" && command != "compare")
      throw InputError(
          fmt::format("{} holds a job of tessera {}, and only invert and compare have a gap to "
                      "draw; use tessera info",
                      folder.string(), command));
    Chart chart = manifest.state.is_null() ? Chart()
                  : prove::probability_chart(manifest.state)
                      ? prove::probability_chart(manifest.state).value_or(Chart())
                  : prove::trees::is_measure_state(manifest.state)
                      ? prove::trees::measure_chart(manifest.state)
                      : manifest.state.as<prove::State>().anytime.chart();
    if (chart.panels.empty())
      throw InputError(
          folder.string() +
          " has no bounds against time yet; they come with the next checkpoint that its job saves");
    return chart;
  });
}

JobKind invert_kind() {
  return inversion_kind<InvertParameters, prove::InversionResult>(
      {"invert",
       "Prove where a formula or a model meets a condition (set inversion), or verify a property.",
       "tessera invert net.onnx --domain=-1:1 --where 'y0 >= 0.8' --gap 1e-3 -o net.h5"});
}

JobKind compare_kind() {
  return inversion_kind<CompareParameters, prove::ComparisonResult>(
      {"compare", "Prove on how much of a domain two models disagree, and where.",
       "tessera compare net.h5 tree.h5 --gap 0.01"});
}

JobKind validity_kind() {
  JobKind kind = job_kind<prove::ValidityParameters, prove::ValidityResult>(
      {"validity", "Prove on how much of its domain a classifier is confident, and rank several.",
       "tessera validity net.h5 patients.csv --beta 0.2"},
      {{"setup", "search"}, "the boxes, by a tighter gap"});
  kind.make = [](Context& context, Options& options) { return validity_job(context, options); };
  kind.check = [](Context& context, const Options& options, JobCheck how) {
    if (how.reads_all) validity_job(context, options);
  };
  return kind;
}

}  // namespace tessera
