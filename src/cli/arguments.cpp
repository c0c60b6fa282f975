#include "cli/arguments.hpp"

#include <CLI/CLI.hpp>
#include <sstream>

#include "core/text.hpp"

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
  const bool is_list = option.type == OptionType::inputs;
  app.add_option(names, CLI::callback_t{}, help)
      ->expected(1, is_list ? 1 << 20 : 1)
      ->allow_extra_args(is_list)
      ->type_name(option.value_name)
      ->group(group)
      ->required(option.positional && !option.value_name.starts_with('['))
      ->multi_option_policy(option.type == OptionType::texts || is_list
                                ? CLI::MultiOptionPolicy::TakeAll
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
      "Tessera trains models that people can read, and proves where a model or a formula takes "
      "given values.",
      "tessera");
  app.set_version_flag("--version", "tessera " TESSERA_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit status: 0 done, 2 bad usage or input, 75 stopped with a checkpoint, 1 anything else.");
  CLI::App& train =
      *app.add_subcommand("train", "Train a model of some kind")->require_subcommand(1);
  std::vector<CLI::App*> subs;
  for (const Command& command : commands()) {
    const std::vector<std::string> words = split(command.name, ' ');
    CLI::App& sub = *subs.emplace_back(
        (words.size() > 1 ? train : app).add_subcommand(words.back(), command.summary));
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
    std::string chosen;
    for (const CLI::App* level = &app; !level->get_subcommands().empty();) {
      level = level->get_subcommands().front();
      chosen += level->get_name() + " ";
    }
    throw InputError((chosen == "train " ? "say what to train, as in: tessera train tsetlin DATA"
                                         : std::string(error.what())) +
                     "; see tessera " + chosen + "--help");
  }
  for (std::size_t i = 0; i < subs.size(); ++i) {
    if (!subs[i]->parsed()) continue;
    invocation.command = &commands()[i];
    invocation.options = collect(*subs[i], commands()[i]);
    return invocation;
  }
  throw InputError("give a command, such as invert or train; see tessera --help");
}

}  // namespace tessera::cli
