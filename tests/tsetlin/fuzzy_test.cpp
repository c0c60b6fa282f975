// Fuzzy clauses, through the command.
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/json.hpp"
#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

// Each of three classes is a pattern of 60 bits, of which a quarter are flipped in each row.
class TsetlinFuzzy : public Sameness {
 protected:
  void SetUp() override {
    std::mt19937 random(1);
    std::string text;
    for (int row = 0; row < 1500; ++row) {
      std::mt19937 pattern(row % 3);
      for (int bit = 0; bit < 60; ++bit)
        text += (pattern() % 2 == 0) != (random() % 4 == 0) ? "1," : "0,";
      text += fmt::format("{}\n", row % 3);
    }
    scratch.write("noisy.csv", text);
  }

  const std::string job = "train tsetlin noisy.csv --holdout 0.3 --fuzzy 10";
};

TEST_F(TsetlinFuzzy, TwoClausesLearnWhatTwoStrictOnesCannot) {
  EXPECT_GT(json(job + " --clauses 2 --epochs 10").number("/accuracy"), 0.95);
  EXPECT_LT(
      json("train tsetlin noisy.csv --holdout 0.3 --clauses 2 --epochs 10").number("/accuracy"),
      0.85);
}

// The function's own standard deviation is 4.2.
TEST_F(TsetlinFuzzy, FitAFunction) {
  json("generate regression --features 6 -o f.csv");
  EXPECT_LT(json("train tsetlin f.csv --holdout 0.2 --epochs 10 --fuzzy 8").number("/rmse"), 2.0);
}

TEST_F(TsetlinFuzzy, GiveOneDigest) { expect_one_digest(job + " --epochs 3 --weighted"); }

TEST_F(TsetlinFuzzy, SurviveKills) {
  expect_digest_after_kills(job + " --clauses 400 --epochs 60");
}

TEST_F(TsetlinFuzzy, GoOnFromAModel) {
  json(job + " --epochs 2 -o tm.h5");
  EXPECT_EQ(json("train tsetlin noisy.csv --from tm.h5 --epochs 3").text("/digest"),
            json(job + " --epochs 5").text("/digest"));
  expect_refusal("train tsetlin noisy.csv --from tm.h5 --fuzzy 9", "--fuzzy cannot change");
}

TEST_F(TsetlinFuzzy, ExplainARowsVotesByTheTestsThatFail) {
  json(job + " --epochs 3 --weighted -o tm.h5");
  const Json votes = Json::parse(json("predict tm.h5 noisy.csv --votes").text("/votes/4"));
  const Json told = Json::parse(json("explain tm.h5 noisy.csv --row 5 --top 0").text("/classes"));
  for (int number = 0; number < 3; ++number) {
    int sum = 0;
    for (const Json& clause : told[number]["clauses"]) {
      const auto most = std::min<int>(static_cast<int>(clause["conditions"].size()), 10);
      sum += clause["weight"].get<int>() * (most - static_cast<int>(clause["failed"].size()));
    }
    EXPECT_EQ(sum, votes[number]);
    EXPECT_EQ(told[number]["votes"], votes[number]);
  }
  EXPECT_THAT(command("explain tm.h5").out, testing::HasSubstr("for each failure among"));
}

TEST_F(TsetlinFuzzy, RefuseWhatTheyCannotDo) {
  expect_refusal(job + " --image 10x6 --patch 2x2", "--fuzzy and --patch exclude");
  expect_refusal("train tsetlin noisy.csv --fuzzy 40000", "--fuzzy must be from 0 to 32767");
  expect_refusal("train tsetlin noisy.csv --fuzzy 30000 --clauses 100000", "--clauses times");
}

TEST_F(PublicData, TwentyFuzzyClausesAClassLearnMnist) {
  EXPECT_GE(json("run " + source_file("jobs/examples/mnist-fuzzy.toml") +
                 " --data bits/mnist-binary-train.h5 --test bits/mnist-binary-test.h5 "
                 "--binarize 0.5 -o tm.h5")
                .number("/accuracy"),
            0.973);
}

}  // namespace
}  // namespace tessera::test
