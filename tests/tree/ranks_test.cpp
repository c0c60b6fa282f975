// One tree for any ranks, merge, memory and device, and through kills.
#include <fmt/core.h>

#include "core/files.hpp"
#include "tests/support/drill.hpp"
#include "tests/support/learning.hpp"
#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Words master{"--merge", "master"}, scatter{"--merge", "scatter"};

class TreeRanks : public Learning {
 protected:
  // Sorted by label, with text, gaps and weights.
  static std::string mixed_rows(int first, int end) {
    std::string text = "a,kind,b,w,y\n";
    for (long row = first; row < end; ++row) {
      const long mixed = row * 7919 % 10007;
      text +=
          fmt::format("{},k{},{},{},c{}\n", row / 700 + mixed % 23, (row / 1500 + mixed % 5) % 9,
                      mixed % 11 == 0 ? "NA" : fmt::format("{}", mixed), 1 + mixed % 7, row / 3000);
    }
    return text;
  }

  std::vector<Words> jobs() {
    json("generate regression --rows 40000 --features 6 -o values.h5");
    write_gzip(scratch, "mixed.gz", mixed_rows(0, 21000));
    std::string sparse;
    for (int row = 0; row < 20000; ++row)
      sparse += fmt::format("{} {}:1 {}:{}\n", (row % 40 + row % 9) % 3, 1 + row % 40,
                            50 + row % 67, row % 9);
    scratch.write("sparse.svm", sparse);
    return {words("train tree values.h5 --holdout 0.1 --prune --max-depth 7 --bins 100"),
            words("train tree mixed.gz --weights w --criterion entropy --max-leaves 150"),
            words("train tree sparse.svm --max-depth 12")};
  }

  static std::string essence(const Outcome& outcome) {
    return outcome.text("/digest") + outcome.text("/rows") +
           outcome.text(outcome.text("/classes") == "null" ? "/rmse" : "/accuracy");
  }

  void expect_one_tree(const Words& device, const std::vector<int>& counts) {
    for (const Words& job : jobs()) {
      const std::string expected = essence(json(job + on_cpu));
      const Words little{"--memory", "640K", "--scratch", "spill"};
      const Outcome spilled = json(job + device + little);
      EXPECT_EQ(essence(spilled), expected) << job[2];
      EXPECT_GT(spilled.number("/scratch_bytes"), 0) << job[2];
      EXPECT_TRUE(fs::is_empty(scratch / "spill"));
      for (const int ranks : counts) {
        EXPECT_EQ(essence(json(job + device + master, ranks)), expected) << job[2] << ranks;
        EXPECT_EQ(essence(json(job + device + scatter + (ranks == 3 ? little : Words{}), ranks)),
                  expected)
            << job[2] << ranks;
      }
      if (device != on_gpu) continue;
      for (const Words& merge : {master, scatter}) {
        const Outcome outcome = run(scratch, through_nccl(job + on_gpu + merge + Words{"--json"}));
        EXPECT_THAT(outcome.err, testing::Not(HasSubstr("through the host")));
        EXPECT_EQ(essence(outcome), expected) << job[2];
      }
    }
  }

  void expect_drill(const std::vector<Words>& devices, unsigned seed) {
    json("generate classification --rows 60000 --features 8 --classes 3 --noise 0.3 -o rows.h5");
    const Words job = words("train tree rows.h5 --max-depth 22 --min-leaf 3 --memory 8M --json");
    const Outcome expected = run(scratch, tessera(0, job + on_cpu));
    const Outcome outcome = run_with_kills(scratch, job, devices, seed);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(essence(outcome), essence(expected));
  }
};

TEST_F(TreeRanks, GiveOneTreeForAnyRanksMergeAndMemory) {
  expect_one_tree({"--device", "cpu", "--threads", "2"}, {1, 2, 3, 7});
}

TEST_F(TreeRanks, GiveTheCpusTreeOnTheGpuAndThroughNccl) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  expect_one_tree(on_gpu, {3, 7});
}

TEST_F(TreeRanks, ShareOutManySmallCompressedFiles) {
  json("generate classification --rows 4000 --features 8 -o part.csv");
  Words job = words("train tree --max-depth 2 --memory 640K --scratch spill") + on_cpu;
  for (int part = 0; part < 8; ++part)
    job.push_back(
        write_gzip(scratch, std::to_string(part) + ".gz", read_file(scratch / "part.csv")));
  const Outcome alone = json(job);
  const Outcome shared = json(job, 4);
  EXPECT_EQ(essence(shared), essence(alone));
  EXPECT_LT(2 * shared.number("/scratch_bytes"), alone.number("/scratch_bytes"));
}

TEST_F(TreeRanks, SendLittleMoreThanTheRowsOfSmallNodes) {
  constexpr double rows = 3000, columns = 20, levels = 9, ranks = 4;
  json("generate classification --rows 3000 --features 20 --noise 0.3 -o rows.h5");
  const Words job = words("train boost rows.h5 --trees 1 --max-depth 9") + on_cpu;
  const Outcome shared = json(job, 4);
  EXPECT_EQ(shared.text("/digest"), json(job).text("/digest"));
  // A row has a byte for each column and 4 for each rank, and its values are sampled once.
  EXPECT_LT(shared.number("/bytes_sent/total"),
            rows * (levels * (columns + 4 * ranks) + 8 * columns));
  EXPECT_EQ(shared.number("/traffic/messages"), (levels + 1) * (ranks - 1));
}

