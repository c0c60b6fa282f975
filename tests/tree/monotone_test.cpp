// Monotone constraints on a tree, a forest and boosted trees.
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <random>

#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

class Monotone : public Sameness {
 protected:
  // The labels mostly rise with `up` and fall with `down`, but for a wave and much noise.
  void write_rows(int count) {
    std::mt19937 random(11);
    const auto draw = [&](unsigned bound) { return static_cast<int>(random() % bound); };
    std::string text = "up,down,kind,free,w,amount,y\n", sparse;
    for (int i = 0; i < count; ++i) {
      const int up = draw(40), down = draw(20), kind = draw(6), free = draw(100);
      const int amount = 20 + up - down + 12 * (up / 5 % 2) + 3 * kind + free / 10 + draw(30);
      text += fmt::format("{},{},k{},{},{},{},{}\n", i % 13 == 0 ? "" : std::to_string(up), down,
                          kind, free, 0.3 + 0.7 * draw(4), amount, amount > 62 ? "yes" : "no");
      sparse += fmt::format("{} 1:{} 2:{} {}:1\n", amount, up, down - 9, 3 + kind * 20 + draw(20));
    }
    scratch.write("rows.csv", text);
    scratch.write("sparse.txt", sparse);
  }

  // Counts the neighbours on a grid whose predictions are out of order.
  int violations(const std::string& key) {
    constexpr int ups = 40, downs = 20, others = 6;
    std::string grid = "up,down,kind,free,w,amount\n";
    for (int i = 0; i < ups * downs * others; ++i)
      grid += fmt::format("{},{},k{},{},1,0\n", i % ups, i / ups % downs, i / ups / downs,
                          i / ups / downs * 19);
    scratch.write("grid.csv", grid);
    const Json found = Json::parse(json("predict m.h5 grid.csv --votes").text(key));
    const auto at = [&](int i) {
      return (found[i].is_array() ? found[i][1] : found[i]).get<double>();
    };
    int count = 0;
    for (int i = 0; i < ups * downs * others; ++i) {
      count += i % ups > 0 && at(i) < at(i - 1) ? 1 : 0;
      count += i / ups % downs > 0 && at(i) > at(i - ups) ? 1 : 0;
    }
    EXPECT_LT(at(ups * (downs - 1)), at(ups - 1));
    return count;
  }

  void expect_proofs() {
    for (const std::string question : {"--increasing up", "--decreasing down"})
      EXPECT_EQ(json("verify m.h5 --range-of rows.csv --max-time 60 " + question).text("/verdict"),
                "unsat");
  }

  const std::string constraints = " --increasing up --decreasing down -o m.h5";
  const std::string of_amounts = " rows.csv --label amount --task regression --ignore y";
  const std::string of_classes = " rows.csv --ignore amount";
};

TEST_F(Monotone, ModelsNeverBreakTheOrderAndAreProved) {
  write_rows(3000);
  for (const std::string learner :
       {"tree", "tree --max-depth 30 --weights w", "tree --prune", "tree --max-leaves 25",
        "forest --trees 20 --weights w", "forest --trees 5 --max-leaves 40 --column-share 0.5",
        "boost --trees 300 --min-leaf 3", "boost --trees 30 --max-leaves 9 --weights w --l2 0"}) {
    for (const std::string& rows : {of_amounts, of_classes}) {
      SCOPED_TRACE(learner + rows);
      json(fmt::format("train {}{}{}", learner, rows, constraints));
      EXPECT_EQ(violations(rows == of_amounts ? "/predictions" : "/probability"), 0);
      expect_proofs();
    }
  }
  json("train boost -o m.h5" + of_amounts);
  EXPECT_GT(violations("/predictions"), 0);
}

TEST_F(Monotone, HoldsUnderEachLossAndCriterion) {
  write_rows(3000);
  for (const std::string loss : {"quantile --quantile 0.8", "quantile --max-leaves 9", "poisson"}) {
    SCOPED_TRACE(loss);
    json(fmt::format("train boost --learning-rate 0.4 --loss {}{}{}", loss, of_amounts,
                     constraints));
    EXPECT_EQ(violations("/predictions"), 0);
    expect_proofs();
  }
  for (const std::string criterion : {"entropy", "chi-square --class-weights yes=3.3"}) {
    json(fmt::format("train tree --max-depth 30 --criterion {}{}{}", criterion, of_classes,
                     constraints));
    EXPECT_EQ(violations("/probability"), 0);
    expect_proofs();
  }
}

// The root splits 0 0 | 10 4 at 2.5, and the fall from 10 to 4 is refused.
TEST_F(Monotone, TreeRefusesASplitInTheWrongOrder) {
  scratch.write("rows.csv", "x,y\n1,0\n2,0\n3,10\n4,4\n");
  json("train tree rows.csv --task regression --max-depth 5 --increasing x -o m.h5");
  EXPECT_EQ(json("predict m.h5 rows.csv").text("/predictions"), "[0.0,0.0,7.0,7.0]");
}

