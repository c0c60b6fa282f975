// `tessera attend`, which batch scripts call.
#include "slurm/attend.hpp"

#include <fmt/core.h>

#include <ctime>

#include "api/commands.hpp"
#include "jobs/checkpoints.hpp"
#include "jobs/claim.hpp"
#include "slurm/status_file.hpp"

namespace tessera {
namespace fs = std::filesystem;
namespace {

Report attend(const Frontend& frontend, const Options& options) {
  const fs::path folder = options.text("checkpoint");
  const auto newest = [&] {
    try {
      return newest_manifest(folder);
    } catch (const InputError&) {
      return Manifest{0, {}, Json::object(), {}, {}, false, {}, {}};
    }
  };
  const auto free_folder = [&](const std::string& job) {
    Claim::evict(folder, job);
    Claim::require_free(folder);
  };
  const auto tell = [&](const std::string& text) {
    std::array<char, 32> now{};
    const std::time_t seconds = std::time(nullptr);
    std::strftime(now.data(), now.size(), "%F %T", std::localtime(&seconds));
    if (frontend.notify) frontend.notify(fmt::format("{}: {}", now.data(), text));
  };
  return {Json::object(),
          {},
          slurm::attend(options, {*frontend.supervision.stop,
                                  [&] { return newest().settings.value("progress", 0.0); },
                                  [&] { return newest().finished; }, free_folder, tell})};
}

}  // namespace

void tell_attendant(Status status) { slurm::leave_status(status); }
bool attendant_asks_to_stop() { return slurm::is_asked_to_stop(); }

Command attend_command() {
  return {.name = "attend",
          .summary =
              "In a batch script: launch a job, stop it before the time limit, and queue it again",
          .example = "tessera attend --checkpoint run1 --script \"$0\" -- srun tessera resume run1",
          .groups = {{"Attending", slurm::attend_options()}},
          .runs_job = true,
          .run = attend,
          .joins_ranks = false};
}

}  // namespace tessera
