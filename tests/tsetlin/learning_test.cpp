// The machine learns what its papers' machines learn.
#include <fmt/core.h>

#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

const std::string xor_settings = "--clauses 10 --threshold 15 --states 200 --boost off";

class TsetlinLearning : public Learning {
 protected:
  void generate_xor() {
    json("generate xor -o xor.csv");
    json("generate xor --noise 0 --seed 2 -o clean.csv");
  }
};

TEST_F(TsetlinLearning, FindsXorUnderNoise) {
  generate_xor();
  EXPECT_GE(
      json("train tsetlin xor.csv --test clean.csv --specificity 3.9 --epochs 200 --seeds 1:3 " +
           xor_settings)
          .number("/accuracy"),
      0.99);
}

TEST_F(TsetlinLearning, IsAsGoodOnRowsSortedByLabel) {
  std::string text = "a,b,y\n";
  for (int row = 0; row < 3000; ++row)
    text += fmt::format("{},{},{}\n", row / 1000 * 10 + row % 7, row % 13, row / 1000);
  scratch.write("sorted.csv", text);
  EXPECT_GE(json("train tsetlin sorted.csv --epochs 1 --holdout 0.2").number("/accuracy"), 0.99);
}

// The function's own standard deviation is 4.2.
TEST_F(TsetlinLearning, FitsAFunction) {
  json("generate regression --features 6 -o f.csv");
  EXPECT_LT(json("train tsetlin f.csv --holdout 0.2 --epochs 10").number("/rmse"), 1.0);
  EXPECT_LT(json("train tsetlin f.csv --holdout 0.2 --epochs 10 --unweighted").number("/rmse"),
            4.0);
}

TEST_F(TsetlinLearning, SearchesForTheSpecificityWithoutTheTestRows) {
  generate_xor();
  const std::string job =
      "train tsetlin xor.csv --specificity 0.5 --tune-specificity 0.5 --epochs 150 " + xor_settings;
  const Outcome outcome = json(job + " --test clean.csv");
  EXPECT_EQ(outcome.text("/digest"), json(job).text("/digest"));
  EXPECT_EQ(outcome.number("/rows/tuning"), 1000);
  EXPECT_NEAR(outcome.number("/specificity"), 3.9, 2);
  const auto at = [&](int epoch, const char* key) {
    return outcome.number(fmt::format("/history/{}/{}", epoch, key));
  };
  for (int first = 0; first < 147; first += 3) {
    if (at(first, "specificity") <= 1) continue;  // no step goes below 1
    EXPECT_EQ(at(first + 1, "specificity"), at(first, "specificity") - 0.5);
    EXPECT_EQ(at(first + 2, "specificity"), at(first, "specificity") + 0.5);
    int best = first;
    for (const int epoch : {first + 1, first + 2})
      best = at(epoch, "tuning_accuracy") > at(best, "tuning_accuracy") ? epoch : best;
    EXPECT_EQ(at(first + 3, "specificity"), at(best, "specificity"));
  }
}

TEST_F(PublicData, NoisyXorAverages99PerCent) {
  EXPECT_GE(json("train tsetlin bits/NoisyXORTrainingData.txt --test bits/NoisyXORTestData.txt "
                 "--specificity 3.9 --epochs 200 --seeds 1:20 " +
                     xor_settings,
                 2)
                .number("/accuracy"),
            0.99);
}

TEST_F(PublicData, BinaryIrisAverages92PerCent) {
  EXPECT_GE(json("train tsetlin bits/BinaryIrisData.txt --holdout 0.2 --clauses 100 --threshold 10 "
                 "--specificity 3 --epochs 100 --seeds 1:100")
                .number("/accuracy"),
            0.92);
}

// 94.4% is published for the first epoch.
TEST_F(PublicData, MnistStartsAsPublished) {
  EXPECT_GE(json("train tsetlin bits/mnist-binary-train.h5 --test bits/mnist-binary-test.h5 "
                 "--clauses 2000 --threshold 50 --specificity 10 --epochs 1")
                .number("/accuracy"),
            0.94);
}

// Each floor is well above the commonest class's share.
TEST_F(PublicData, EveryTableTrainsAsItIs) {
  const std::map<std::string, double> floors{
      {"a1a.gz --test tables/a1a.t.gz", 0.82},
      {"adult.data.gz --test tables/adult.test.gz", 0.845},
      {"ijcnn1.gz --test tables/ijcnn1.t.gz", 0.94},
      {"letter-recognition.data.gz --label Letter --holdout 0.2", 0.85},
      {"column_2C.dat --holdout 0.2 --seeds 1:10", 0.8},
      {"winequality-red.csv --holdout 0.2 --seeds 1:3", 0.55},
      {"penguins.csv --label species --holdout 0.2", 0.95}};
  for (const auto& [data, floor] : floors)
    EXPECT_GE(json("train tsetlin tables/" + data + " --epochs 10").number("/accuracy"), floor)
        << data;
  // The prices' standard deviation is 115,000.
  EXPECT_LT(json("train tsetlin tables/housing.csv.gz --label median_house_value --holdout 0.2 "
                 "--epochs 10")
                .number("/rmse"),
            65000);
}

}  // namespace
}  // namespace tessera::test
