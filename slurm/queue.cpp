#include "slurm/queue.hpp"

#include <array>

#include <cstdlib>
#include "core/child.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

namespace tessera::slurm {
namespace {

// A user's profile may set these, and they then hide jobs even from --jobs.
Printed squeue(std::vector<std::string> flags) {
  for (const std::string name : {"ACCOUNT", "LICENSES", "NAMES", "PARTITION", "QOS", "USERS"})
    unsetenv(("SQUEUE_" + name).c_str());
  flags.insert(flags.begin(), {"squeue", "--noheader"});
  return run_program(flags);
}

// sbatch lets its variables win over a script's own lines.
void drop_overrides(const std::string& script) {
  const std::string text = read_file(script);
  for (const auto& [flag, variable] : {std::pair{"account=", "ACCOUNT"},
                                       {"partition=", "PARTITION"},
                                       {"time=", "TIMELIMIT"},
                                       {"gres=", "GRES"},
                                       {"mem=", "MEM_PER_NODE"},
                                       {"output=", "OUTPUT"},
                                       {"job-name=", "JOB_NAME"},
                                       {"qos=", "QOS"}}) {
    if (text.find(std::string("\n#SBATCH --") + flag) != std::string::npos)
      unsetenv((std::string("SBATCH_") + variable).c_str());
  }
}

}  // namespace

bool Standing::is_queued() const {
  return state.ends_with("ING") || state.starts_with("REQUEUE") || state == "SUSPENDED" ||
         state == "STOPPED" || state == "RESV_DEL_HOLD" || state == "SPECIAL_EXIT";
}

std::optional<Standing> standing_of(const std::string& job) {
  const Printed answer =
      squeue({"--states=all", "--jobs=" + job,
              "--Format=State:|,TimeLeft:|,Requeue:|,RestartCnt:|,PreemptTime:|,Reason:|"});
  if (answer.status != 0 && answer.err.find("Invalid job id") == std::string::npos)
    throw Error("squeue failed: " + answer.err);
  const std::vector<std::string> fields = split(answer.out, '|');
  if (fields.size() < 6) return std::nullopt;
  return Standing{fields[0],
                  seconds_in(fields[1]),
                  fields[2] != "0",
                  static_cast<int>(parse_integer(fields[3]).value_or(0)),
                  fields[4].find_first_of("0123456789") != std::string::npos,
                  fields[5] == "TimeLimit",
                  fields[0] == "NODE_FAIL" || fields[5] == "NodeDown"};
}

std::string job_with(const std::string& script) {
  for (const std::string& line :
       split(squeue({"--all", "--me", "--states=PD,R,S", "--format=%i %o"}).out, '\n')) {
    const std::size_t space = line.find(' ');
    if (line.substr(space + 1) == script) return line.substr(0, space);
  }
  return {};
}

std::string submit(const std::string& script, const std::vector<std::string>& flags) {
  drop_overrides(script);
  std::vector<std::string> command{"sbatch", "--parsable"};
  command.insert(command.end(), flags.begin(), flags.end());
  command.push_back(script);
  const Printed answer = run_program(command);
  if (answer.status != 0)
    throw InputError("Slurm refused " + script + ": " + join(split(answer.err, '\n'), "; "));
  // A site may print lines of its own first, and a cluster's name may follow.
  return split(split(answer.out, '\n').back(), ';').front();
}

std::string requeue(const std::string& job) {
  const Printed answer = run_program({"scontrol", "requeue", job});
  return answer.status == 0 ? "" : "scontrol says: " + answer.err;
}

void cancel(const std::string& job) { run_program({"scancel", job}); }

std::optional<double> seconds_in(const std::string& time) {
  const std::vector<std::string> halves = split(time, '-');
  std::vector<std::string> parts = split(halves.back(), ':');
  if (halves.size() > 2 || parts.size() > 3) return std::nullopt;
  if (halves.size() == 1 && parts.size() < 3) parts.insert(parts.begin(), "0");
  parts.insert(parts.begin(), halves.size() == 2 ? halves[0] : "0");
  double seconds = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].empty() || parts[i].find_first_not_of("0123456789") != std::string::npos)
      return std::nullopt;
    seconds += parse_real(parts[i]).value_or(0) * std::array{86400, 3600, 60, 1}.at(i);
  }
  return seconds;
}

}  // namespace tessera::slurm
