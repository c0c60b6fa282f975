// Inverting, comparing and measuring trained models of every kind.
#include <fmt/core.h>

#include <cmath>

#include "learn/learners.hpp"
#include "prove/query.hpp"
#include "tests/reference/functions.hpp"
#include "tests/support/drill.hpp"
#include "tests/support/learning.hpp"
#include "tests/support/onnx.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

class Proofs : public Learning {
 protected:
  void train_all() {
    json("generate classification --rows 2000 --features 3 --classes 3 --noise 0.05 -o rows.csv");
    json("train mlp rows.csv --hidden 12,8 --epochs 30 --device cpu -o mlp.h5");
    json("train tree rows.csv --max-depth 9 -o tree.h5");
    json("train tsetlin rows.csv --clauses 40 --epochs 5 -o tsetlin.h5");
  }

  // The label is `yes` where x is above the step and y above 2.5, in a table of the integers
  // to 9.
  void train_corner(const std::string& name, int step) {
    std::string text = "x,y,kind,label\n";
    for (int row = 0; row < 200; ++row)
      text += fmt::format("{},{},{},{}\n", row % 10, row / 10 % 10, row < 100 ? "a" : "b",
                          row % 10 > step && row / 10 % 10 > 2 ? "yes" : "no");
    scratch.write(name + ".csv", text);
    json(fmt::format("train tree {0}.csv -o {0}.h5", name));
  }

  // A million points, of which every tenth has a coordinate on a face of the model's grid.
  void expect_no_contradiction(const std::string& job, const std::string& first,
                               const std::string& second = {}) {
    const Outcome result = json(job + " --range-of rows.csv -o p.h5 --store all");
    const prove::PavingReader paving(scratch / "p.h5");
    reference::Random random(3);
    datasets::Batch batch;
    batch.rows = 1000000;
    batch.width = 3;
    for (std::size_t at = 0; at < 3 * batch.rows; ++at) {
      const Variable& side = paving.domain()[at % 3];
      batch.values.push_back(at % 31 == 0 && !side.faces.empty()
                                 ? side.faces[random() % side.faces.size()]
                                 : reference::uniform(random, side.lower.hi, side.upper.lo));
    }
    const kernels::Device device;
    const auto answers = load_model(scratch / first, device)->predict(batch, false).values;
    const auto others = second.empty()
                            ? answers
                            : load_model(scratch / second, device)->predict(batch, false).values;
    const auto places = prove::locate(paving, {}, batch.values, 1);
    std::array<double, 4> counts{};
    double in_set = 0;
    int wrong = 0;
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const bool holds = second.empty() ? answers[row] == 1 : answers[row] != others[row];
      wrong += places[row] == (holds ? prove::Place::outer : prove::Place::inner) ? 1 : 0;
      in_set += holds ? 1e-6 : 0;
      ++counts.at(static_cast<std::size_t>(places[row]));
    }
    EXPECT_EQ(wrong, 0) << job;
    EXPECT_GT(std::min(counts[0], counts[1]), 1e4) << job;
    EXPECT_EQ(counts[2] == 0, result.text("/ending") == "exact") << job;
    EXPECT_THAT(in_set, testing::AllOf(testing::Gt(result.number("/share/lower") - 0.01),
                                       testing::Lt(result.number("/share/upper") + 0.01)))
        << job;
  }

  const std::vector<std::string> jobs{"invert tsetlin.h5 --class 2 --range-of rows.csv --list 3",
                                      "compare tree.h5 mlp.h5 --gap 0.003",
                                      "compare tree.h5 tsetlin.h5 --range-of rows.csv",
                                      "validity mlp.h5 tree.h5 rows.csv --gap 0.01"};
};

TEST_F(Proofs, OfAClassAreContradictedByNoPrediction) {
  train_all();
  expect_no_contradiction("invert mlp.h5 --class 1 --gap 1e-3", "mlp.h5");
  expect_no_contradiction("invert tree.h5 --class 1", "tree.h5");
  expect_no_contradiction("invert tsetlin.h5 --class 1", "tsetlin.h5");
}

TEST_F(Proofs, OfDisagreementAreContradictedByNoPrediction) {
  train_all();
  expect_no_contradiction("compare mlp.h5 tree.h5 --gap 1e-3", "mlp.h5", "tree.h5");
  expect_no_contradiction("compare tsetlin.h5 mlp.h5 --gap 1e-3", "tsetlin.h5", "mlp.h5");
  expect_no_contradiction("compare tree.h5 tsetlin.h5", "tree.h5", "tsetlin.h5");
}