TEST_F(TreeRanks, MayOutnumberRowsAndColumns) {
  scratch.write("few.csv", "a,y\n1,p\n2,q\n3,p\n");
  const Outcome alone = json("train tree few.csv");
  EXPECT_EQ(alone.number("/leaves"), 3);
  for (const std::string flags : {"--merge master", "--merge scatter", "--bins streaming"})
    EXPECT_EQ(json("train tree few.csv " + flags + (has_gpu() ? " --device cuda" : ""), 7)
                  .text("/digest"),
              alone.text("/digest"))
        << flags;
}

TEST_F(TreeRanks, ReadSeveralFilesAsOne) {
  scratch.write("all.csv", mixed_rows(0, 9000));
  scratch.write("a.csv", mixed_rows(0, 10));
  write_gzip(scratch, "b.gz", mixed_rows(10, 5000));
  scratch.write("c.csv", mixed_rows(5000, 9000));
  EXPECT_EQ(essence(json("train tree a.csv b.gz c.csv --holdout 0.2", 3)),
            essence(json("train tree all.csv --holdout 0.2")));
  scratch.write("c.csv", mixed_rows(5000, 9000) + "1,k1\n");
  EXPECT_THAT(command("train tree a.csv b.gz c.csv", 3).errors(),
              ElementsAre(HasSubstr("c.csv:4002: this row has 2 cells")));
}

// Nearly every byte lies within quotes, so the ranks' shares meet there.
TEST_F(TreeRanks, ReadQuotedLineEndsWhereTheirSharesMeet) {
  std::string text = "n,note,y\n";
  for (int row = 0; row < 12; ++row)
    text += fmt::format("{},\"{}{}\",{}\n", row, row % 3,
                        replaced(std::string(40, '.'), ".", "\n1,\"\"x\"\",0"), row % 3 + row / 9);
  scratch.write("notes.csv", text);
  const Outcome alone = json("train tree notes.csv");
  EXPECT_EQ(alone.number("/rows/training"), 12);
  for (const int ranks : {2, 3, 7})
    EXPECT_EQ(essence(json("train tree notes.csv", ranks)), essence(alone));
}

TEST_F(TreeRanks, NameOrSkipARaggedLineInAnotherRanksShare) {
  const std::string text = mixed_rows(0, 9000);
  scratch.write("clean.csv", text);
  std::string broken = text;
  broken.insert(broken.rfind('\n', broken.size() - 2) + 1, "1,k1,2\n");
  scratch.write("broken.csv", broken + "oops,k1,2,1,c0\n");
  const Outcome refused = command("train tree broken.csv", 3);
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.errors(), ElementsAre(HasSubstr("broken.csv:9001: this row has 3 cells")));
  const Outcome skipped = json("train tree broken.csv --bad-lines skip", 3);
  EXPECT_EQ(skipped.number("/skipped_lines"), 2);
  EXPECT_THAT(skipped.err,
              testing::AllOf(HasSubstr("broken.csv:9001"), HasSubstr("broken.csv:9003")));
  EXPECT_EQ(essence(skipped), essence(json("train tree clean.csv")));
}

TEST_F(TreeRanks, MergeStreamingHistogramsToAsGoodATree) {
  json("generate classification --rows 20000 --features 12 --classes 3 -o rows.csv");
  const Words job = words("train tree rows.csv --holdout 0.2 --max-depth 6");
  const Words streaming = job + Words{"--bins", "streaming"};
  const double fixed = json(job).number("/accuracy");
  EXPECT_NEAR(json(streaming + on_cpu, 3).number("/accuracy"), fixed, 0.015);
}

TEST_F(TreeRanks, GrowOneTreeFromStreamingHistograms) {
  json("generate regression --rows 140000 --features 5 -o values.csv");
  write_gzip(scratch, "mixed.gz", mixed_rows(0, 66000));
  for (const std::string line : {"train tree values.csv --holdout 0.1 --centroids 16 --max-depth 7",
                                 "train tree mixed.gz --weights w --max-depth 5"}) {
    const Words job = words(line + " --bins streaming");
    const std::string digest = json(job + on_cpu).text("/digest");
    for (const int ranks : {3, 7, 16})
      EXPECT_EQ(json(job + on_cpu, ranks).text("/digest"), digest) << ranks;
    EXPECT_EQ(json(job + words("--device cpu --threads 5")).text("/digest"), digest);
    EXPECT_EQ(json(job + words("--device cpu --memory 4M")).text("/digest"), digest);
    fs::remove_all(scratch / "run");
    EXPECT_EQ(
        run_with_kills(scratch, job + words("--memory 8M --json"), {on_cpu}, 2).text("/digest"),
        digest);
    if (!has_gpu()) continue;
    EXPECT_EQ(json(job + on_gpu).text("/digest"), digest);
    EXPECT_EQ(run(scratch, through_nccl(job + on_gpu + Words{"--json"})).text("/digest"), digest);
  }
}

TEST_F(TreeRanks, ResumeAfterKills) { expect_drill({on_cpu + master, on_cpu + scatter}, 4); }

TEST_F(TreeRanks, ResumeAfterKillsBetweenGpuAndCpu) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  expect_drill({on_gpu, on_cpu}, 5);
}

}  // namespace
}  // namespace tessera::test
