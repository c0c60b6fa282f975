#include "api/commands.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <fstream>
#include "api/job_file.hpp"
#include "api/memories.hpp"
#include "api/models.hpp"
#include "api/pavings.hpp"
#include "api/proofs.hpp"
#include "art/train.hpp"
#include "clique/train.hpp"
#include "core/environment.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "datasets/first_revision.hpp"
#include "hopfield/train.hpp"
#include "jobs/input_watch.hpp"
#include "jobs/relocate.hpp"
#include "mlp/train.hpp"
#include "model/memory.hpp"
#include "store/damage.hpp"
#include "tree/train.hpp"
#include "tsetlin/train.hpp"

namespace tessera {
namespace {

Command job_command(const JobKind& kind) {
  return {kind.command,
          kind.summary,
          kind.example,
          {{"Job", kind.options()},
           {"Checkpoints", runner_options()},
           {"Resources", Context::options()}},
          true,
          [&kind](const Frontend& frontend, const Options& options) {
            Context context(frontend.cluster, options, frontend.notify);
            return run_job(context, kind, options.only(kind.options()), options,
                           frontend.supervision);
          }};
}

// Those of any engine that a checkpoint may go on under another value of.
std::vector<Option> changeable_options() {
  std::vector<Option> found;
  for (const JobKind& kind : job_kinds()) {
    for (Option& option : kind.options()) {
      if (option.defines_job || std::ranges::count(found, option.name, &Option::name) > 0) continue;
      option.fallback.clear();
      if (option.name == "output") option.help = "write the result here, not where the job said";
      found.push_back(option);
    }
  }
  return found;
}

Report resume(const Frontend& frontend, const Options& given) {
  Context context(frontend.cluster, given, frontend.notify);
  const std::string& folder = given.text("checkpoint");
  Json record;
  if (frontend.cluster.is_root()) {
    const Manifest manifest = newest_manifest(folder);
    record = manifest.record;
    store::blame(folder, [&] {
      record["options"] = relocated_options(manifest, folder, kind_of(record).options());
      const Json output = record["options"].value("output", Json());
      if (output != manifest.record["options"].value("output", Json()) && !given.has("output"))
        context.notice("the job's files have moved, so its result goes to " +
                       output.get<std::string>());
    });
  }
  record = Json::parse(
      frontend.cluster.broadcast(record.dump(-1, ' ', false, Json::error_handler_t::replace)));
  const JobKind& kind = *store::undamaged(folder, [&] { return &kind_of(record); });
  Options options(kind.options());
  store::blame(folder, [&] {
    options.set_from_json(record.at("options"));
    for (const Option& option : options.declared())
      store::expect(!is_required(option) || options.has(option.name), "its job lacks an input");
  });
  for (const Option& option : changeable_options()) {
    if (!given.has(option.name)) continue;
    if (std::ranges::count(options.declared(), option.name, &Option::name) == 0)
      throw InputError(fmt::format("{} holds a job of tessera {}, which takes no --{}", folder,
                                   kind.command, option.name));
    options.set(option.name, option.type == OptionType::count
                                 ? std::to_string(given.integer(option.name))
                                 : given.text(option.name));
  }
  if (given.flag("so-far") && !given.has("output"))
    throw InputError("--so-far needs -o FILE, for the model");
  return run_job(context, kind, options, given, frontend.supervision,
                 given.flag("so-far")  ? Launch::so_far
                 : given.has("output") ? Launch::resume_elsewhere
                                       : Launch::resume);
}

Command resume_command() {
  std::vector<Option> options = runner_options();
  std::erase_if(options, [](const Option& option) { return option.name == "no-autosave"; });
  for (Option& option : options) {
    if (option.name != "checkpoint") continue;
    option.positional = true;
    option.help = "the job's checkpoint folder";
  }
  options.push_back({"so-far", OptionType::flag, "",
                     "train no further, write the model that the checkpoint holds to -o, and leave "
                     "the folder as it is"});
  return {
      "resume",
      "Go on with a job from its checkpoint, on any ranks or device",
      "tessera resume run1",
      {{"Checkpoints", options}, {"Job", changeable_options()}, {"Resources", Context::options()}},
      true,
      resume};
}

// A pipe cannot be read twice, and a model that is trained further keeps its columns.
template <datasets::Reading (*ReadingOf)(const Options&)>
std::string reread(Context& context, const Options& options) {
  const std::vector<std::string> paths = options.texts("data");
  if (options.has("from") || options.has("add-to") ||
      !context.cluster().first_given(std::ranges::any_of(paths, is_pipe) ? "pipe" : "").empty())
    return {};
  return reading_difference(datasets::readers_of(context), paths, ReadingOf(options));
}

datasets::Reading reading_to_learn(const Options& options) { return datasets::Reading(options); }

std::vector<JobKind> with_rereading(std::vector<JobKind> kinds) {
  for (JobKind& kind : kinds) {
    if (!kind.command.starts_with("train ")) continue;
    kind.rereading = kind.command == "train clique"     ? reread<clique::reading_of>
                     : kind.command == "train hopfield" ? reread<reading_to_store>
                                                        : reread<reading_to_learn>;
  }
  return kinds;
}

// The runner does the same for a job.
Command watching_inputs(Command command) {
  command.run = [run = command.run](const Frontend& frontend, const Options& options) {
    std::optional<InputWatch> inputs;
    if (frontend.cluster.is_root()) inputs.emplace(options);
    Report report = run(frontend, options);
    if (inputs) inputs->check();
    return report;
  };
  return command;
}

}  // namespace

void Frontend::tell(const std::vector<std::string>& notices) const {
  if (notify) std::ranges::for_each(notices, notify);
}

Options Command::defaults() const {
  std::vector<Option> all;
  for (const OptionGroup& group : groups)
    all.insert(all.end(), group.options.begin(), group.options.end());
  return Options(all);
}

std::vector<std::string> Command::line(const Options& options) const {
  std::vector<std::string> words = split(name, ' ');
  words.insert(words.begin(), this_program());
  std::ranges::copy(options.arguments(), std::back_inserter(words));
  return words;
}

const std::vector<JobKind>& job_kinds() {
  static const std::vector<JobKind> kinds = with_rereading(
      {invert_kind(), compare_kind(), validity_kind(), tsetlin::train_kind(), tree::train_kind(),
       tree::forest_kind(), tree::boost_kind(), mlp::train_kind(), art::train_kind(),
       art::map_kind(), clique::train_kind(), hopfield::train_kind(), capacity_kind()});
  return kinds;
}

const JobKind* kind_named(const std::string& command) {
  const auto found = std::ranges::find(job_kinds(), command, &JobKind::command);
  return found == job_kinds().end() ? nullptr : &*found;
}

const JobKind& kind_of(const Json& record) {
  if (const JobKind* kind = kind_named(record.at("command"))) return *kind;
  throw InputError(
      fmt::format("this Tessera has no command {}; use a newer one", record.at("command").dump()));
}

Command::Run blaming(const char* input, const Command::Run& run) {
  return [input, run](const Frontend& frontend, const Options& options) {
    return store::undamaged(options.text(input), [&] { return run(frontend, options); });
  };
}

bool is_required(const Option& option) {
  return option.positional && !option.value_name.starts_with('[');
}

std::string output_beside(const Options& options, const std::string& input,
                          const std::vector<std::string>& endings, const std::string& mark) {
  std::string output = options.text_or("output");
  if (output.empty()) {
    if (is_lent_name(options.to_json().at(input)))
      throw InputError(options.text(input) + " is in memory, so give an output to write to");
    output = std::filesystem::path(options.text(input)).replace_extension(endings[0]);
    std::string start(1024, '\0');
    if (std::ifstream(output).read(start.data(), std::ssize(start)).gcount() > 0 &&
        start.find(mark) == std::string::npos)
      throw InputError(output + " is there already, and is not such a file of Tessera's; give -o");
  }
  if (std::ranges::count(endings, extension_of(output)) == 0)
    throw InputError(fmt::format("-o {} must end in {}", output, join(endings, " or ")));
  require_new_output(Options(options).set("output", output), Written::own);
  return output;
}

const std::vector<Command>& commands() {
  static const std::vector<Command> all = [] {
    std::vector<Command> list;
    for (const JobKind& kind : job_kinds()) list.push_back(job_command(kind));
    std::ranges::copy(job_file_commands(), std::back_inserter(list));
    list.insert(list.end(), {resume_command(), attend_command()});
    for (const Command& command :
         {predict_command(), evaluate_command(), recall_command(), explain_command(),
          convert_command(), generate_command(), info_command(), query_command(), plot_command(),
          report_command(), export_command(), doctor_command()})
      list.push_back(watching_inputs(command));
    return list;
  }();
  return all;
}

const Command& command_named(const std::string& name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  if (found != commands().end()) return *found;
  throw InputError(fmt::format("there is no command {}; is it {}?", quoted_text(name),
                               quoted_text(nearest(name, names_of(commands())))));
}

}  // namespace tessera
