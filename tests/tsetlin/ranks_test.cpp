// One digest for any ranks, threads and device, and through kills.
#include <fmt/core.h>

#include "tests/support/drill.hpp"
#include "tests/support/learning.hpp"
#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class TsetlinRanks : public Learning {
 protected:
  // More than one block of text.
  void SetUp() override {
    json("generate classification --rows 9000 --classes 5 --noise 0.1 -o rows.csv");
    json("generate regression --rows 2000 -o values.h5");
  }

  static std::vector<Words> jobs() {
    return {words("train tsetlin rows.csv --holdout 0.1 --epochs 4 --clauses 60 --weighted "
                  "--drop-clause 0.1 "
                  "--max-literals 20 --tune-specificity 1 -o model.h5"),
            words("train tsetlin values.h5 --epochs 2 --clauses 3100 --quantiles 4 -o model.h5")};
  }

  // What does not depend on where it ran, the stored model's answers included.
  std::string essence(const Outcome& outcome, const std::string& data) {
    return outcome.text("/digest") + outcome.text("/history") +
           json(Words{"predict", "model.h5", data, "--votes"} + on_cpu).text("/votes");
  }

  void expect_drill(const std::string& line, const std::vector<Words>& devices, unsigned seed) {
    const Words job = words(line) + Words{"--json"};
    const Outcome expected = run(scratch, tessera(0, job + devices[0]));
    const Scratch other;
    fs::copy(scratch / "rows.csv", other / "rows.csv");
    const Outcome outcome = run_with_kills(other, job, devices, seed);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.text("/digest"), expected.text("/digest"));
    EXPECT_EQ(outcome.text("/accuracy"), expected.text("/accuracy"));
  }
};

TEST_F(TsetlinRanks, GiveOneResultForAnyRanksAndThreads) {
  for (const Words& job : jobs()) {
    const std::string expected = essence(json(job + on_cpu), job[2]);
    EXPECT_TRUE(essence(json(job + Words{"--device", "cpu", "--threads", "2"}), job[2]) ==
                expected);
    for (const int ranks : {1, 2, 3, 11}) {
      const Outcome outcome = json(job + on_cpu, ranks);
      EXPECT_TRUE(essence(outcome, job[2]) == expected) << ranks << " ranks";
      EXPECT_EQ(outcome.err.find("but not training") != std::string::npos,
                ranks > (job[2] == "rows.csv" ? 5 : 1));
    }
  }
}

TEST_F(TsetlinRanks, GiveTheCpusResultOnTheGpuAndThroughNccl) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  for (const Words& job : jobs()) {
    const std::string expected = essence(json(job + on_cpu), job[2]);
    for (const int ranks : {0, 3, 11})
      EXPECT_TRUE(essence(json(job + on_gpu, ranks), job[2]) == expected) << ranks << " ranks";
    const Outcome outcome = run(scratch, through_nccl(job + on_gpu + Words{"--json"}));
    EXPECT_THAT(outcome.err, testing::Not(HasSubstr("through the host")));
    EXPECT_TRUE(essence(outcome, job[2]) == expected);
    const Words predict{"predict", "model.h5", job[2], "--votes"};
    EXPECT_TRUE(json(predict + on_gpu).text("/votes") == json(predict + on_cpu).text("/votes"));
  }
}

TEST_F(TsetlinRanks, AnswerInTheRowsOrder) {
  json("train tsetlin rows.csv --epochs 1 --clauses 20 -o model.h5");
  EXPECT_TRUE(command("predict model.h5 rows.csv --votes", 3).out ==
              command("predict model.h5 rows.csv --votes").out);
  EXPECT_EQ(json("evaluate model.h5 rows.csv", 2).text("/confusion"),
            json("evaluate model.h5 rows.csv").text("/confusion"));
}

TEST_F(TsetlinRanks, ShareSeedsThatEachEqualASingleRun) {
  const std::string job = "train tsetlin rows.csv --holdout 0.2 --epochs 1 --clauses 20 ";
  const Outcome all = json(job + "--seeds 3:6", 3);
  EXPECT_EQ(all.text("/digest"), json(job + "--seeds 3:6").text("/digest"));
  EXPECT_EQ(all.text("/seeds/2/digest"), json(job + "--seed 5").text("/digest"));
  EXPECT_NE(all.text("/seeds/2/digest"), all.text("/seeds/1/digest"));
  double sum = 0;
  for (int i = 0; i < 4; ++i) sum += all.number(fmt::format("/seeds/{}/accuracy", i));
  EXPECT_NEAR(all.number("/accuracy"), sum / 4, 1e-12);
  EXPECT_GT(all.number("/spread/deviation"), 0);
}

// Nearly every byte lies within quotes, so nearly every rank's first guess is wrong.
TEST_F(TsetlinRanks, ReadQuotedLineEndsWhereTheirSharesMeet) {
  std::string text = "n,note,y\n";
  for (int row = 0; row < 12; ++row)
    text += fmt::format("{},\"{}{}\",{}\n", row, row % 3,
                        replaced(std::string(40, '.'), ".", "\n1,\"\"x\"\",0"), row / 6);
  scratch.write("notes.csv", text);
  write_gzip(scratch, "notes.gz", text);
  const Outcome alone = json("train tsetlin notes.csv --epochs 1");
  EXPECT_EQ(alone.number("/rows/training"), 12);
  for (const int ranks : {2, 7})
    EXPECT_EQ(json("train tsetlin notes.csv --epochs 1", ranks).text("/digest"),
              alone.text("/digest"));
  EXPECT_EQ(json("train tsetlin notes.gz --epochs 1", 3).text("/digest"), alone.text("/digest"));

  scratch.write("notes.csv", text + "1,a\n2,b,0\n3\n");
  EXPECT_THAT(command("train tsetlin notes.csv", 5).errors(),
              ElementsAre(HasSubstr("notes.csv:494: this row has 2 cells")));
}

TEST_F(TsetlinRanks, ResumeAfterKillsWithinAnEpoch) {
  expect_drill(
      "train tsetlin rows.csv --holdout 0.1 --epochs 12 --clauses 3000 --quantiles 6 --weighted "
      "--tune-specificity 1",
      {on_cpu}, 1);
}

TEST_F(TsetlinRanks, ResumeAfterKillsAmongSeeds) {
  expect_drill("train tsetlin rows.csv --holdout 0.1 --epochs 20 --clauses 200 --seeds 1:7",
               {on_cpu}, 2);
}

TEST_F(TsetlinRanks, ResumeAfterKillsBetweenGpuAndCpu) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  expect_drill("train tsetlin rows.csv --epochs 100 --clauses 3000 --drop-clause 0.2",
               {on_gpu, on_cpu}, 3);
}

}  // namespace
}  // namespace tessera::test