TEST_F(Proofs, HaveOneDigestOnAnyRanks) {
  train_all();
  for (const std::string& job : jobs)
    EXPECT_EQ(json(job, 3).text("/digest"), json(job + " --device cpu").text("/digest")) << job;
}

TEST_F(Proofs, HaveTheCpusDigestOnTheGpu) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  train_all();
  for (const std::string& job : jobs)
    EXPECT_EQ(json(job + " --device cuda").text("/digest"),
              json(job + " --device cpu").text("/digest"))
        << job;
}

TEST_F(Proofs, OfValidityOutliveKills) {
  train_all();
  const std::string job = "validity mlp.h5 tree.h5 rows.csv --gap 1e-4";
  EXPECT_EQ(run_with_kills(scratch, words(job + " --json"), {on_cpu}, 7).text("/digest"),
            json(job).text("/digest"));
}

TEST_F(Proofs, ListABoxInShortNumbersThatLieWithinIt) {
  const Outcome found = json("invert --where x<=0.8 --domain x=0:4/3 --list 1 --eps 0.5");
  EXPECT_EQ(found.text("/largest/0/text"), "x <= 0.666666");
}

TEST_F(Proofs, SayInWordsWhetherTwoModelsDisagree) {
  train_corner("low", 3);
  train_corner("high", 6);
  const auto said = [&](const std::string& line) {
    return run(scratch, tessera(0, words(line))).out;
  };
  EXPECT_THAT(said("compare low.h5 low.h5 --domain 0:9 --fix kind=a --verdict"),
              HasSubstr("the models disagree nowhere"));
  said("compare low.h5 high.h5 --domain 0:9 --fix kind=a --verdict -o p.h5");
  EXPECT_THAT(said("info p.h5"), HasSubstr("the models disagree somewhere"));
}

TEST_F(Proofs, GiveTheExactVolumeBetweenTwoThresholds) {
  train_corner("low", 3);
  train_corner("high", 6);
  const Outcome own =
      json("invert low.h5 --class yes --range-of low.csv --fix kind=b --list 1 -o p.h5");
  const double floor = own.number("/largest/0/sides/1/lower");
  ASSERT_THAT(floor, testing::AllOf(testing::Ge(2), testing::Lt(3)));
  const Outcome both = json("compare low.h5 high.h5 --domain 0:9 --fix kind=a");
  EXPECT_EQ(both.text("/ending"), "exact");
  EXPECT_NEAR(both.number("/volume/lower"), 3 * (9 - floor), 1e-13);
  EXPECT_NEAR(both.number("/volume/upper"), 3 * (9 - floor), 1e-13);
  EXPECT_EQ(both.number("/largest/0/sides/0/upper") - both.number("/largest/0/sides/0/lower"), 3);
  EXPECT_EQ(
      command(fmt::format("query p.h5 --point 8,{} --point 8,{}", floor, std::nextafter(floor, 9)))
          .out,
      "place\nouter\ninner\n");
  json("plot p.h5");
  EXPECT_NEAR(
      json("invert low.h5 --class yes --fix kind=a,x=7 --domain y=0:9").number("/volume/lower"),
      9 - floor, 1e-13);
}

TEST_F(Proofs, CoverThePointsOnTheDomainsLowerEnd) {
  train_corner("all", -1);
  train_corner("most", 0);
  // The second tree splits halfway between 0 and 1, so only there do the two differ.
  const std::string job = "compare all.h5 most.h5 --domain x=0.5:9,y=0:9 --fix kind=a --verdict";
  const Outcome both = json(job + " -o p.h5");
  EXPECT_EQ(both.text("/verdict"), "somewhere");
  EXPECT_EQ(both.number("/witness/point/0"), 0.5);
  EXPECT_EQ(both.number("/volume/lower"), 0);
  EXPECT_THAT(both.err, HasSubstr("--fix x=0.5"));
  EXPECT_EQ(command(fmt::format("query p.h5 --point 0.5,5 --point {},5 --point 0.5,0",
                                std::nextafter(0.5, 1)))
                .out,
            "place\ninner\nouter\nouter\n");
  EXPECT_EQ(json(job + " --gap 0.01").text("/verdict"), "somewhere");
}

