#include "slurm/script.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"
#include "slurm/attend.hpp"
#include "slurm/queue.hpp"

namespace tessera::slurm {
namespace {

using Words = std::vector<std::string>;

bool is_control(unsigned char c) { return std::iscntrl(c) != 0; }

// sbatch splits these lines by rules of its own, and expands nothing.
std::string directive(const std::string& start, const std::string& value = {}) {
  if (std::ranges::any_of(start + value, is_control))
    throw InputError(
        fmt::format("{} cannot be given to Slurm, as it has a line end or a control character",
                    quoted_text(start + value)));
  if (value.find_first_of(" \"'\\#") == std::string::npos) return "#SBATCH " + start + value + "\n";
  return fmt::format("#SBATCH {}\"{}\"\n", start,
                     replaced(replaced(value, "\\", "\\\\"), "\"", "\\\""));
}

std::string further_directive(const std::string& typed) {
  if (!typed.starts_with('-') || typed.find(" --") != std::string::npos)
    throw InputError("--sbatch takes one of sbatch's options at a time, such as --qos=long, not " +
                     quoted_text(typed));
  const std::size_t value = std::min(typed.find_first_of("= "), typed.size() - 1) + 1;
  return directive(typed.substr(0, value), typed.substr(value));
}

std::string resources(const Batch& batch, const Options& options) {
  if (options.has("time") && !seconds_in(options.text("time")))
    throw InputError("--time must be minutes, H:MM:SS or D-HH:MM:SS, not " +
                     quoted_text(options.text("time")));
  const auto number = [&](const char* name) { return std::to_string(options.integer(name)); };
  if (options.has("gpu-type") && !options.has("gpus-per-node"))
    throw InputError("--gpu-type needs --gpus-per-node");
  std::string lines;
  const bool per_node =
      batch.ranks == 0 || options.has("ranks-per-node") || options.has("gpus-per-node");
  const std::int64_t each = options.has("ranks-per-node")  ? options.integer("ranks-per-node")
                            : options.has("gpus-per-node") ? options.integer("gpus-per-node")
                                                           : 1;
  if (batch.ranks > 0) lines += directive("--ntasks=", std::to_string(batch.ranks));
  if (per_node) {
    lines += directive("--nodes=", batch.ranks > 0 ? std::to_string((batch.ranks + each - 1) / each)
                                                   : number("nodes"));
    lines += directive("--ntasks-per-node=", std::to_string(each));
  }
  if (options.has("gpus-per-node"))
    lines += directive("--gres=",
                       "gpu:" + (options.has("gpu-type") ? options.text("gpu-type") + ":" : "") +
                           number("gpus-per-node"));
  if (options.has("cpus-per-rank")) lines += directive("--cpus-per-task=", number("cpus-per-rank"));
  if (options.has("mem")) {
    if (options.integer("mem") < 1 << 20) throw InputError("--mem needs a unit, as in 64G");
    const std::int64_t mebibytes = ((options.integer("mem") - 1) >> 20) + 1;
    lines += directive("--mem=", mebibytes % 1024 == 0 ? fmt::format("{}G", mebibytes / 1024)
                                                       : fmt::format("{}M", mebibytes));
  }
  for (const std::string name : {"time", "partition", "account"}) {
    if (options.has(name)) lines += directive("--" + name + "=", options.text(name));
  }
  return lines;
}

std::string surroundings(const Options& options) {
  std::string lines = "export SLURM_EXPORT_ENV=ALL\n";  // or srun inherits sbatch's --export=NONE
  Words modules = split(replaced(join(options.texts("modules"), " "), ",", " "), ' ');
  std::erase(modules, "");
  if (!modules.empty()) lines += "module load " + shell_line(modules) + " || exit\n";
  for (const std::string& setting : options.texts("env")) {
    const std::string name = setting.substr(0, setting.find('='));
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (name.empty() || name == setting || !std::ranges::all_of(name, is_plain))
      throw InputError("--env must be NAME=VALUE, not " + quoted_text(setting));
    lines += fmt::format("export {}={}\n", name, shell_word(setting.substr(name.size() + 1)));
  }
  // srun has not taken this from its allocation since Slurm 22.05.
  if (options.has("cpus-per-rank")) lines += "export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK\n";
  return lines;
}

// Each option has a line, with its value.
std::string command_lines(const Words& command) {
  std::string lines = "  " + shell_word(command[0]);
  for (const std::string& word : std::span(command).subspan(1))
    lines +=
        (word.starts_with("--") || word.starts_with('/') ? " \\\n    " : " ") + shell_line({word});
  return lines;
}

}  // namespace

std::vector<Option> script_options() {
  using enum OptionType;
  std::vector<Option> options{
      {"nodes", count, "N", "to run on", "1"},
      {"gpus-per-node", count, "N", "on each node"},
      {"gpu-type", text, "NAME", "of those, such as a100"},
      {"ranks-per-node", count, "N", "on each node (default: one for each GPU, or 1)"},
      {"cpus-per-rank", count, "N", "for each rank's threads"},
      {"mem", size, "SIZE", "memory of each node, such as 64G"},
      {"time", text, "TIME", "the limit of one allocation: minutes, H:MM:SS or D-HH:MM:SS"},
      {"partition", text, "NAME", "to queue in"},
      {"account", text, "NAME", "to charge"},
      {"modules", texts, "NAME", "to load; may repeat"},
      {"env", texts, "NAME=VALUE", "to export; may repeat"},
      {"sbatch", texts, "OPTION",
       "any other of sbatch's options, as in --sbatch=--qos=long; may repeat"},
      {"launcher", text, "WORDS", "srun or mpirun, with any flags (default: srun --mpi=pmix)"},
      {"name", text, "NAME", "in the queue (default: the job file's)"},
      {"log", path, "FILE", "that all output is added to (default: beside the job file)"},
      {"chain", flag, "", "go on in new jobs, where the site forbids requeueing"}};
  for (const Option& option : patience_options()) options.push_back(option);
  return options;
}

Words launcher_of(const Options& options, const std::string& otherwise) {
  Words words = split(options.text_or("launcher", otherwise), ' ');
  std::erase(words, "");
  const std::string program = words.empty() ? "" : std::filesystem::path(words[0]).filename();
  if (program == "srun") {
    words.insert(words.begin() + 1, "--kill-on-bad-exit=1");
  } else if (!program.starts_with("mpirun") && !program.starts_with("mpiexec")) {
    throw InputError("--launcher must start with srun, mpirun or mpiexec");
  } else if (options.text_or("launcher").find("-bind-to") == std::string::npos) {
    words.insert(words.begin() + 1,
                 {"--bind-to", "none"});  // a rank's threads need more than one core
  }
  return words;
}

std::string script_for(const Batch& batch, const Options& options) {
  std::string name = batch.name;
  std::ranges::replace_if(name, is_control, ' ');
  // Slurm cannot be told of such a log, so the script opens it.
  const std::string log = batch.log;
  const bool opens_log =
      std::ranges::any_of(log, is_control) || log.find('\\') != std::string::npos;
  // A login shell has the command `module`.
  std::string script = options.has("modules") ? "#!/bin/bash -l\n" : "#!/bin/bash\n";
  script += directive("--job-name=", name) + resources(batch, options) +
            directive("--output=", opens_log ? "/dev/null" : replaced(log, "%", "%%")) +
            directive("--open-mode=append") +
            directive(options.flag("chain") ? "--no-requeue" : "--requeue");
  for (const std::string& typed : options.texts("sbatch")) script += further_directive(typed);
  script +=
      "\n" + (opens_log ? "exec >>" + shell_word(log) + " 2>&1\n" : "") + surroundings(options);

  const std::string launcher = shell_line(launcher_of(options, "srun --mpi=pmix"));
  if (batch.checkpoint.empty())
    return script +
           fmt::format("exec {} \\\n{}{}\n", launcher, command_lines(batch.command),
                       batch.printed.empty() ? "" : " \\\n  >" + shell_word(batch.printed));
  const double limit = seconds_in(options.text_or("time")).value_or(0);  // 0 is none
  if (limit > 0 && options.real_or("warning", 0) >= limit)
    throw InputError("--warning must be shorter than --time");
  Words attend = options.only(patience_options()).arguments();
  attend.insert(attend.begin(), {batch.command[0], "attend", "--checkpoint=" + batch.checkpoint});
  return script + fmt::format(
                      "# `attend` stops the job before the time limit, and queues it again until "
                      "it is done.\n"
                      "exec {} --script=\"$0\" -- \\\n  {} \\\n{}\n",
                      shell_line(attend), launcher, command_lines(batch.command));
}

}  // namespace tessera::slurm