// The sides of x have the means 2 and 10, so 6 bounds both. The 8 on the left is clamped to that.
TEST_F(Monotone, ClampsALeafToTheMidpointAboveIt) {
  scratch.write("rows.csv", "x,z,y\n0,0,0\n0,0,0\n0,0,0\n0,1,8\n1,0,10\n1,0,10\n1,0,10\n1,1,10\n");
  for (const std::string learner :
       {"tree --max-depth 2",
        "boost --trees 1 --learning-rate 1 --l2 0 --min-leaf 1 --row-share 1"}) {
    const Outcome trained =
        json("train " + learner + " rows.csv --task regression --increasing x -o m.h5");
    EXPECT_NEAR(trained.number("/rmse"), std::sqrt(2.0 * 2 / 8), 1e-2);
    const Outcome outcome = json("predict m.h5 rows.csv");
    EXPECT_NEAR(outcome.number("/predictions/0"), 0, 1e-2);
    EXPECT_NEAR(outcome.number("/predictions/3"), 6, 1e-2);
    EXPECT_NEAR(outcome.number("/predictions/7"), 10, 1e-2);
  }
}

// The sides of x have 1/8 and 3/4 of yes, so the pure leaf on the left is clamped to 7/16.
TEST_F(Monotone, ClampsAProbabilityAndScoresTheRowsAsItPredictsThem) {
  scratch.write("rows.csv", "x,z,y\n0,1,yes\n" + replaced("#######", "#", "0,0,no\n") +
                                replaced("##", "#", "1,0,yes\n1,1,yes\n1,0,yes\n1,1,no\n"));
  EXPECT_EQ(json("train tree rows.csv --max-depth 2 --increasing x -o m.h5").number("/accuracy"),
            13.0 / 16);
  EXPECT_NEAR(json("predict m.h5 rows.csv --votes").number("/probability/0/1"), 7.0 / 16, 1e-9);
}

TEST_F(Monotone, GivesOneDigestEverywhere) {
  write_rows(20000);
  for (const std::string& job :
       {"tree --max-depth 16" + of_classes, "forest --trees 4 --max-depth 14" + of_classes,
        "forest --trees 2 --max-depth 11 --weights w" + of_amounts, "boost --trees 5" + of_classes,
        "boost --trees 3 --max-depth 12 --min-leaf 2 --column-share 0.8" + of_amounts,
        "boost --trees 4 --max-leaves 14 --loss quantile" + of_amounts}) {
    const std::string line = fmt::format("train {}{}", job, constraints);
    expect_one_digest(line);
    EXPECT_EQ(json(line + " --merge master --memory 24M", 2).text("/digest"),
              json(line).text("/digest"))
        << job;
  }
}

TEST_F(Monotone, HoldsOnSparseRows) {
  write_rows(4000);
  for (const std::string learner : {"tree", "forest --trees 3", "boost --trees 10"}) {
    expect_one_digest("train " + learner +
                      " sparse.txt --task regression --increasing 1 --decreasing x2 -o m.h5");
    for (const std::string question : {"--increasing x1", "--decreasing x2"})
      EXPECT_EQ(json("verify m.h5 --range-of sparse.txt " + question).text("/verdict"), "unsat");
  }
}

TEST_F(Monotone, OutlivesKills) {
  write_rows(30000);
  expect_digest_after_kills("train boost --trees 200 --max-leaves 20" + of_classes + constraints);
}

// A number counts the file's columns, with the label and those that are left out.
TEST_F(Monotone, NamesColumnsAsOtherOptionsDo) {
  write_rows(500);
  const std::string job =
      "train boost rows.csv --trees 5 --label down --task regression --ignore kind ";
  const std::string digest = json(job + "--increasing free --increasing amount").text("/digest");
  EXPECT_EQ(json(job + "--increasing 4,6").text("/digest"), digest);
  EXPECT_NE(json(job + "--increasing 4").text("/digest"), digest);
}

TEST_F(Monotone, RefusesWhatHasNoOrder) {
  write_rows(200);
  expect_refusal("train boost rows.csv --increasing kind", "holds categories");
  expect_refusal("train forest rows.csv --decreasing upp", "has no column 'upp'");
  expect_refusal("train tree rows.csv --increasing 8", "has no column '8'");
  expect_refusal("train tree rows.csv --increasing y", "is the label");
  expect_refusal("train tree rows.csv --increasing w --weights w", "left out");
  expect_refusal("train boost rows.csv --increasing up --decreasing 1", "is both");
  expect_refusal("train boost rows.csv --label kind --increasing up",
                 "two classes, and there are 6");
  expect_refusal("train boost rows.csv --loss softmax --increasing up", "use --loss logistic");
  expect_refusal("train tree rows.csv --bins streaming --increasing up", "exact histograms");
}

}  // namespace
}  // namespace tessera::test
