#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <sstream>

#include "commands/job_file.hpp"
#include "commands/sweep.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace tessera::cli {
namespace {

// The usage line names each argument as its help does, as in DATA... or [FILE].
struct HelpFormatter : CLI::Formatter {
  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_type_name();
  }
};

void declare(CLI::App& app, const Option& option, bool is_preset) {
  const std::string names =
      option.positional ? option.name
                        : (option.role == Option::Role::output ? "-o,--" : "--") + option.name;
  const std::string help =
      option.help +
      (option.default_text().empty() ? "" : " (default: " + option.default_text() + ")");
  const std::string& group = option.group;
  if (option.type == OptionType::flag) {
    app.add_flag(names, help)->group(group)->disable_flag_override(!is_preset);
    return;
  }
  const bool is_list = (option.type == OptionType::inputs && !option.is_named) ||
                       (option.type == OptionType::texts && option.positional);
  app.add_option(names, CLI::callback_t{}, help)
      ->expected(1, is_list ? 1 << 20 : 1)
      ->allow_extra_args(is_list)
      ->type_name(option.value_name)
      ->group(group)
      ->required(option.is_required())
      ->multi_option_policy(option.type == OptionType::texts || option.type == OptionType::inputs
                                ? CLI::MultiOptionPolicy::TakeAll
                                : CLI::MultiOptionPolicy::Throw);
}

Options collect(const CLI::App& app, const Command& command) {
  Options options(command.options);
  for (const Option& option : options.declared()) {
    std::vector<std::string> values =
        app.get_option(option.positional ? option.name : "--" + option.name)->results();
    if (values.empty() && command.presets.contains(option.name))
      values = command.presets.at(option.name);
    for (const std::string& typed : values) options.set(option.name, typed);
  }
  return options;
}

bool asks_for_sweep(std::string_view word) {
  word = word.substr(0, word.find('='));
  return word == "--vary" || word == "--folds" || word == "--group" || word == "--order-by";
}

// A job file, or the job that follows `sweep`, decides which flags there are, so it is read before
// they are parsed. The words that name such a job are taken out.
std::vector<Command> commands_for(std::vector<const char*>& arguments) {
  std::vector<Command> all = commands();
  if (arguments.size() < 3 ||
      std::ranges::count(job_file_commands(), arguments[1], &Command::name) == 0)
    return all;
  Command& command = *std::ranges::find(all, arguments[1], &Command::name);
  std::string name = arguments[1];
  for (std::size_t last = 2; last < std::min<std::size_t>(arguments.size(), 4); ++last) {
    if (const Command* sweep = sweep_command_named(name.append(" ").append(arguments[last]))) {
      command = *sweep;
      command.name = arguments[1];
      arguments.erase(arguments.begin() + 2,
                      arguments.begin() + static_cast<std::ptrdiff_t>(last) + 1);
      return all;
    }
  }
  if (name.starts_with("sweep train"))
    throw InputError(
        "say what to train, as in: tessera sweep train boost DATA; see tessera train --help");
  const auto rest = std::span(arguments).subspan(2);
  const auto file = std::ranges::find_if(rest, [&](const char* word) {
    return *word != '-' && (word == rest[0] || extension_of(word) == ".toml");
  });
  if (file != rest.end())
    command = with_job_file(arguments[1], *file, std::ranges::any_of(rest, asks_for_sweep));
  return all;
}

std::string usage_message(const CLI::App& app, const CLI::ParseError& error,
                          std::span<const char* const> arguments) {
  const CLI::App* level = &app;
  std::string chosen;
  std::size_t next = 1;
  for (; !level->get_subcommands().empty(); ++next) {
    level = level->get_subcommands().front();
    chosen += level->get_name() + " ";
  }
  std::vector<std::string> choices;
  for (const CLI::App* choice : level->get_subcommands(nullptr))
    choices.push_back(chosen + choice->get_name());
  std::string cause = error.what();
  if (!choices.empty() && next < arguments.size() && *arguments[next] != '-') {
    const std::string typed = chosen + arguments[next];
    cause = "there is no command " + quoted_text(typed) + " (is it " +
            quoted_text(nearest(typed, choices)) + "?)";
  } else if (chosen == "train ") {
    cause = "say what to train, as in: tessera train tsetlin DATA";
  }
  const bool takes_file = level->get_option_no_throw("job-file") != nullptr;
  return cause + "; see tessera " + chosen + (takes_file ? "JOB.toml " : "") + "--help";
}

}  // namespace

Invocation parse_arguments(std::span<const char* const> typed) {
  std::vector arguments(typed.begin(), typed.end());
  Invocation invocation;
  CLI::App app(
      "Tessera trains interpretable models, and proves things about models and formulas by set "
      "inversion and verification. It runs on CPUs, GPUs and MPI clusters, with deterministic "
      "results.",
      "tessera");
  app.formatter(std::make_shared<HelpFormatter>());
  app.set_version_flag("--version", "tessera " TESSERA_VERSION);
  app.add_flag_callback(
      "--name", [] { throw CLI::CallForVersion("Tessera", 0); },
      "Print this program's name, as VNN-LIB's solver interface asks.");
  app.require_subcommand(0, 1);
#if CLI11_VERSION_MAJOR * 100 + CLI11_VERSION_MINOR >= 205
  // It would wrap lines, and an example could then not be pasted.
  app.get_formatter()->right_column_width(1000);
  app.get_formatter()->footer_paragraph_width(1000);
#endif
  app.footer(
      "The exit status is 0 when done, 2 for bad usage or input, 75 when stopped with a "
      "checkpoint, and 1 for any other failure.");
  CLI::App& train =
      *app.add_subcommand("train",
                          "Train a model: trees, a forest, gradient boosting, a Tsetlin machine, a "
                          "neural network, ART, or an associative memory.")
           ->require_subcommand(1);
  std::vector<CLI::App*> subs;
  const std::vector<Command> all = commands_for(arguments);
  for (const Command& command : all) {
    const std::vector<std::string> words = split(command.name, ' ');
    CLI::App& sub = *subs.emplace_back(
        (words.size() > 1 ? train : app).add_subcommand(words.back(), command.summary));
    sub.footer("Example:\n  " + command.example);
    for (const Option& option : command.options)
      declare(sub, option, command.presets.contains(option.name));
    sub.add_flag("--json", invocation.json, "Print the result as one JSON object.")
        ->group("General");
    sub.add_flag("--quiet", invocation.quiet, "Print no progress and no notices.")
        ->group("General");
  }

  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    invocation.text = text.str();
    return invocation;
  } catch (const CLI::ParseError& error) {
    throw InputError(usage_message(app, error, arguments));
  }
  for (std::size_t i = 0; i < subs.size(); ++i) {
    if (!subs[i]->parsed()) continue;
    invocation.command = std::make_shared<Command>(all[i]);
    invocation.options = collect(*subs[i], all[i]);
    for (const auto& [name, flag] :
         {std::pair{"json", &invocation.json}, {"quiet", &invocation.quiet}}) {
      if (all[i].presets.contains(name) && subs[i]->count(std::string("--") + name) == 0)
        *flag = all[i].presets.at(name)[0] == "true";
    }
    return invocation;
  }
  throw InputError("give a command, such as invert or train; see tessera --help");
}

}  // namespace tessera::cli
