// `tessera attend`, which batch scripts call.
#include "slurm/attend.hpp"

#include <fmt/core.h>

#include <ctime>

#include "commands/commands.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/lease.hpp"
#include "slurm/status_file.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

Report attend(const Frontend& frontend, const Options& options) {
  const auto given = options.bind<slurm::AttendParameters>();
  const fs::path folder = given.checkpoint;
  const auto newest = [&] {
    try {
      return newest_manifest(folder);
    } catch (const InputError&) {
      return Manifest{};
    }
  };
  const auto free_folder = [&](const std::string& job) {
    Lease::evict(folder, job);
    Lease::require_free(folder);
  };
  const auto tell = [&](const std::string& text) {
    std::array<char, 32> now{};
    const std::time_t seconds = std::time(nullptr);
    std::strftime(now.data(), now.size(), "%F %T", std::localtime(&seconds));
    frontend.tell({fmt::format("{}: {}", now.data(), text)});
  };
  return {{},
          {},
          slurm::attend(given, {*frontend.supervision.stop,
                                [&] { return newest().settings.progress.value_or(0); },
                                [&] { return newest().finished; }, free_folder, tell})};
}

}  // namespace

void tell_attendant(Status status) { slurm::leave_status(status); }
bool attendant_asks_to_stop() { return slurm::is_asked_to_stop(); }

Command attend_command() {
  return {{"attend",
           "In a batch script, launch a job, stop it before the time limit, and queue it again.",
           "tessera attend --checkpoint run1 --script \"$0\" -- srun tessera resume run1"},
          options_of<slurm::AttendParameters>(),
          attend,
          true,
          false};
}

}  // namespace tessera
