// Boosting under the quantile and Poisson losses.
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/files.hpp"
#include "kernels/tree/quantile_rule.hpp"
#include "store/file.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

struct CountedRow {
  int a, b, weight;
  double label;
};

std::vector<CountedRow> write_counts(Scratch& scratch, int count) {
  std::mt19937 random(5);
  const auto draw = [&](unsigned bound) { return static_cast<int>(random() % bound); };
  std::vector<CountedRow> rows;
  std::string text = "a,b,w,y\n", sparse;
  for (int i = 0; i < count; ++i) {
    const int a = draw(4), b = draw(6);
    const CountedRow& row =
        rows.emplace_back(CountedRow{a, b, 1 + draw(3), 1.0 * draw(20 + 60 * a * a + 9 * b)});
    text += fmt::format("{},{},{},{}\n", a, b, row.weight, row.label);
    sparse += fmt::format("{} 1:{} {}:1\n", row.label, a, 2 + 20 * b + draw(20));
  }
  scratch.write("rows.csv", text);
  scratch.write("sparse.txt", sparse);
  return rows;
}

class LeafValues : public OnEachDevice {
 protected:
  // One tree without shrinkage gives each value of `a` a leaf.
  Json predictions_under(const std::string& loss) {
    const auto json = [&](const std::string& line) {
      Outcome outcome = run(scratch, tessera(0, split(line + " --json", ' ')));
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      return outcome;
    };
    json(fmt::format(
        "train boost rows.csv --ignore b --weights w --row-share 1 --l2 0 --learning-rate 1 "
        "-o m.h5 --device {} --loss {}",
        device.gpu ? "cuda" : "cpu", loss));
    scratch.write("new.csv", "a\n0\n1\n2\n3\n");
    return Json::parse(json("predict m.h5 new.csv").text("/predictions"));
  }

  Scratch scratch;
};

TEST_P(LeafValues, AreTheWeightedQuantilesOfTheirRows) {
  const std::vector<CountedRow> rows = write_counts(scratch, 5000);
  const Json found = predictions_under("quantile --quantile 0.25 --trees 1");
  for (int a = 0; a < 4; ++a) {
    std::vector<double> labels;
    for (const CountedRow& row : rows)
      labels.insert(labels.end(), row.a == a ? row.weight : 0, row.label);
    std::ranges::sort(labels);
    EXPECT_EQ(found[a].get<double>(), labels[(labels.size() + 3) / 4 - 1]) << a;
  }
}

TEST_P(LeafValues, ConvergeToTheWeightedMeansUnderThePoissonLoss) {
  const std::vector<CountedRow> rows = write_counts(scratch, 5000);
  const Json found = predictions_under("poisson --trees 12");
  for (int a = 0; a < 4; ++a) {
    double sum = 0, weight = 0;
    for (const CountedRow& row : rows) {
      sum += row.a == a ? row.weight * row.label : 0;
      weight += row.a == a ? row.weight : 0;
    }
    EXPECT_NEAR(found[a].get<double>() / (sum / weight), 1, 1e-3) << a;
  }
}

TESSERA_ON_EACH_DEVICE(LeafValues);

TEST(LossRules, HaveAnExponentialAsGoodAsTheLibrarys) {
  for (int i = -7000; i <= 7000; i += 7)
    ASSERT_NEAR(kernels::tree::precise_exponential(i / 10.0) / std::exp(i / 10.0), 1, 1e-14) << i;
}

TEST(LossRules, KeyResidualsInTheirOrder) {
  int last = -1;
  for (const float residual : {-3e38F, -2.5F, -1e-30F, 0.0F, 1e-30F, 1.0F, 1.0001F, 3e38F}) {
    const int key = kernels::tree::key_of_residual(residual);
    EXPECT_LT(std::exchange(last, key), key);
    EXPECT_NEAR(kernels::tree::residual_of_key(key), residual, std::abs(residual) * 0x1p-15);
  }
}

using Losses = Sameness;

