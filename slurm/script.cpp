#include "slurm/script.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/options.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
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

std::string resources(const Batch& batch, const ScriptParameters& given) {
  require(given.time.empty() || seconds_in(given.time).has_value(),
          "--time must be minutes, H:MM:SS or D-HH:MM:SS, not " + quoted_text(given.time));
  require(given.gpu_type.empty() || given.gpus_per_node.has_value(),
          "--gpu-type needs --gpus-per-node");
  std::string lines;
  const std::int64_t each = given.node_ranks();
  if (batch.ranks > 0) lines += directive("--ntasks=", std::to_string(batch.ranks));
  if (batch.ranks == 0 || given.ranks_per_node || given.gpus_per_node) {
    lines += directive("--nodes=", std::to_string(batch.ranks > 0 ? (batch.ranks + each - 1) / each
                                                                  : given.nodes));
    lines += directive("--ntasks-per-node=", std::to_string(each));
  }
  if (given.gpus_per_node)
    lines +=
        directive("--gres=", fmt::format("gpu:{}{}{}", given.gpu_type,
                                         given.gpu_type.empty() ? "" : ":", *given.gpus_per_node));
  if (given.cpus_per_rank)
    lines += directive("--cpus-per-task=", std::to_string(*given.cpus_per_rank));
  if (given.mem) {
    if (*given.mem < 1 << 20) throw InputError("--mem needs a unit, as in 64G");
    const std::int64_t mebibytes = ((*given.mem - 1) >> 20) + 1;
    lines += directive("--mem=", mebibytes % 1024 == 0 ? fmt::format("{}G", mebibytes / 1024)
                                                       : fmt::format("{}M", mebibytes));
  }
  for (const auto& [start, value] : {std::pair{"--time=", given.time},
                                     {"--partition=", given.partition},
                                     {"--account=", given.account}}) {
    if (!value.empty()) lines += directive(start, value);
  }
  return lines;
}

std::string surroundings(const ScriptParameters& given) {
  std::string lines = "export SLURM_EXPORT_ENV=ALL\n";  // or srun inherits sbatch's --export=NONE
  Words modules = split(replaced(join(given.modules, " "), ",", " "), ' ');
  std::erase(modules, "");
  if (!modules.empty()) lines += "module load " + shell_line(modules) + " || exit\n";
  for (const std::string& setting : given.env) {
    const std::string name = setting.substr(0, setting.find('='));
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    if (name.empty() || name == setting || !std::ranges::all_of(name, is_plain))
      throw InputError("--env must be NAME=VALUE, not " + quoted_text(setting));
    lines += fmt::format("export {}={}\n", name, shell_word(setting.substr(name.size() + 1)));
  }
  // srun has not taken this from its allocation since Slurm 22.05.
  if (given.cpus_per_rank) lines += "export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK\n";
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

void ScriptParameters::declare(Declarer& d) {
  d.group("Slurm");
  d("nodes", nodes, "N", "Number of nodes.");
  declare_allocation(d);
  d("log", log, "FILE", "Append all output to this file. By default it lies beside the job file.")
      .as(OptionType::path);
  patience.declare(d);
}

void ScriptParameters::declare_allocation(Declarer& d) {
  d.group("Slurm");
  d("gpus-per-node", gpus_per_node, "N", "Number of GPUs on each node.").at_most(INT32_MAX);
  d("gpu-type", gpu_type, "NAME", "The type of those GPUs as the site names it, such as a100.");
  d("ranks-per-node", ranks_per_node, "N",
    "Number of MPI ranks on each node. The default is one for each GPU, or 1 without GPUs.")
      .at_most(INT32_MAX);
  d("cpus-per-rank", cpus_per_rank, "N",
    "Number of CPUs for each rank's threads (Slurm's --cpus-per-task).")
      .at_most(INT32_MAX);
  d("mem", mem, "SIZE", "Memory on each node, such as 64G.").as(OptionType::size);
  d("time", time, "TIME", "The time limit of one allocation, as minutes, H:MM:SS or D-HH:MM:SS.");
  d("partition", partition, "NAME", "The partition to queue in.");
  d("account", account, "NAME", "The account to charge.");
  d("modules", modules, "NAME",
    "Load this environment module in the batch script. It may be repeated.");
  d("env", env, "NAME=VALUE",
    "Export this environment variable in the batch script. It may be repeated.");
  d("sbatch", sbatch, "OPTION",
    "Pass any other option to sbatch, as in --sbatch=--qos=long. It may be repeated.");
  d("launcher", launcher, "WORDS",
    "The command that starts the ranks: srun or mpirun, with any flags. Under Slurm the default is "
    "srun --mpi=pmix.");
  d("name", name, "NAME", "The job's name in the queue. The default is the job file's name.");
  d.flag("chain", chain,
         "Continue in a new Slurm job after each allocation, for sites that forbid requeueing.");
}

Words launcher_of(const std::string& given, const std::string& otherwise) {
  Words words = split(given.empty() ? otherwise : given, ' ');
  std::erase(words, "");
  const std::string program = words.empty() ? "" : std::filesystem::path(words[0]).filename();
  if (program == "srun") {
    words.insert(words.begin() + 1, "--kill-on-bad-exit=1");
  } else if (!program.starts_with("mpirun") && !program.starts_with("mpiexec")) {
    throw InputError("--launcher must start with srun, mpirun or mpiexec");
  } else if (given.find("-bind-to") == std::string::npos) {
    // A rank's threads need more than one core.
    words.insert(words.begin() + 1, {"--bind-to", "none"});
  }
  return words;
}

std::string script_for(const Batch& batch, const ScriptParameters& given) {
  std::string name = batch.name;
  std::ranges::replace_if(name, is_control, ' ');
  // Slurm cannot be told of such a log, so the script opens it.
  const std::string log = batch.log;
  const bool opens_log =
      std::ranges::any_of(log, is_control) || log.find('\\') != std::string::npos;
  // A login shell has the command `module`.
  std::string script = !given.modules.empty() ? "#!/bin/bash -l\n" : "#!/bin/bash\n";
  script += directive("--job-name=", name) + resources(batch, given) +
            directive("--output=", opens_log ? "/dev/null" : replaced(log, "%", "%%")) +
            directive("--open-mode=append") + directive(given.chain ? "--no-requeue" : "--requeue");
  for (const std::string& typed : given.sbatch) script += further_directive(typed);
  script += "\n" + (opens_log ? "exec >>" + shell_word(log) + " 2>&1\n" : "") + surroundings(given);

  const std::string launcher = shell_line(launcher_of(given.launcher, "srun --mpi=pmix"));
  if (batch.checkpoint.empty())
    return script +
           fmt::format("exec {} \\\n{}{}\n", launcher, command_lines(batch.command),
                       batch.printed.empty() ? "" : " \\\n  >" + shell_word(batch.printed));
  const double limit = seconds_in(given.time).value_or(0);  // 0 is none
  if (limit > 0 && given.patience.warning.value_or(0) >= limit)
    throw InputError("--warning must be shorter than --time");
  Options patience(options_of<Patience>());
  patience.update(given.patience);
  Words attend = patience.arguments();
  attend.insert(attend.begin(), {batch.command[0], "attend", "--checkpoint=" + batch.checkpoint});
  return script + fmt::format(
                      "# `attend` stops the job before the time limit, and queues it again until "
                      "it is done.\n"
                      "exec {} --script=\"$0\" -- \\\n  {} \\\n{}\n",
                      shell_line(attend), launcher, command_lines(batch.command));
}

}  // namespace tessera::slurm
