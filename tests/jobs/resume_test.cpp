// Nothing is lost: stops, kills, damaged files and full disks.
#include <csignal>

#include "core/files.hpp"
#include "core/stopwatch.hpp"
#include "prove/paving.hpp"
#include "tests/support/drill.hpp"
#include "tests/support/jobs.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// A sum over the stored boxes that does not depend on their order.
std::uint64_t fingerprint(const std::string& path) {
  const prove::PavingReader paving(path);
  std::uint64_t sum = 0;
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    paving.visit(static_cast<kernels::BoxStatus>(status), [&](std::span<const std::uint64_t> box) {
      sum += std::hash<std::string_view>()(
                 {reinterpret_cast<const char*>(box.data()), box.size_bytes()}) *
             (2 * status + 1);
    });
  }
  return sum;
}

std::string unbroken_digest(const Words& job) {
  const Scratch scratch;
  return run(scratch, tessera(0, job)).text("/digest");
}

// Leaves an unfinished job with two checkpoints.
void stop_midway(const Scratch& scratch, const Words& job, const std::function<bool()>& when) {
  Process process(scratch, tessera(2, job + on_cpu + in_run + often));
  ASSERT_TRUE(process.runs_until(when));
  kill(process.members().back(), SIGUSR1);
  ASSERT_EQ(process.wait().status, 75);
  ASSERT_EQ(checkpoints(scratch).size(), 2);
}

void stop_midway(const Scratch& scratch, const Words& job) {
  stop_midway(scratch, job, [&] { return newest(scratch).filename() >= "checkpoint-000003"; });
}

void drill(const Words& job, const std::vector<Words>& devices, unsigned seed) {
  const Scratch clean;
  const Outcome expected = run(clean, tessera(0, job + devices[0]));
  const Scratch scratch;
  const Outcome outcome = run_with_kills(scratch, job, devices, seed);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.text("/digest"), expected.text("/digest"));
  EXPECT_EQ(outcome.text("/boxes_evaluated"), expected.text("/boxes_evaluated"));
  EXPECT_EQ(fingerprint(scratch / "p.h5"), fingerprint(clean / "p.h5"));
}

const Words stored{"-o", "p.h5", "--store", "all"};

TEST(Kill, AtRandomMomentsLeavesTheNetworksResultUnchanged) {
  drill(network_job("0.0028") + Words{"-o", "p.h5", "--store", "depth:18"}, {on_cpu}, 1);
}

TEST(Kill, WhileBoxesAreStoredLosesNoneAndDoublesNone) {
  drill(formula_job("griewank", "1e-4") + stored, {on_cpu}, 2);
}

TEST(Kill, OnAGridLeavesTheResultUnchanged) {
  drill(formula_job("ring", "5e-4") +
            Words{"--strategy", "grid", "-o", "p.h5", "--store", "depth:13"},
        {on_cpu}, 3);
}

TEST(Kill, MovesAJobBetweenGpuAndCpu) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  drill(network_job("5e-4") + Words{"-o", "p.h5", "--store", "depth:18"}, {on_gpu, on_gpu, on_cpu},
        4);
  drill(formula_job("griewank", "2e-5") + stored, {on_gpu, on_cpu}, 5);
}

TEST(DeviceAuto, MovesOnlyALongInversionToTheGpu) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const Scratch scratch;
  EXPECT_EQ(run(scratch, tessera(0, formula_job("ring", "0.1"))).text("/device"), "cpu");
  const Words job = formula_job("griewank", "2e-5") + stored;
  const std::string digest = run(scratch, tessera(0, job + on_gpu)).text("/digest");
  const std::uint64_t boxes = fingerprint(scratch / "p.h5");
  for (const int ranks : {0, 2}) {
    const Outcome moved = run(scratch, tessera(ranks, job + Words{"--threads", "1"}));
    EXPECT_EQ(moved.text("/device"), "cuda");
    EXPECT_EQ(moved.text("/digest"), digest);
    EXPECT_EQ(fingerprint(scratch / "p.h5"), boxes);
  }
}

