// Networks learn, agree across ranks, devices and stops, and leave as ONNX.
#include <fmt/core.h>

#include <cmath>

#include "learn/mlp/perceptron.hpp"
#include "tests/support/drill.hpp"
#include "tests/support/learning.hpp"
#include "tests/support/onnx.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

class Mlp : public Learning {
 protected:
  void SetUp() override {
    json("generate classification --rows 3000 --features 6 --classes 3 -o rows.csv");
    json("generate regression --rows 2000 --features 5 -o values.csv");
  }

  // The history of the losses must be the same too.
  std::string outcome_of(const std::string& model) {
    const mlp::Perceptron read = mlp::read_perceptron(scratch / model);
    return read.digest() + Document::of(read.history).dump();
  }

  const std::vector<std::string> jobs{
      "train mlp rows.csv --hidden 12,8 --activation tanh --epochs 5 --batch 50 --holdout 0.2",
      "train mlp rows.csv --activation logistic --optimizer sgd --epochs 5 --schedule cosine",
      "train mlp values.csv --hidden 6 --optimizer lm --epochs 8 --patience 8",
      "train mlp rows.csv --hidden 150,70 --epochs 4 --batch 1100 --patience 4",
      "train mlp values.csv --hidden 40 --epochs 4 --batch 300 --weight-decay 0.1",
      "train mlp rows.csv --hidden 9,5 --optimizer lm --epochs 3"};
};

TEST_F(Mlp, LearnsByEachOptimizer) {
  const double tree = json("train tree rows.csv --holdout 0.2").number("/accuracy");
  for (const std::string optimizer :
       {"adam --epochs 100", "sgd --epochs 100 --scale standard", "lm --epochs 30"}) {
    const std::string how = " --hidden 24 --holdout 0.2 --optimizer " + optimizer;
    EXPECT_GT(json("train mlp rows.csv" + how).number("/accuracy"), tree) << optimizer;
    const double flat =
        json("train mlp values.csv --hidden none --holdout 0.2 --optimizer lm").number("/rmse");
    EXPECT_LT(json("train mlp values.csv" + how).number("/rmse"), 0.7 * flat) << optimizer;
  }
}

TEST_F(Mlp, LearnsFromCategoriesAndMissingCells) {
  std::string text = "size,colour,label\n";
  for (int row = 0; row < 400; ++row)
    text += fmt::format("{},{},{}\n", row % 7 == 0 ? "" : std::to_string(row),
                        row % 2 == 0 ? "red" : "blue", row % 2 == 0 ? "stop" : "go");
  scratch.write("lights.csv", text);
  EXPECT_EQ(json("train mlp lights.csv --epochs 30 -o lights.h5").number("/accuracy"), 1);
  json("export lights.h5");
  scratch.write("one.csv", "size,colour\n,blue\n");
  EXPECT_EQ(command("predict lights.h5 one.csv").out, "prediction\ngo\n");
  EXPECT_EQ(command("predict lights.onnx one.csv").out, "prediction\ngo\n");
}

TEST_F(Mlp, StopsEarlyAndKeepsItsBestEpoch) {
  json("generate classification --rows 150 --features 6 --noise 0.3 -o noisy.csv");
  const std::string job =
      "train mlp noisy.csv --optimizer lm --hidden 20 --validation 0.3 --epochs ";
  const Outcome early = json(job + "200 --patience 4 -o early.h5");
  EXPECT_EQ(early.text("/ending"), "patience");
  EXPECT_EQ(early.number("/epochs"), early.number("/kept_epoch") + 4);
  EXPECT_EQ(json(job + early.text("/kept_epoch")).text("/digest"), early.text("/digest"));
  json("plot early.h5");
}

TEST_F(Mlp, IsTheSameOnAnyRanksThreadsAndInstructions) {
  for (const std::string& job : jobs) {
    json(job + " --device cpu --threads 1 -o one.h5");
    for (const auto& [ranks, threads] : {std::pair(3, 1), std::pair(1, 5)}) {
      json(fmt::format("{} --device cpu --threads {} -o other.h5", job, threads), ranks);
      EXPECT_EQ(outcome_of("other.h5"), outcome_of("one.h5")) << job << " on " << ranks;
    }
    std::vector<std::string> plain = tessera(0, words(job + " --device cpu -o plain.h5"));
    plain.insert(plain.begin(), {"env", "TESSERA_ISA=baseline"});
    ASSERT_EQ(run(scratch, plain).status, 0);
    EXPECT_EQ(outcome_of("plain.h5"), outcome_of("one.h5")) << job;
  }
}

TEST_F(Mlp, IsTheSameOnMoreRanksThanMicroBatches) {
  json(jobs[3] + " --device cpu -o one.h5");
  const Outcome many = json(jobs[3] + " --device cpu -o many.h5", 16);
  EXPECT_EQ(outcome_of("many.h5"), outcome_of("one.h5"));
  EXPECT_THAT(many.err, HasSubstr("16 ranks train no faster than 5; --batch 4096"));
}

