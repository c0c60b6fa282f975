// A tree that grows batch by batch from a pipe.
#include <fmt/core.h>

#include "core/files.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class TreePipe : public Learning {
 protected:
  Outcome piped(const std::string& source, const std::string& line, int ranks = 0) {
    return run(scratch, Words{"sh", "-c", source + " | \"$@\"", "sh"} +
                            tessera(ranks, words(line + " --json")));
  }

  // The class "late" comes only after 300 rows.
  static std::string rows(int count) {
    std::string text = "a,kind,y\n";
    for (int row = 0; row < count; ++row) {
      const bool late = row >= 300 && row % 4 == 0;
      text += fmt::format("{},\"k\n{}\",{}\n", late ? 50 : row % 20, row % 3,
                          late           ? "late"
                          : row % 20 < 8 ? "low"
                                         : "high");
    }
    return text;
  }
};

TEST_F(TreePipe, GrowsNearlyAsGoodATreeAsTheFile) {
  json("generate classification --rows 40000 --features 12 --classes 3 -o rows.csv");
  json("generate classification --rows 10000 --features 12 --classes 3 --seed 2 -o test.csv");
  const std::string flags = " --test test.csv --max-depth 8 --min-leaf 10";
  const double whole = json("train tree rows.csv" + flags).number("/accuracy");
  for (const int ranks : {0, 3}) {
    const Outcome outcome =
        piped("gzip -c rows.csv", "train tree - --batch-rows 15000" + flags, ranks);
    EXPECT_EQ(outcome.number("/rows/training"), 40000);
    EXPECT_GT(outcome.number("/accuracy"), whole - 0.03);
  }
}

TEST_F(TreePipe, LearnsAClassThatComesLate) {
  scratch.write("rows.csv", rows(900));
  const Outcome outcome = piped("cat rows.csv", "train tree - --batch-rows 101 --test rows.csv");
  EXPECT_EQ(outcome.text("/classes"), R"(["high","low","late"])");
  EXPECT_EQ(outcome.number("/test_accuracy"), 1);
}

TEST_F(TreePipe, NamesOrSkipsABadLineOfALaterBatch) {
  scratch.write("rows.csv", rows(500) + "1,k\n");
  const std::string job = "train tree - --batch-rows 100";
  EXPECT_THAT(piped("cat rows.csv", job, 2).errors(),
              ElementsAre(HasSubstr("standard input:1002: this row has 2 cells")));
  EXPECT_EQ(piped("cat rows.csv", job + " --bad-lines skip").number("/skipped_lines"), 1);
  EXPECT_THAT(piped("true", job, 2).errors(), ElementsAre(HasSubstr("standard input has no rows")));
}

TEST_F(TreePipe, TellsWhatItsFirstBatchLacked) {
  scratch.write("late.svm", "0 1:1\n1 1:2\n0 1:1 5:1\n");
  EXPECT_THAT(piped("cat late.svm", "train tree - --batch-rows 2").err, HasSubstr("first batch"));
  scratch.write("late.csv", "kind,n,y\rp,1,0\rq,2,1\rr,3,1\r");
  const Outcome outcome = piped("cat late.csv", "train tree - --batch-rows 3");
  EXPECT_THAT(outcome.err, HasSubstr("new categories in 'kind'"));
  EXPECT_EQ(outcome.text("/accuracy"), "null");
}

TEST_F(TreePipe, StopsWhileItsWriterStalls) {
  scratch.write("rows.csv", rows(9000));
  const Outcome outcome = run(
      scratch, Words{"sh", "-c", "mkfifo in; (cat rows.csv; sleep 999) >in & exec \"$@\"", "sh"} +
                   tessera(0, words("train tree in --batch-rows 5000 --max-time 1")));
  EXPECT_EQ(outcome.status, 75) << outcome.err;
}

TEST_F(TreePipe, GoesOnFromItsCheckpointWhenSentTheSameLines) {
  scratch.write("rows.csv", rows(900));
  const std::string job = "train tree - --batch-rows 100";
  const std::string expected = piped("cat rows.csv", job).text("/digest");
  const std::string kept = job + " --checkpoint run --checkpoint-every 1e-6";
  // The source breaks off within a row.
  EXPECT_EQ(piped("head -c 9002 rows.csv", kept).status, 2);
  EXPECT_THAT(piped("sed 400s/,/0,/ rows.csv", kept).errors(),
              ElementsAre(HasSubstr("does not begin with the lines")));
  const Outcome outcome = piped("cat rows.csv", "resume run", 2);
  EXPECT_THAT(outcome.err, HasSubstr("resuming"));
  EXPECT_EQ(outcome.text("/digest"), expected);
}

}  // namespace
}  // namespace tessera::test
