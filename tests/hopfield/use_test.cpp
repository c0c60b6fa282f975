// Hopfield networks through the command.
#include <fmt/core.h>

#include "core/files.hpp"
#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Hopfield : public Sameness {
 protected:
  void make_patterns(int count, int neurons, double noise = 0.1) {
    const std::string shape =
        fmt::format("generate patterns --rows {} --features {} ", count, neurons);
    json(shape + "-o stored.csv");
    json(shape + fmt::format("--noise {} -o probes.csv", noise));
  }

  // The share of the probes that end with an overlap of 0.95 or more with their own pattern.
  double recalled(const std::string& rule, int count) {
    make_patterns(count, 500);
    json("train hopfield stored.csv -o net.h5 --rule " + rule);
    const Words lines = split(command("recall net.h5 probes.csv").out, '\n');
    int right = 0;
    for (int row = 1; row <= count; ++row) {
      const Words cells = split(lines.at(row), ',');
      right += std::stoi(cells.at(501)) == row && std::stod(cells.at(502)) <= 12 ? 1 : 0;
    }
    return 1.0 * right / count;
  }
};

TEST_F(Hopfield, HasTheKnownCapacities) {
  EXPECT_EQ(recalled("hebb", 50), 1);
  EXPECT_LT(recalled("hebb", 100), 0.1);
  EXPECT_EQ(recalled("storkey", 150), 1);
  EXPECT_EQ(recalled("pseudo-inverse", 150), 1);
  EXPECT_EQ(recalled("modern", 2000), 1);
}

TEST_F(Hopfield, GivesTheStateTheNearestPatternTheStepsAndTheEnergy) {
  scratch.write("stored.csv", "name,a,b,c,d\nleft,9,9,0,0\n");
  scratch.write("probes.csv", "a,b,c,d\n9,9,9,0\n9,0,9,0\n,8,,\n,,,\n");
  json("train hopfield stored.csv --label name -o net.h5");
  const Outcome outcome = command("recall net.h5 probes.csv");
  EXPECT_EQ(outcome.out,
            "a,b,c,d,outcome,nearest,nearest_label,distance,steps,energy\n"
            "9,9,0,0,stable,1,left,0,1,-1.5\n"
            "0,9,0,9,2-cycle,1,left,2,1,0.5\n"
            "9,9,0,0,stable,1,left,0,0,-1.5\n"
            ",,,,empty,,,,,\n");
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("8 in 'b' at probes.csv:4"), HasSubstr("nothing is known")));
  EXPECT_EQ(json("recall net.h5 probes.csv --update async").number("/outcomes/stable"), 3);
  json("plot net.h5 --probes probes.csv -o before.svg");
  EXPECT_THAT(read_file(scratch / "before.svg"), AllOf(HasSubstr("2-cycle"), HasSubstr("1: left")));
}

TEST_F(Hopfield, RefusesWhatItCannotDo) {
  make_patterns(12, 9);
  json("train hopfield stored.csv -o net.h5");
  scratch.write("short.csv", "1,0,1\n");
  expect_refusal("recall net.h5 short.csv", "3 columns");
  expect_refusal("plot net.h5 --image 2x4", "9 cells");
  expect_refusal("recall net.h5 probes.csv --beta 2", "--rule modern");
  scratch.write("grey.csv", "2,1,0\n2,0,0\n");
  expect_refusal("train hopfield grey.csv", "--binarize");
  scratch.write("gap.csv", "0,1,1\n1,,0\n");
  expect_refusal("train hopfield gap.csv", "gap.csv:2");
  make_patterns(40, 9);
  expect_refusal("train hopfield stored.csv --rule pseudo-inverse", "span all states");
  make_patterns(2, 20000);
  expect_refusal("train hopfield stored.csv --rule storkey --memory 1G", "needs no matrix");
}

TEST_F(Hopfield, GivesOneDigestEverywhere) {
  make_patterns(60, 300);
  json("generate patterns --rows 4000 --features 300 --noise 0.2 -o probes.csv");
  for (const std::string rule : {"modern", "storkey", "pseudo-inverse", "hebb"}) {
    expect_one_digest("train hopfield stored.csv -o net.h5 --rule " + rule);
    expect_one_digest("recall net.h5 probes.csv -o out.csv");
  }
  expect_one_digest("recall net.h5 probes.csv -o out.csv --update async");
}

TEST_F(Hopfield, LearnsThroughKills) {
  make_patterns(5000, 1000);
  expect_digest_after_kills("train hopfield stored.csv --rule storkey");
}

}  // namespace
}  // namespace tessera::test
