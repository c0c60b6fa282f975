// The same answer on any ranks, threads and device.
#include <csignal>
#include <thread>

#include "mpi/context.hpp"
#include "tests/support/jobs.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::vector<Words> jobs() {
  return {network_job("0.008"),
          formula_job("griewank", "1e-3") + Words{"-o", "p.h5", "--store", "all"},
          formula_job("ring", "1e-3") + Words{"--strategy", "grid", "--precision", "single"}};
}

std::string answer(const Outcome& outcome) {
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.text("/digest") + outcome.text("/volume") + outcome.text("/boxes_evaluated");
}

TEST(Digest, IsOneForAnyRanksAndThreads) {
  const Scratch scratch;
  for (const Words& job : jobs()) {
    const std::string expected = answer(run(scratch, tessera(0, job + on_cpu)));
    for (const int ranks : {1, 2, 3, 5}) {
      for (const char* threads : {"1", "2"}) {
        const Outcome outcome =
            run(scratch, Words{"OMP_WAIT_POLICY=passive"} +
                             tessera(ranks, job + Words{"--device", "cpu", "--threads", threads}));
        EXPECT_EQ(answer(outcome), expected) << ranks << " ranks, " << threads << " threads";
        EXPECT_EQ(outcome.number("/ranks"), ranks);
      }
    }
  }
}

TEST(Digest, IsOneWithMoreRanksThanBoxes) {
  const Scratch scratch;
  const Words job = formula_job("ring", "5") + Words{"-o", "p.h5"} + on_cpu;
  EXPECT_EQ(answer(run(scratch, tessera(5, job))), answer(run(scratch, tessera(0, job))));
}

TEST(Digest, OnTheGpuIsTheCpusForAnyRanks) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const Scratch scratch;
  for (const Words& job : jobs()) {
    const std::string expected = answer(run(scratch, tessera(0, job + on_cpu)));
    for (const int ranks : {1, 2, 3, 5}) {
      const Outcome outcome = run(scratch, tessera(ranks, job + on_gpu));
      EXPECT_EQ(answer(outcome), expected) << ranks;
      EXPECT_EQ(outcome.text("/device"), "cuda");
    }
  }
}

TEST(Digest, ThroughNcclIsTheCpus) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  const Scratch scratch;
  if (run(scratch, tessera(0, {"doctor", "--json"})).text("/build/nccl") == "null")
    GTEST_SKIP() << "no NCCL";
  EXPECT_THAT(run(scratch, through_nccl({"doctor"})).out,
              HasSubstr("GPU collectives through NCCL ("));
  for (const Words& job : jobs()) {
    const Outcome outcome = run(scratch, through_nccl(job + on_gpu));
    EXPECT_EQ(answer(outcome), answer(run(scratch, tessera(0, job + on_cpu))));
    EXPECT_THAT(outcome.err, Not(HasSubstr("through the host")));
  }
}

TEST(GpuMemory, ThatIsTooLittleLeavesAJobOnTheCpuOrIsNamed) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  Cluster alone;
  Words notices;
  Context context(alone, {.memory = std::size_t{4} << 40U},
                  [&](const std::string& text) { notices.push_back(text); });
  context.offer_gpu(true, 0x1p40);
  EXPECT_EQ(context.device_name(), "cpu");
  EXPECT_THAT(notices,
              testing::ElementsAre(HasSubstr("the job needs 1 TiB; all ranks use the CPU")));

  const Scratch scratch;
  const Outcome outcome =
      run(scratch,
          tessera(0, Words{"capacity", "--clusters", "2048", "--fanals", "1024", "--memory", "4T"} +
                         on_gpu));
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err,
              testing::AllOf(HasSubstr("needs 1 TiB"), HasSubstr("on its GPU; use --device cpu")));
}

// MPI then still has the buffers of the call that waited.
TEST(RankTimeout, GivesItsMessageThoughTheLateRankWakes) {
  const Scratch scratch;
  run(scratch, tessera(0, {"generate", "classification", "-o", "rows.csv"}));
  Process job(scratch,
              tessera(2, Words{"train", "mlp", "rows.csv", "--hidden", "1000,1000", "--epochs",
                               "100000", "--rank-timeout", "2", "--checkpoint", "run"} +
                             on_cpu));
  ASSERT_TRUE(job.runs_until([&] { return fs::exists(scratch / "run/news.json"); }));
  const pid_t late = job.members().back();
  kill(late, SIGSTOP);
  std::this_thread::sleep_for(std::chrono::milliseconds(3500));
  kill(late, SIGCONT);
  const Outcome outcome = job.wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors(), testing::ElementsAre(HasSubstr("--rank-timeout")));
}

TEST(Doctor, ShowsEachRankAndPassesItsTests) {
  const Scratch scratch;
  for (const int ranks : {0, 3}) {
    const Outcome outcome = run(scratch, tessera(ranks, {"doctor", "--json"}));
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.text("/tests/0/passed"), "true");
    EXPECT_THAT(outcome.text("/tests"), Not(HasSubstr("false")));
    EXPECT_THAT(outcome.text(ranks == 0 ? "/binding/0" : "/binding/2"),
                HasSubstr("vector_instructions"));
  }
}

}  // namespace
}  // namespace tessera::test
