// Clique networks through the command.
#include <fmt/core.h>

#include "core/files.hpp"
#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Clique : public Sameness {
 protected:
  void SetUp() override {
    scratch.write("parts.csv",
                  "part,size,metal\nbolt,7,steel\nnut,7,brass\n\"pin, long\",12,steel\n");
    json("train clique parts.csv -o parts.h5");
  }
};

TEST_F(Clique, CompletesRowsInTheUsersValues) {
  scratch.write("asked.csv", "metal,part,size\n,nut,\nsteel,,12.0\n,,7\n,,\ngold,bolt,7\n");
  const Outcome outcome = command("recall parts.h5 asked.csv");
  EXPECT_EQ(outcome.out,
            "part,size,metal,outcome,changed,steps\n"
            "nut,7,brass,unique,0,2\n"
            "\"pin, long\",12,steel,unique,0,2\n"
            "bolt|nut,7,brass|steel,ambiguous,0,2\n"
            ",,,not found,0,0\n"
            "bolt,7,steel,unique,1,2\n");
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("'gold' in 'metal' at asked.csv:6"), HasSubstr("nothing is known")));
  scratch.write("commas.csv", "part;size;metal\n;12,0;\n");
  EXPECT_EQ(json("recall parts.h5 commas.csv --decimal comma").text("/recalled/0/outcome"),
            "unique");
  EXPECT_THAT(command("explain parts.h5").out, HasSubstr("'brass', 'steel'"));
  EXPECT_EQ(json("info parts.h5").number("/connections"), 9);
}

TEST_F(Clique, CorrectsCellsWhereSomeRowsAreShort) {
  json("generate messages --features 8 --symbols 40 --rows 200 -o all.csv");
  const std::string all = read_file(scratch / "all.csv");
  const Words lines = split(all, '\n');
  scratch.write("asked.csv", lines[2].substr(0, lines[2].find(',')) +
                                 lines[1].substr(lines[1].find(',')) + "\n");
  for (const int short_rows : {2, 400}) {
    scratch.write("all.csv", all + replaced(std::string(short_rows, '.'), ".", "1,2,,,,,,\n"));
    json("train clique all.csv -o all.h5");
    EXPECT_THAT(command("recall all.h5 asked.csv --header no").out,
                HasSubstr(lines[1] + ",unique,1,"));
  }
}

TEST_F(Clique, AddsMessagesAsIfStoredTogether) {
  scratch.write("more.csv", "part,size,metal\naxle,7.0,zinc\nnut,12,\n");
  EXPECT_EQ(json("train clique more.csv --add-to parts.h5 -o parts.h5x").text("/digest"),
            json("train clique parts.csv more.csv").text("/digest"));
}

TEST_F(Clique, RefusesWhatItCannotDo) {
  scratch.write("short.csv", "bolt,7\n");
  expect_refusal("recall parts.h5 short.csv --header no", "2 columns");
  expect_refusal("recall parts.h5 parts.csv --update async", "for a Hopfield network");
  expect_refusal("predict parts.h5 parts.csv", "use tessera recall");
  json("generate messages --features 20 --symbols 4000 --rows 9000 -o wide.csv");
  expect_refusal("train clique wide.csv --memory 200M", "grows with their square");
  expect_refusal("capacity --clusters 1000 --fanals 100000", "lower --clusters");
  expect_refusal("capacity --erasures 12", "something is known");
}

TEST_F(Clique, GivesOneDigestEverywhere) {
  const std::string shape = "generate messages --features 40 --symbols 50 --order 9 ";
  json(shape + "--rows 40000 -o all.csv");
  json(shape + "--rows 900 --noise 0.3 -o asked.csv");
  expect_one_digest("train clique all.csv -o all.h5");
  expect_one_digest("recall all.h5 asked.csv");
  expect_one_digest("recall all.h5 asked.csv --select glsko --losers one");
  expect_one_digest("capacity --clusters 8 --order 8 --queries 700 -o capacity.svg");
  EXPECT_THAT(read_file(scratch / "capacity.svg"),
              AllOf(HasSubstr("formula"), HasSubstr("local WTA")));
}

TEST_F(Clique, StoresThroughKills) {
  json("generate messages --features 30 --symbols 100 --rows 600000 -o all.csv");
  expect_digest_after_kills("train clique all.csv");
}

TEST_F(Clique, StudiesCapacityThroughKills) {
  expect_digest_after_kills("capacity --clusters 30 --fanals 20 --order 8 --queries 10000");
}

// The expected rates are from a plain NumPy version, with other messages and 10,000 queries.
TEST_F(Clique, HasTheKnownErrorRates) {
  const Outcome outcome = json("capacity --messages 100000,130000");
  const std::array<std::array<double, 5>, 2> expected{
      {{0.278, 0.067, 0.015, 0.015, 0.008}, {0.345, 0.364, 0.149, 0.127, 0.078}}};
  for (int load = 0; load < 2; ++load) {
    const auto found = [&](const std::string& key) {
      return outcome.number(fmt::format("/loads/{}/{}", load, key));
    };
    EXPECT_NEAR(found("density"), expected[load][0], 0.001);
    EXPECT_NEAR(found("formula/density"), expected[load][0], 0.001);
    int column = 1;
    for (const std::string way : {"one_iteration", "gwsta", "glsko", "glsko_one"}) {
      const double rate = expected[load][column++];
      EXPECT_NEAR(found("errors/" + way), rate, 3 * std::sqrt(2 * rate * (1 - rate) / 10000))
          << way;
    }
  }
}

}  // namespace
}  // namespace tessera::test