TEST_F(Mlp, IsTheSameOnTheGpuAndThroughNccl) {
  if (!has_gpu()) GTEST_SKIP() << "no GPU";
  for (const std::string& job : jobs) {
    json(job + " --device cpu -o cpu.h5");
    json(job + " --device cuda -o gpu.h5");
    EXPECT_EQ(outcome_of("gpu.h5"), outcome_of("cpu.h5")) << job;
  }
  for (const std::string& job : {jobs[2], jobs[3]}) {
    json(job + " --device cpu -o cpu.h5");
    const Outcome both = run(scratch, through_nccl(words(job + " --device cuda -o two.h5")));
    ASSERT_EQ(both.status, 0) << both.err;
    EXPECT_EQ(outcome_of("two.h5"), outcome_of("cpu.h5")) << job;
  }
  EXPECT_EQ(json("predict cpu.h5 rows.csv --device cuda").text("/digest"),
            json("predict cpu.h5 rows.csv --device cpu").text("/digest"));
}

TEST_F(Mlp, ResumesWithItsOptimizersState) {
  for (const std::string job :
       {"train mlp rows.csv --hidden 32 --activation tanh --batch 2 --epochs 12 --patience 12 "
        "--device cpu --threads 1",
        "train mlp rows.csv --hidden 24 --optimizer lm --epochs 10 --device cpu --threads 1"}) {
    const std::string digest = json(job).text("/digest");
    fs::remove_all(scratch / "run");
    Outcome outcome = command(job + " --checkpoint run --max-time 1e-9 --json");
    EXPECT_EQ(outcome.status, 75) << outcome.err;
    for (int turn = 1; outcome.status == 75 && turn < 100; ++turn)
      outcome = command(
          fmt::format("resume run --device cpu --threads 1 --max-time {} --json", 0.01 * turn));
    EXPECT_EQ(outcome.text("/digest"), digest) << job;
  }
}

TEST_F(Mlp, ResumesAfterKillsOnOtherRanks) {
  for (const std::string job :
       {"train mlp rows.csv --hidden 8 --optimizer sgd --activation tanh --batch 8 --epochs 150",
        "train mlp rows.csv --hidden 300,300 --batch 600 --epochs 20",
        "train mlp rows.csv --hidden 60 --optimizer lm --epochs 4"}) {
    fs::remove_all(scratch / "run");
    json(job + " --device cpu -o whole.h5");
    EXPECT_EQ(run_with_kills(scratch, words(job + " -o killed.h5 --json"), {on_cpu}, 6).status, 0);
    EXPECT_EQ(outcome_of("killed.h5"), outcome_of("whole.h5")) << job;
  }
}

TEST_F(Mlp, AnswersAlikeOnceExported) {
  json(jobs[0] + " -o net.h5");
  json("export net.h5");
  EXPECT_EQ(json("evaluate net.onnx rows.csv").text("/confusion"),
            json("evaluate net.h5 rows.csv").text("/confusion"));
  json(jobs[2] + " -o line.h5");
  json("export line.h5");
  EXPECT_NEAR(json("evaluate line.onnx values.csv").number("/rmse"),
              json("evaluate line.h5 values.csv").number("/rmse"), 1e-4);
}

TEST_F(Mlp, TakesAnotherProgramsNetwork) {
  scratch.write("sign.onnx",
                OnnxBuilder(Network{{{2, 1, {1, -1}, {0}, Activation::logistic}}}).bytes());
  scratch.write("pairs.csv", "2,1,yes\n1,3,no\n0,1,no\n");
  const Outcome scored = json("evaluate sign.onnx pairs.csv");
  EXPECT_EQ(scored.number("/accuracy"), 1);
  EXPECT_THAT(scored.err, HasSubstr("in order: no, yes"));
  EXPECT_NEAR(json("predict sign.onnx pairs.csv --probabilities").number("/probability/0/1"),
              1 / (1 + std::exp(-1)), 1e-12);
}

TEST_F(Mlp, MistakesAreNamed) {
  json("train mlp rows.csv --epochs 1 -o net.h5");
  scratch.write("far.csv", "1,a\ninf,b\n");
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"train mlp values.csv --optimizer sgd --learning-rate 50 -o never.h5",
       "training diverged in epoch 1"},
      {"train mlp rows.csv --hidden 3,x", "--hidden must be"},
      {"train mlp rows.csv --hidden 100,100 --optimizer lm", "too many for --optimizer lm"},
      {"train mlp rows.csv --optimizer lm --batch 4", "takes no --batch"},
      {"train mlp far.csv", "infinite"},
      {"predict net.h5 values.csv", "lacks 1 column that the model has"},
      {"explain net.h5", "has no rules"},
      {"export net.h5 -o net.dot", ".onnx"}};
  for (const auto& mistake : mistakes) {
    const Outcome outcome = command(mistake.first);
    EXPECT_EQ(outcome.status, 2) << mistake.first;
    EXPECT_THAT(outcome.err, HasSubstr(mistake.second)) << mistake.first;
  }
  EXPECT_FALSE(fs::exists(scratch / "never.h5"));
}

}  // namespace
}  // namespace tessera::test
