#include "commands/commands.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <fstream>
#include "commands/job_file.hpp"
#include "commands/sweep.hpp"
#include "core/environment.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "jobs/input_watch.hpp"
#include "learn/learners.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

const std::vector<JobKind>& job_kinds() {
  static const std::vector<JobKind> all = [] {
    std::vector<JobKind> kinds;
    for (const LearnerKind& learner : learners()) kinds.push_back(learner.job);
    kinds.insert(kinds.end(), {invert_kind(), verify_kind(), optimize_kind(), compare_kind(),
                               validity_kind(), capacity_kind()});
    return kinds;
  }();
  return all;
}

}  // namespace

Command job_command(const JobKind& kind) {
  std::vector<Option> options = kind.options;
  for (const auto& more : {options_of<CheckpointParameters>(), options_of<Resources>()})
    options.insert(options.end(), more.begin(), more.end());
  const auto run = [&kind](const Frontend& frontend, const Options& given) {
    Context context(frontend.cluster, given.bind<Resources>(), frontend.notify);
    return run_job(context, kind, given.only(kind.options), given.bind<CheckpointParameters>(),
                   frontend.supervision);
  };
  return {kind.help, options, run, true};
}

void Frontend::tell(const std::vector<std::string>& notices) const {
  if (notify) std::ranges::for_each(notices, notify);
}

std::vector<std::string> Command::line(const Options& given) const {
  std::vector<std::string> words = split(name, ' ');
  words.insert(words.begin(), this_program());
  std::ranges::copy(given.arguments(), std::back_inserter(words));
  return words;
}

Command plain_command(CommandHelp help, std::vector<Option> options, Runs where,
                      const Command::Run& run) {
  const auto watched = [where, run](Frontend frontend, const Options& given) -> Report {
    frontend.inputs = given.input_files();
    if (!frontend.cluster.is_root())
      return where == Runs::on_all_ranks ? run(frontend, given) : Report{};
    InputWatch inputs(given);
    Report report =
        where == Runs::on_stored_file
            ? store::undamaged(frontend.inputs.at(0), [&] { return run(frontend, given); })
            : run(frontend, given);
    inputs.check();
    return report;
  };
  return {std::move(help), std::move(options), watched};
}

const JobKind* kind_named(const std::string& command) {
  const auto found =
      std::ranges::find(job_kinds(), command, [](const JobKind& kind) { return kind.help.name; });
  return found == job_kinds().end() ? sweep_named(command) : &*found;
}

const JobKind& kind_of(const Json& record) {
  if (const JobKind* kind = kind_named(record.at("command"))) return *kind;
  throw InputError(
      fmt::format("this Tessera has no command {}; use a newer one", record.at("command").dump()));
}

std::string output_beside(const Frontend& frontend, const std::string& input, std::string output,
                          const std::vector<std::string>& endings, const std::string& mark) {
  if (output.empty()) {
    if (is_memory_file(input) || is_borrowed_name(input))
      throw InputError(input + " is in memory, so give an output to write to");
    output = std::filesystem::path(input).replace_extension(endings[0]);
    std::string start(1024, '\0');
    if (std::ifstream(output).read(start.data(), std::ssize(start)).gcount() > 0 &&
        start.find(mark) == std::string::npos)
      throw InputError(output + " is there already, and is not such a file of Tessera's; give -o");
  }
  if (std::ranges::count(endings, extension_of(output)) == 0)
    throw InputError(fmt::format("-o {} must end in {}", output, join(endings, " or ")));
  frontend.check_output(output, Written::own);
  return output;
}

Report wrote(const char* key, const char* label, const std::string& path) {
  return {Document(Json{{key, path}}), {{{label, path}}}};
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all = [] {
    std::vector<Command> list;
    for (const JobKind& kind : job_kinds()) list.push_back(job_command(kind));
    list.insert(list.end(), {predict_command(), evaluate_command(), explain_command(),
                             recall_command(), query_command(), info_command(), plot_command(),
                             report_command(), export_command(), convert_command(),
                             generate_command(), resume_command(job_kinds())});
    std::ranges::copy(job_file_commands(), std::back_inserter(list));
    list.insert(list.end(), {attend_command(), supports_command(), doctor_command()});
    return list;
  }();
  return all;
}

const Command& command_named(const std::string& name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  if (found != commands().end()) return *found;
  if (const Command* sweep = sweep_command_named(name)) return *sweep;
  throw InputError(fmt::format("there is no command {}; is it {}?", quoted_text(name),
                               quoted_text(nearest(name, names_of(commands())))));
}

}  // namespace tessera
