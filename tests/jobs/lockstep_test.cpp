// The runner and the cluster, through a job whose steps hold blocking collectives.
#include "tests/support/process.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Outcome count(const Scratch& scratch, int ranks, const Words& fault = {}) {
  return run(scratch, on_ranks(ranks, Words{program_path("counting_job"), "run"} + fault));
}

TEST(Lockstep, StopsOnAllRanksWhenOneIsAskedAndResumesOnOthers) {
  const Scratch scratch;
  const Outcome stopped = count(scratch, 3, {"stop", "2"});
  EXPECT_EQ(stopped.status, 75);
  EXPECT_EQ(stopped.number("/next"), 3200);
  const Outcome resumed = count(scratch, 2);
  EXPECT_EQ(resumed.status, 0);
  EXPECT_EQ(resumed.number("/sum"), 6999 * 3500);
}

TEST(Failure, OnOneRankEndsTheOthersInTheirCollectiveWithItsMessage) {
  const Scratch scratch;
  const Outcome outcome = count(scratch, 4, {"throw", "2"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr("row 3000 is broken")));
}

TEST(Failure, ByAKilledRankEndsTheJobAndLeavesItsCheckpoint) {
  const Scratch scratch;
  EXPECT_NE(count(scratch, 3, {"die", "1"}).status, 0);
  EXPECT_EQ(count(scratch, 0).number("/sum"), 6999 * 3500);
}

TEST(Failure, ByASilentRankEndsTheJobAtTheDeadline) {
  const Scratch scratch;
  const Outcome outcome = count(scratch, 3, {"hang", "1"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr("--rank-timeout")));
}

}  // namespace
}  // namespace tessera::test
