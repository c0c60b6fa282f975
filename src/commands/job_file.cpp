#include "commands/job_file.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "core/files.hpp"
#include "core/text.hpp"
#include "slurm/script.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

std::vector<JobFileUse> uses() {
  return {{{"run", "Run a command with the options in a TOML job file. Flags override them.",
            "tessera run jobs/examples/ring.toml --eps 1e-3"},
           {},
           nullptr},
          submit_use(),
          scale_use()};
}

struct JobFileParameters {
  void declare(Declarer& d) {
    d.group("Job file");
    d("job-file", path, "JOB.toml",
      "A TOML file with a command and its options. If it is given, --help lists that command's "
      "options too.")
        .as(OptionType::path)
        .argument();
  }

  std::string path;
};

Command without_file(const JobFileUse& use) {
  Command command{use, options_of<JobFileParameters>(),
                  [](const Frontend&, const Options&) -> Report {
                    throw InputError("give the job file first, or name it JOB.toml");
                  }};
  command.options.insert(command.options.end(), use.options.begin(), use.options.end());
  command.joins_ranks = use.run == nullptr;
  return command;
}

class JobFile {
 public:
  explicit JobFile(fs::path path) : path_(std::move(path)) {
    const std::string text = read_file(path_);
    try {
      table_ = toml::parse(text);
    } catch (const toml::parse_error& error) {
      throw at(error.source(), std::string(error.description()) +
                                   "; a job file is TOML in UTF-8, with texts in straight quotes, "
                                   "and backslashes only in single ones");
    }
    find_command();
    sections_ = {{"", command->options},
                 {"slurm", options_of<slurm::ScriptParameters>()},
                 {"scale", study_options()}};
    sections_[""].insert(sections_[""].end(),
                         {{"json", OptionType::flag}, {"quiet", OptionType::flag}});
    for (const auto& [key, node] : table_) {
      const std::string name(key.str());
      if (node.is_table() && !name.empty() && sections_.contains(name)) {
        for (const auto& [inner, value] : *node.as_table())
          take(name, std::string(inner.str()), value);
      } else if (node.is_table()) {
        throw at(node.source(), fmt::format("there is no section [{}]; did you mean [{}]?", name,
                                            nearest(name, {"slurm", "scale"})));
      } else if (name != "command") {
        take("", name, node);
      }
    }
  }

  const Command* command = nullptr;
  std::map<std::string, Command::Presets> values;  // by section

 private:
  [[nodiscard]] InputError at(const toml::source_region& place, const std::string& message) const {
    return InputError(fmt::format("{}:{}: {}", path_.string(), place.begin.line, message));
  }

  void find_command() {
    const toml::value<std::string>* name = table_.get_as<std::string>("command");
    if (name == nullptr)
      throw InputError(path_.string() +
                       " must name its command above any section, as in: command = \"train tree\"");
    std::vector<std::string> names = names_of(commands());
    for (const JobFileUse& use : uses()) std::erase(names, use.name);
    if (std::ranges::count(names, name->get()) == 0)
      throw at(name->source(), fmt::format("a job file has no command {}; did you mean '{}'?",
                                           quoted_text(name->get()), nearest(name->get(), names)));
    command = &command_named(name->get());
  }

  [[nodiscard]] std::string cure(const std::string& section, const std::string& name) const {
    for (const auto& [other, options] : sections_) {
      if (std::ranges::count(options, name, &Option::name) > 0)
        return other.empty() ? "it belongs above the first section"
                             : "it belongs under [" + other + "]";
    }
    return fmt::format("did you mean '{}'?{}", nearest(name, names_of(sections_.at(section))),
                       section == "slurm"
                           ? " Slurm's other options go in a list, as in sbatch = [\"--qos=long\"]"
                           : "");
  }

  [[nodiscard]] std::string typed(const Option& option, const toml::node& node) const {
    if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
    if (!node.is_value()) throw at(node.source(), option.name + " takes no list or table here");
    std::ostringstream text;
    node.visit([&](const auto& value) {
      if constexpr (toml::is_value<decltype(value)>) text << std::boolalpha << value.get();
    });
    if (text.view().find('\0') != std::string::npos)
      throw at(node.source(), option.name + " has a NUL character");
    const bool is_path = (option.is_input() || option.type == OptionType::path) &&
                         !text.view().empty() && text.view() != "-";
    if (!is_path) return text.str();
    const auto [name, path] = option.name_and_path(text.str());
    return name + (path_.parent_path() / path).string();
  }

  void take(const std::string& section, const std::string& name, const toml::node& node) {
    const std::vector<Option>& options = sections_[section];
    const auto option = std::ranges::find(options, name, &Option::name);
    if (option == options.end())
      throw at(node.source(), fmt::format("{} has no key {}; {}",
                                          section.empty() ? command->name : "[" + section + "]",
                                          quoted_text(name), cure(section, name)));
    std::vector<std::string>& all = values[section][name];
    const bool repeats = option->type == OptionType::texts || option->type == OptionType::inputs;
    const bool has_commas = option->value_name.find(',') != std::string::npos;
    if (node.is_array() && (repeats || has_commas)) {
      for (const toml::node& one : *node.as_array()) all.push_back(typed(*option, one));
      if (!repeats) all = {join(all, ",")};
    } else {
      all = {typed(*option, node)};
    }
    try {
      for (const std::string& one : all) Options({*option}).set(name, one);
    } catch (const InputError& error) {
      throw at(node.source(), error.what());
    }
  }

  fs::path path_;
  toml::table table_;
  std::map<std::string, std::vector<Option>> sections_;
};

}  // namespace

std::vector<Command> job_file_commands() {
  std::vector<Command> all;
  for (const JobFileUse& use : uses()) all.push_back(without_file(use));
  return all;
}

Command with_job_file(const std::string& name, const fs::path& path) {
  const std::vector<JobFileUse> all = uses();
  const JobFileUse use = *std::ranges::find(all, name, &JobFileUse::name);
  JobFile file(path);
  Command command = without_file(use);
  command.presets = file.values[""];
  for (const Option& option : use.options) {
    const Command::Presets& section = file.values[lower_case(option.group)];
    if (section.contains(option.name)) command.presets[option.name] = section.at(option.name);
  }
  for (Option option : file.command->options) {
    option.positional = false;
    if (use.explain != nullptr) use.explain(option);
    command.options.push_back(std::move(option));
  }
  command.runs_job = use.run == nullptr && file.command->runs_job;
  command.run = [use, inner = file.command, path, presets = command.presets](
                    const Frontend& frontend, Options options) {
    // Either of these as a flag replaces the other in the file.
    for (const auto& [one, other] : {std::pair{"ranks", "nodes"}, {"nodes", "ranks"}}) {
      if (options.has(Option{one}) && !presets.contains(one))
        options.clear(presets.contains(other) ? other : "");
    }
    const Options own = options.only(inner->options);
    if (std::error_code absent; fs::equivalent(own.output(), path, absent))
      throw InputError("the output would replace the job file; choose another path");
    for (const Option& option : own.declared()) {
      if (option.is_required() && !own.has(option))
        throw InputError(
            fmt::format("{} lacks the key '{}': {}", path.string(), option.name, option.help));
    }
    return use.run == nullptr ? inner->run(frontend, own) : use.run(frontend, *inner, options);
  };
  return command;
}

std::string job_file_of(const Options& options) { return options.bind<JobFileParameters>().path; }

fs::path beside_job_file(const Options& options, const std::string& extension) {
  return fs::absolute(job_file_of(options)).lexically_normal().replace_extension(extension);
}

}  // namespace tessera
