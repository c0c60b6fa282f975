#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <sstream>

namespace tessera::cli {
namespace {

void declare(CLI::App& app, const Option& option, const std::string& group) {
  const std::string letter = option.letter != 0 ? std::string{'-', option.letter, ','} : "";
  const std::string names = option.positional ? option.name : letter + "--" + option.name;
  const std::string help =
      option.help + (option.fallback.empty() ? "" : " (default: " + option.fallback + ")");
  if (option.type == OptionType::flag) {
    app.add_flag(names, help)->group(group)->disable_flag_override();
    return;
  }
  app.add_option(names, CLI::callback_t{}, help)
      ->type_name(option.value_name)
      ->group(group)
      ->required(option.positional)
      ->multi_option_policy(option.type == OptionType::texts ? CLI::MultiOptionPolicy::TakeAll
                                                             : CLI::MultiOptionPolicy::Throw);
}

Options collect(const CLI::App& app, const Command& command) {
  Options options = command.defaults();
  for (const Option& option : options.declared()) {
    for (const std::string& typed :
         app.get_option(option.positional ? option.name : "--" + option.name)->results()) {
      options.set(option.name, typed);
    }
  }
  return options;
}

}  // namespace

Invocation parse_arguments(std::span<const char* const> arguments) {
  Invocation invocation;
  CLI::App app(
      "Tessera proves where a model or a formula takes given values, on CPUs, GPUs and clusters.",
      "tessera");
  app.set_version_flag("--version", "tessera " TESSERA_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 done, 2 bad usage or input, 75 stopped with a checkpoint, 1 anything else.");
  for (const Command& command : commands()) {
    CLI::App& sub = *app.add_subcommand(command.name, command.summary);
    sub.footer("Example:\n  " + command.example);
    for (const OptionGroup& group : command.groups) {
      for (const Option& option : group.options) declare(sub, option, group.title);
    }
    sub.add_flag("--json", invocation.json, "print the result as one JSON object");
    sub.add_flag("--quiet", invocation.quiet, "print no progress and no notices");
  }

  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    invocation.text = text.str();
    return invocation;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw InputError(std::string(error.what()) + "; see tessera " +
                     (chosen.empty() ? "" : chosen.front()->get_name() + " ") + "--help");
  }
  for (const Command& command : commands()) {
    if (!app.got_subcommand(command.name)) continue;
    invocation.command = &command;
    invocation.options = collect(*app.get_subcommand(command.name), command);
    return invocation;
  }
  throw InputError("give a command, such as invert; see tessera --help");
}

}  // namespace tessera::cli