TEST(Stop, ByEachSignalGivesStatus75AndACheckpoint) {
  const Words job = network_job("0.002");
  const Scratch scratch;
  for (const auto& [ranks, signal] :
       {std::pair{0, SIGUSR1}, {0, SIGTERM}, {0, SIGINT}, {2, SIGUSR1}}) {
    const fs::path before = newest(scratch);
    Process process(scratch, tessera(ranks, job + on_cpu + in_run + often));
    ASSERT_TRUE(process.runs_until([&] { return newest(scratch) > before; }));
    kill(process.members().back(), signal);
    const Outcome outcome = process.wait();
    EXPECT_EQ(outcome.status, 75) << signal;
    EXPECT_EQ(outcome.text("/finished"), "false");
    EXPECT_LE(outcome.number("/volume/lower"), 64 * 0.91334);
    EXPECT_GE(outcome.number("/volume/upper"), 64 * 0.91334);
  }
  EXPECT_EQ(run(scratch, tessera(0, {"info", "run", "--json"})).text("/finished"), "false");
  EXPECT_EQ(
      run(scratch, tessera(3, resume + on_cpu + Words{"--checkpoint-every", "60"})).text("/digest"),
      unbroken_digest(job));
}

// Ubuntu 24.04's does not.
bool mpirun_passes_signals_on() {
  const Scratch scratch;
  Process shell(scratch, on_ranks(1, {"sh", "-c", "trap 'touch told' USR1; touch ready; sleep 2"}));
  shell.runs_until([&] { return fs::exists(scratch / "ready"); });
  shell.signal(SIGUSR1);
  shell.wait();
  return fs::exists(scratch / "told");
}

void expect_stop_under_mpirun(const std::function<void(const Scratch&, Process&)>& ask) {
  const Scratch scratch;
  Process process(scratch, Words{"env", "TESSERA_STATUS_FILE=status"} +
                               tessera(2, network_job("1e-5") + on_cpu + in_run + often));
  ASSERT_TRUE(process.runs_until([&] { return !newest(scratch).empty(); }));
  ask(scratch, process);
  const Outcome outcome = process.wait();
  EXPECT_EQ(outcome.status, 75);
  EXPECT_EQ(outcome.text("/finished"), "false");
}

TEST(Stop, ByASignalToMpirunReachesTheRanks) {
  if (!mpirun_passes_signals_on()) GTEST_SKIP() << "this mpirun passes SIGUSR1 to no program";
  expect_stop_under_mpirun([](const Scratch&, Process& mpirun) { mpirun.signal(SIGUSR1); });
}

TEST(Stop, ByABatchScriptNeedsNoSignal) {
  expect_stop_under_mpirun(
      [](const Scratch& scratch, Process&) { scratch.write("status.stop", ""); });
}

TEST(Stop, AtTheTimeLimitMakesAFolderIfNoneWasNamed) {
  const Scratch scratch;
  const Words job = network_job("0.02") + Words{"-o", "p.h5"};
  const Outcome stopped = run(scratch, tessera(2, job + on_cpu + Words{"--max-time", "1e-6"}));
  EXPECT_EQ(stopped.status, 75);
  EXPECT_FALSE(fs::exists(scratch / "p.h5"));
  const Scratch elsewhere;
  const Outcome resumed =
      run(elsewhere, tessera(0, {"resume", scratch / stopped.text("/checkpoint"), "--json"}));
  EXPECT_EQ(resumed.text("/digest"), unbroken_digest(job));
  EXPECT_TRUE(fs::exists(scratch / "p.h5"));
}

TEST(Damage, ToTheNewestCheckpointFallsBackToTheOneBefore) {
  const Words job = network_job("0.004");
  const std::string digest = unbroken_digest(job);
  const Scratch original;
  stop_midway(original, job);
  const std::vector<std::function<void(const fs::path&)>> harms{
      [](const fs::path& file) { flip_bit(file, 100); },
      [](const fs::path& file) { fs::resize_file(file, fs::file_size(file) / 2); },
      [](const fs::path& file) { fs::remove(file); }};
  for (const char* file : {"shard-00000.h5", "manifest.h5"}) {
    for (const auto& harm : harms) {
      const Scratch scratch;
      fs::copy(original / "run", scratch / "run", fs::copy_options::recursive);
      const int before = std::stoi(checkpoints(scratch)[0].filename().string().substr(11));
      harm(newest(scratch) / file);
      const Outcome outcome =
          run(scratch, tessera(3, resume + on_cpu + Words{"--checkpoint-every", "60"}));
      EXPECT_THAT(outcome.err,
                  HasSubstr("resuming from checkpoint " + std::to_string(before) + " "))
          << file;
      EXPECT_EQ(outcome.text("/digest"), digest) << file;
    }
  }
}

