#include "commands/job_file.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "commands/sweep.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "jobs/grid.hpp"
#include "jobs/sweep.hpp"
#include "slurm/script.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

std::vector<JobFileUse> uses() {
  return {{{"run", "Run a command with the options in a TOML job file. Flags override them.",
            "tessera run jobs/examples/ring.toml --eps 1e-3"},
           {},
           nullptr},
          {{"sweep",
            "Run a job with many settings, cross-validate them, and refit the best. The job comes "
            "from a TOML file, or follows as in: tessera sweep train boost DATA.",
            "tessera sweep job.toml --vary max-depth=4,6,8 --vary l2=0.1,1 --folds 5 -o best.h5"},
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
  JobFile(fs::path path, bool sweeps) : path_(std::move(path)) {
    const std::string text = read_file(path_);
    try {
      table_ = toml::parse(text);
    } catch (const toml::parse_error& error) {
      throw at(error.source(), std::string(error.description()) +
                                   "; a job file is TOML in UTF-8, with texts in straight quotes, "
                                   "and backslashes only in single ones");
    }
    find_command(sweeps || table_.contains("sweep"));
    sections_ = {{"", command->options},
                 {"sweep", swept != nullptr ? options_for_sweeping(*swept) : std::vector<Option>()},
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
                                            nearest(name, {"slurm", "scale", "sweep"})));
      } else if (name != "command") {
        take("", name, node);
      }
    }
  }

  const Command* command = nullptr;
  const JobKind* swept = nullptr;                  // If the command is a sweep, it is of this job.
  std::map<std::string, Command::Presets> values;  // by section

 private:
  [[nodiscard]] InputError at(const toml::source_region& place, const std::string& message) const {
    return InputError(fmt::format("{}:{}: {}", path_.string(), place.begin.line, message));
  }

  void find_command(bool sweeps) {
    const toml::value<std::string>* name = table_.get_as<std::string>("command");
    if (name == nullptr)
      throw InputError(path_.string() +
                       " must name its command above any section, as in: command = \"train tree\"");
    std::vector<std::string> names = names_of(commands());
    for (const JobFileUse& use : uses()) std::erase(names, use.name);
    if (std::ranges::count(names, name->get()) == 0)
      throw at(name->source(), fmt::format("a job file has no command {}; did you mean '{}'?",
                                           quoted_text(name->get()), nearest(name->get(), names)));
    swept = sweeps ? kind_named(name->get()) : nullptr;
    if (sweeps && swept == nullptr)
      throw at(name->source(),
               name->get() + " is no job that trains or proves, so it has no sweep");
    command = &command_named((sweeps ? "sweep " : "") + name->get());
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

  // In the table [sweep.vary], each key is an option, and has a list of values or a range.
  [[nodiscard]] std::vector<std::string> varied_in(const toml::table& table) const {
    std::map<toml::source_position, std::string> in_order;
    for (const auto& [key, node] : table) {
      const Option plain{std::string(key.str())};
      std::string& text = in_order[node.source().begin] = plain.name + "=";
      if (!node.is_array()) {
        text += typed(plain, node);
        continue;
      }
      for (const toml::node& value : *node.as_array()) {
        std::vector<std::string> parts;
        if (!value.is_array()) parts.push_back(typed(plain, value));
        for (std::size_t i = 0; value.is_array() && i < value.as_array()->size(); ++i)
          parts.push_back(typed(plain, (*value.as_array())[i]));
        if (join(parts, ",").find(';') != std::string::npos)
          throw at(value.source(), "a value of " + plain.name + " cannot hold a semicolon");
        text += join(parts, ",") + ";";
      }
    }
    std::vector<std::string> all;
    all.reserve(in_order.size());
    for (const auto& [place, text] : in_order) all.push_back(text);
    return all;
  }

  void take(const std::string& section, const std::string& name, const toml::node& node) {
    const std::vector<Option>& options = sections_[section];
    const auto option = std::ranges::find(options, name, &Option::name);
    if (option == options.end())
      throw at(node.source(), fmt::format("{} has no key {}; {}",
                                          section.empty() ? command->name : "[" + section + "]",
                                          quoted_text(name), cure(section, name)));
    std::vector<std::string>& all = values[section == "sweep" ? "" : section][name];
    const bool is_varied = swept != nullptr && name == "vary";
    const bool repeats = option->type == OptionType::texts || option->type == OptionType::inputs;
    const bool has_commas = option->value_name.find(',') != std::string::npos;
    if (is_varied && node.is_table()) {
      all = varied_in(*node.as_table());
    } else if (node.is_array() && (repeats || has_commas)) {
      for (const toml::node& one : *node.as_array()) all.push_back(typed(*option, one));
      if (!repeats) all = {join(all, ",")};
    } else {
      all = {typed(*option, node)};
    }
    try {
      for (const std::string& one : all) Options({*option}).set(name, one);
      for (std::size_t i = 0; is_varied && i < all.size(); ++i)
        all[i] = Varied::within(path_.parent_path(), all[i], variable_options(*swept));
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
  for (const JobFileUse& use : uses()) {
    all.push_back(without_file(use));
    if (use.name == "sweep")
      std::ranges::copy(options_for_sweeping(*kind_named("train boost")),
                        std::back_inserter(all.back().options));
  }
  return all;
}

Command with_job_file(const std::string& name, const fs::path& path, bool sweeps) {
  const std::vector<JobFileUse> all = uses();
  const JobFileUse use = *std::ranges::find(all, name, &JobFileUse::name);
  JobFile file(path, sweeps || name == "sweep");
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
  command.run = [use, inner = file.command, swept = file.swept, path, presets = command.presets](
                    const Frontend& frontend, Options options) {
    // Either of these as a flag replaces the other in the file.
    for (const auto& [one, other] : {std::pair{"ranks", "nodes"}, {"nodes", "ranks"}}) {
      if (options.has(Option{one}) && !presets.contains(one))
        options.clear(presets.contains(other) ? other : "");
    }
    if (swept != nullptr) anchor_varied_paths(*swept, options);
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