TEST_F(Proofs, FindNoDisagreementOfANetworkWithItself) {
  train_all();
  const Outcome same = json("compare mlp.h5 mlp.h5 --gap 0.01");
  EXPECT_EQ(same.number("/boxes/inner"), 0);
  EXPECT_EQ(same.number("/volume/lower"), 0);
  EXPECT_LE(same.number("/gap"), 0.01);
  EXPECT_GT(same.number("/boxes/boundary"), 0);
}

TEST_F(Proofs, CompareNumbersWithinATolerance) {
  scratch.write("line.onnx", OnnxBuilder(Network{{{1, 1, {1}, {0}}}}).bytes());
  scratch.write("twice.onnx", OnnxBuilder(Network{{{1, 1, {2}, {0}}}}).bytes());
  const Outcome apart =
      json("compare line.onnx twice.onnx --domain=-1:2 --tolerance 0.25 --gap 1e-4");
  EXPECT_LE(apart.number("/volume/lower"), 2.5);
  EXPECT_GE(apart.number("/volume/upper"), 2.5);
  EXPECT_LE(apart.number("/gap"), 1e-4);
}

// logistic(w x) is 0.8 at x = log(4) / w, and the domain is [-2, 2].
TEST_F(Proofs, GiveTheValidityOfAKnownNetworkAndRankTwo) {
  for (const double slope : {1, 4})
    scratch.write(fmt::format("w{}.onnx", slope),
                  OnnxBuilder(Network{{{1, 1, {slope}, {0}, Activation::logistic}}}).bytes());
  scratch.write("rows.csv", "-2,0\n-1.5,0\n0.1,1\n1.5,0\n2,1\n");
  const Outcome both = json("validity w1.onnx w4.onnx rows.csv --gap 1e-4");
  EXPECT_EQ(both.text("/models/0/model"), "w4.onnx");
  const double g_net = 1 - std::log(4) / 8 - 2.0 / 5;
  EXPECT_LE(both.number("/models/0/g_net/lower"), g_net);
  EXPECT_GE(both.number("/models/0/g_net/upper"), g_net);
  EXPECT_LE(both.number("/gap"), 1e-4);
  // [-2, -1] holds two right patterns, and [1, 2] a right and a wrong one.
  EXPECT_EQ(both.number("/models/0/e_net"), 0.5);
  EXPECT_NEAR(both.number("/models/0/m_net/lower"), g_net * std::tanh(0.5), 1e-4);
}

TEST_F(Proofs, OfTheStudyRankThreeNetworksAndDrawThem) {
  const Outcome study = run(scratch, {"env", "TESSERA=" + program_path("tessera"),
                                      source_file("jobs/examples/validity-study"), "out"});
  EXPECT_EQ(study.status, 0) << study.err;
  EXPECT_THAT(study.out, testing::ContainsRegex("rank 3 +under.h5"));
  EXPECT_TRUE(fs::exists(scratch / "out/over.png"));
}

TEST_F(Proofs, MistakesAreNamed) {
  train_all();
  train_corner("low", 3);
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"compare low.h5 mlp.h5", "have different inputs"},
      {"invert mlp.h5", "give --class"},
      {"invert mlp.h5 --class 7", "there is no class '7'"},
      {"invert tree.h5 --class 1", "give --range-of DATA"},
      {"invert low.h5 --class yes --domain kind=0:9", "--allow or --fix"},
      {"validity low.h5 low.csv", "--fix kind=a"},
      {"invert low.h5 --class yes --domain 0:9 --fix kind=c", "has no category 'c'"},
      {"invert low.h5 --class yes --domain 0:9 --fix z=1", "there is no column 'z'"},
      {"validity mlp.h5 low.csv", "lacks 3 columns"},
      {"validity tsetlin.h5 rows.csv", "gives votes"},
      {"validity mlp.h5 rows.csv --beta 0.8", "below 0.5"},
      {"validity rows.csv", "one or more models"}};
  for (const auto& mistake : mistakes) {
    const Outcome outcome = command(mistake.first);
    EXPECT_EQ(outcome.status, 2) << mistake.first;
    EXPECT_THAT(outcome.err, HasSubstr(mistake.second)) << mistake.first;
  }
}

}  // namespace
}  // namespace tessera::test
