#include "tests/support/drill.hpp"

#include <csignal>
#include <random>
#include <set>

#include "core/stopwatch.hpp"

namespace tessera::test {

std::vector<fs::path> checkpoints(const Scratch& scratch, bool committed) {
  std::set<fs::path> found;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(scratch / "run", absent)) {
    if (entry.path().filename().string().starts_with("checkpoint-") &&
        fs::exists(entry.path() / "manifest.h5", absent) == committed) {
      found.insert(entry.path());
    }
  }
  return {found.begin(), found.end()};
}

fs::path newest(const Scratch& scratch) {
  const auto all = checkpoints(scratch);
  return all.empty() ? fs::path() : all.back();
}

Outcome run_with_kills(const Scratch& scratch, const Words& job, const std::vector<Words>& devices,
                       unsigned seed) {
  std::mt19937 random(seed);
  int kills = 0;
  int in_checkpoint = 0;
  for (; kills < 12; ++kills) {
    const int ranks = std::array{3, 1, 2, 5, 0}.at(kills % 5);
    const fs::path before = newest(scratch);
    const Words command =
        kills % 3 == 0 ? job + in_run + Words{"--checkpoint-every", "0.002"} : resume;
    Process process(scratch, tessera(ranks, command + devices[kills % devices.size()]));
    if (!process.runs_until([&] { return newest(scratch) > before; })) break;
    const Stopwatch waited;
    const double delay = static_cast<double>(random() % 1000) * 4e-5;
    const auto half_written = [&] {
      const auto drafts = checkpoints(scratch, false);
      return !drafts.empty() && drafts.back() > newest(scratch);
    };
    if (!process.runs_until(
            [&] { return waited.seconds() >= delay && (kills % 2 == 0 || half_written()); }))
      break;
    if (const auto members = process.members(); kills % 4 == 2 && members.size() > 1) {
      kill(members[1 + random() % (members.size() - 1)], SIGKILL);
      process.wait();
    }
    process.kill_all();
    in_checkpoint += half_written() ? 1 : 0;
  }
  EXPECT_GE(kills, 6);
  EXPECT_GE(in_checkpoint, 1);

  return run(scratch, tessera(2, resume + devices[0] + Words{"--checkpoint-every", "60"}));
}

}  // namespace tessera::test