TEST_F(Losses, AreReportedAsTheirDefinitionsGive) {
  const std::vector<CountedRow> rows = write_counts(scratch, 2000);
  for (const bool is_poisson : {false, true}) {
    const Outcome trained =
        json(fmt::format("train boost rows.csv --weights w --trees 9 -o m.h5 --loss {}",
                         is_poisson ? "poisson" : "quantile --quantile 0.8"));
    const Json found = Json::parse(json("predict m.h5 rows.csv").text("/predictions"));
    double loss = 0, squares = 0, weight = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double y = rows[i].label, predicted = found[i], error = y - predicted;
      loss += rows[i].weight * (is_poisson ? 2 * ((y > 0 ? y * std::log(y / predicted) : 0) - error)
                                           : std::max(0.8 * error, -0.2 * error));
      squares += rows[i].weight * error * error;
      weight += rows[i].weight;
    }
    EXPECT_NEAR(trained.number("/training_loss"), loss / weight, 1e-5);
    EXPECT_NEAR(trained.number("/training_rmse"), std::sqrt(squares / weight), 1e-5);
    json("plot m.h5");
    EXPECT_THAT(read_file(scratch / "m.svg"),
                HasSubstr(is_poisson ? "Poisson deviance" : "pinball loss"));
  }
}

TEST_F(Losses, StopEarlyAndKeepTheBestRound) {
  write_counts(scratch, 1000);
  for (const std::string loss : {"quantile", "poisson"}) {
    const std::string job = "train boost rows.csv --min-leaf 2 --validation 0.2 --loss " + loss;
    const Outcome early = json(job + " --trees 500 --patience 5");
    EXPECT_EQ(early.number("/rounds"), early.number("/kept_rounds") + 5);
    const Outcome exact = json(job + " --trees " + early.text("/kept_rounds"));
    EXPECT_EQ(early.text("/digest"), exact.text("/digest"));
    EXPECT_EQ(early.text("/validation_loss"), exact.text("/validation_loss"));
  }
}

TEST_F(Losses, GiveOneDigestEverywhere) {
  write_counts(scratch, 30000);
  for (const std::string loss : {"quantile --quantile 0.9", "poisson"}) {
    for (const std::string rows :
         {"rows.csv --weights w --validation 0.1", "rows.csv --max-leaves 7", "sparse.txt"})
      expect_one_digest(fmt::format("train boost {} --trees 5 --loss {} -o m.h5", rows, loss));
    expect_one_digest("predict m.h5 sparse.txt", "/predictions");
  }
}

TEST_F(Losses, FindQuantilesInRowsOnDisk) {
  json("generate classification --rows 60000 --features 150 -o wide.h5");
  const std::string job = "train boost wide.h5 --label 1 --loss quantile --trees 2 --max-depth 3";
  const Outcome outcome = json(job + " --memory 16M");
  EXPECT_GT(outcome.number("/scratch_bytes"), 0);
  EXPECT_EQ(outcome.text("/digest"), json(job).text("/digest"));
}

TEST_F(Losses, OfAQuantileOutliveKills) {
  write_counts(scratch, 40000);
  expect_digest_after_kills("train boost rows.csv --loss quantile --trees 250");
}

TEST_F(Losses, OfPoissonOutliveKills) {
  write_counts(scratch, 40000);
  expect_digest_after_kills("train boost rows.csv --loss poisson --trees 400 --validation 0.1");
}

// Tessera 0.1.0 reads version 1, and refuses any later one.
TEST_F(Losses, ThatAreNewRaiseTheFilesVersion) {
  write_counts(scratch, 100);
  for (const std::string loss : {"squared", "quantile", "poisson"}) {
    json("train boost rows.csv --trees 1 -o m.h5 --loss " + loss);
    EXPECT_EQ(store::Reader(scratch / "m.h5").version(), loss == "squared" ? 1 : 2);
  }
}

TEST_F(Losses, RefuseWhatDoesNotFit) {
  write_counts(scratch, 100);
  expect_refusal("train boost rows.csv --quantile 0.9", "needs --loss quantile");
  expect_refusal("train boost rows.csv --loss quantile --quantile 1", "below 1");
  expect_refusal("train boost rows.csv --loss quantile --quantile 0", "above 0");
  expect_refusal("train boost rows.csv --loss poisson --task classification", "not for --task");
  scratch.write("bad.csv", read_file(scratch / "rows.csv") + "1,1,1,-2\n");
  expect_refusal("train boost bad.csv --loss poisson", "no negative label");
  scratch.write("bad.csv", read_file(scratch / "rows.csv") + "1,1,1,1e30\n");
  expect_refusal("train boost bad.csv --loss quantile", "round to nothing");
}

}  // namespace
}  // namespace tessera::test