TEST(Damage, ToBothCheckpointsIsRefusedByNameAndNothingIsDeleted) {
  const Scratch scratch;
  stop_midway(scratch, network_job("0.004"));
  for (const fs::path& checkpoint : checkpoints(scratch))
    flip_bit(checkpoint / "shard-00000.h5", 100);
  const Outcome outcome = run(scratch, tessera(2, resume));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr("shard-00000.h5 is truncated or damaged")));
  EXPECT_EQ(checkpoints(scratch).size(), 2);
}

TEST(Checkpoint, OfAnotherJobOrAChangedInputIsRefusedAndKept) {
  const Scratch scratch;
  const std::string ring = read_file(source_file("datasets/ring.mbx"));
  scratch.write("f.mbx", ring);
  const Words job = Words{"invert", "f.mbx", "--json"} + in_run;
  const Outcome first = run(scratch, tessera(0, job + Words{"--eps", "0.01"}));
  const auto kept = checkpoints(scratch);

  const Outcome other = run(scratch, tessera(2, job + Words{"--eps", "0.02"}));
  EXPECT_EQ(other.status, 2);
  EXPECT_THAT(other.errors(), ElementsAre(HasSubstr("--eps was 0.01, and is now 0.02")));
  scratch.write("f.mbx", ring + "// edited\n");
  EXPECT_THAT(run(scratch, tessera(0, resume)).errors(),
              ElementsAre(HasSubstr("f.mbx has changed")));
  EXPECT_EQ(checkpoints(scratch), kept);

  // The same job in other words, now with an output.
  scratch.write("f.mbx", ring);
  EXPECT_EQ(run(scratch, tessera(0, job + Words{"--eps", "1e-2", "-o", "p.h5"})).text("/digest"),
            first.text("/digest"));
  EXPECT_EQ(run(scratch, tessera(0, {"info", "p.h5", "--json"})).text("/stored/whole"), "true");
}

TEST(Checkpoint, LeavesOtherProgramsFilesAloneAndMayHoldTheOutput) {
  const Scratch scratch;
  const Words theirs{"run/checkpoint-100000/model.bin", "run/segments/segment-1.wav"};
  for (const std::string& name : theirs) {
    fs::create_directories(fs::path(scratch / name).parent_path());
    scratch.write(name, "kept");
  }
  const Words job = formula_job("ring", "0.01");
  EXPECT_EQ(run(scratch, tessera(0, job + in_run + Words{"-o", "p.h5"})).status, 0);
  for (const std::string& name : theirs) EXPECT_EQ(read_file(scratch / name), "kept");
  EXPECT_EQ(run(scratch, tessera(0, job + Words{"--checkpoint", "new", "-o", "new/p.h5"})).status,
            0);
}

TEST(FullDisk, StopsTheJobSoThatItResumes) {
  const Words job = formula_job("griewank", "1e-3") + stored + on_cpu + Words{"--quiet"};
  const Scratch clean;
  const std::string digest = run(clean, tessera(0, job)).text("/digest");
  // With checkpoints often, each segment fits under the limit but the joined file does not.
  for (const Words& more : {Words{}, in_run, in_run + Words{"--checkpoint-every", "0.002"}}) {
    const Scratch scratch;
    const Outcome full = run(scratch, Words{"prlimit", "--fsize=400000"} + tessera(0, job + more));
    EXPECT_EQ(full.status, 75);
    ASSERT_THAT(full.errors(),
                ElementsAre(HasSubstr("Make room, then go on with: tessera resume ")));
    EXPECT_FALSE(fs::exists(scratch / "p.h5"));
    const std::string folder = full.errors()[0].substr(full.errors()[0].rfind(' ') + 1);
    EXPECT_EQ(run(scratch, tessera(2, Words{"resume", folder, "--json"} + on_cpu)).text("/digest"),
              digest);
    EXPECT_EQ(fingerprint(scratch / "p.h5"), fingerprint(clean / "p.h5"));
  }
}

}  // namespace
}  // namespace tessera::test
