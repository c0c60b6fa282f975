// A tree in use: predict, evaluate, explain, plot, export, pruning, odd tables and mistakes.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/files.hpp"
#include "core/json.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Those from 18 to 25 in the north are "<yes>".
class TreeUse : public Learning {
 protected:
  void SetUp() override {
    std::string text = "age,side,verdict\n";
    for (int row = 0; row < 630; ++row) {
      const int age = 10 + row / 3 % 21;
      text += fmt::format("{},{},{}\n", age, std::array{"north", "south", "west"}.at(row % 3),
                          age > 17 && age <= 25 && row % 3 == 0 ? "<yes>" : "no");
    }
    scratch.write("people.csv", text);
    trained = json("train tree people.csv -o tree.h5");
  }

  Outcome trained;
};

TEST_F(TreeUse, ReportsItsSizeAndItsPhasesApart) {
  EXPECT_EQ(trained.number("/accuracy"), 1);
  EXPECT_EQ(trained.number("/leaves"), 4);
  for (const char* phase : {"read", "bin", "compress", "merge", "split", "broadcast"})
    EXPECT_GE(trained.number(fmt::format("/seconds/{}", phase)), 0);
  EXPECT_EQ(json("info tree.h5").text("/digest"), trained.text("/digest"));
}

TEST_F(TreeUse, PredictsWithProbabilitiesAndEvaluates) {
  scratch.write("new.csv", "side;age\nnorth;20,5\nnorth;26\neast;20\n;\n");
  const Outcome outcome = command("predict tree.h5 new.csv --probabilities");
  EXPECT_EQ(outcome.out,
            "prediction,probability_<yes>,probability_no\n<yes>,1,0\nno,0,1\nno,0,1\nno,0,1\n");
  EXPECT_THAT(outcome.err, HasSubstr("'east' in 'side'"));
  json("train tree people.csv --max-depth 1 -o stump.h5");
  EXPECT_EQ(json("predict stump.h5 new.csv --probabilities").number("/probability/0/0"), 8.0 / 21);
  EXPECT_EQ(json("evaluate stump.h5 people.csv").text("/confusion"), "[[0,80],[0,550]]");
}

TEST_F(TreeUse, ExplainsWithMergedConditionsAndSupport) {
  const Outcome outcome = json("explain tree.h5 --class <yes>");
  EXPECT_EQ(outcome.text("/rules/0/conditions"), R"(["side = north","17.5 < age <= 25.5"])");
  EXPECT_EQ(outcome.number("/rules/0/rows"), 80);
  EXPECT_EQ(outcome.text("/importance/0/column"), "age");
  EXPECT_NEAR(outcome.number("/importance/0/share") + outcome.number("/importance/1/share"), 1,
              1e-12);
  const Outcome row = json("explain tree.h5 people.csv --row 25");
  EXPECT_EQ(row.text("/path/1/condition"), "side = north");
  EXPECT_EQ(row.text("/path/3/prediction"), "<yes>");
  EXPECT_EQ(row.text("/conditions"), outcome.text("/rules/0/conditions"));
}

TEST_F(TreeUse, IsDrawnAndExportedWithItsTextAsText) {
  json("plot tree.h5");
  EXPECT_THAT(
      read_file(scratch / "tree.svg"),
      AllOf(HasSubstr("side = north"), HasSubstr("&lt;yes&gt; (100.0%)"), Not(HasSubstr("<yes>"))));
  json("plot tree.h5 --depth 1 -o top.svg");
  EXPECT_THAT(read_file(scratch / "top.svg"),
              AllOf(HasSubstr("split further"), Not(HasSubstr("age"))));
  json("plot tree.h5 -o tree.png");
  EXPECT_THAT(read_file(scratch / "tree.png"), testing::StartsWith("\x89PNG"));

  scratch.write("odd.csv", "\"a\"\"];\\N\",y\n1,p\n2,q\n");
  json("train tree odd.csv -o odd.h5");
  json("export odd.h5");
  EXPECT_THAT(read_file(scratch / "odd.dot"),
              AllOf(HasSubstr("digraph"), HasSubstr(R"(a\"];\\N <= 1)")));
}

TEST_F(TreeUse, NamesItsMistakes) {
  const std::map<std::string, std::string> mistakes{
      {"train tree people.csv --bins 256", "from 2 to 255"},
      {"train tree people.csv --centroids 9", "needs --bins streaming"},
      {"train tree people.csv --criterion variance", "verdict"},
      {"train tree people.csv --class-weights maybe=2", "no class 'maybe'"},
      {"train tree people.csv --weights side", "side"},
      {"train tree people.csv --prune-share 0.1", "needs --prune"},
      {"train tree people.csv --memory 1K", "--memory"},
      {"train tree people.csv -o people.csv", "would replace an input"},
      {"train tree people.csv absent.csv", "absent.csv"},
      {"train tree - --prune", "read only once"},
      {"plot tree.h5 --curve", "--prune"},
      {"export tree.h5 -o tree.h5", ".dot"}};
  for (const auto& [line, cause] : mistakes) {
    const Outcome outcome = command(line);
    EXPECT_EQ(outcome.status, 2) << line;
    EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr(cause))) << line;
  }
}

using TreeTables = Learning;

TEST_F(TreeTables, ThatAreOddGiveASensibleTree) {
  const std::map<std::string, std::pair<int, double>> leaves_and_accuracy{
      {"7,1,p\n7,2,q\n7,3,q\n", {2, 1}},
      {"7,1,p\n7,1,q\n7,1,q\n7,1,q\n", {1, 0.75}},
      {"NA,,p\n?,,q\n,,q\n,,q\n", {1, 0.75}},
      {"NA,1,p\n3,1,q\ninf,1,q\n", {2, 1}},
      {"-inf,1,p\n0,1,q\n1e200,1,q\ninf,1,r\n", {3, 1}}};
  for (const auto& [rows, expected] : leaves_and_accuracy) {
    scratch.write("odd.csv", "a,b,y\n" + rows);
    for (const auto& [flags, ranks] : {std::pair{"", 0}, {" --merge scatter", 3}}) {
      EXPECT_EQ(json(fmt::format("train tree odd.csv -o odd.h5{}", flags), ranks).number("/leaves"),
                expected.first)
          << rows;
      EXPECT_EQ(json("evaluate odd.h5 odd.csv").number("/accuracy"), expected.second) << rows;
    }
    json("train tree odd.csv -o odd.h5 --bins streaming");
    EXPECT_EQ(json("evaluate odd.h5 odd.csv").number("/accuracy"), expected.second) << rows;
  }
}

TEST_F(TreeTables, ThatTeachNothingGetOneMessage) {
  const std::map<std::string, std::string> causes{{"", "no rows"},
                                                  {"a,y\n", "no rows"},
                                                  {"a,y\n1,p\n2,p\n", "nothing to learn"},
                                                  {"a,y\n1,\n2,\n", "label"},
                                                  {"a,y\n1,0.5\n2,inf\n", "odd.csv:3"}};
  for (const auto& [text, cause] : causes) {
    scratch.write("odd.csv", text);
    const Outcome outcome = command(
        std::string("train tree odd.csv") + (text.ends_with("inf\n") ? " --task regression" : ""),
        3);
    EXPECT_EQ(outcome.status, 2) << text;
    EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr(cause))) << text;
  }
}

TEST_F(TreeTables, WithNoiseArePrunedToTheirRule) {
  json("generate xor --rows 4000 --features 6 --noise 0.2 -o rows.csv");
  json("generate xor --rows 1000 --features 6 --noise 0 --seed 2 -o clean.csv");
  const Outcome outcome = json("train tree rows.csv --test clean.csv --prune -o tree.h5", 2);
  EXPECT_EQ(outcome.number("/test_accuracy"), 1);
  const Json steps = Json::parse(outcome.text("/pruning"));
  EXPECT_EQ(steps.front()["leaves"], 1);
  EXPECT_GT(steps.back()["leaves"], outcome.number("/leaves"));
  const auto best = std::ranges::max_element(
      steps, {}, [](const Json& step) { return step["accuracy"].get<double>(); });
  EXPECT_EQ((*best)["leaves"], outcome.number("/leaves"));
  json("plot tree.h5 --curve");
  EXPECT_THAT(read_file(scratch / "tree.svg"), HasSubstr("the tree that was kept"));
}

TEST_F(TreeTables, ArePrunedByTheirWeights) {
  std::string text = "a,w,y\n";
  for (int row = 0; row < 2000; ++row)
    text += fmt::format("{},1,{}\n{},0,rare\n", row % 4, row % 20 == 0 ? "rare" : "usual", row % 4);
  scratch.write("rows.csv", text);
  const std::string job = "train tree rows.csv --weights w --prune";
  EXPECT_THAT(json(job).err, HasSubstr("pruned to one leaf"));
  const Outcome balanced = json(job + " --class-weights balanced");
  EXPECT_EQ(balanced.number("/leaves"), 2);
  EXPECT_NEAR(balanced.number("/pruning/1/accuracy"), 0.89, 0.05);
}

TEST_F(TreeTables, WithALabelThatWouldRoundTheOthersAwayAreRefused) {
  std::string text = "a,y\n0,9999999999\n";
  for (int row = 0; row < 100; ++row) text += fmt::format("{},{}\n", row, 10 + row / 40.0);
  scratch.write("rows.csv", text);
  const Outcome outcome = command("train tree rows.csv");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("--missing"));
  EXPECT_THAT(json("train tree rows.csv --missing 9999999999").err, Not(HasSubstr("rounded")));
}

// Dense, the rows would take 1.6 GB as bytes.
TEST_F(TreeTables, ThatAreWideAndSparseStaySparse) {
  std::string text;
  for (int row = 0; row < 16000; ++row)
    text += fmt::format("{} {}:1 {}:1\n", row % 2, 1 + row % 2, 100000 - row * 5);
  scratch.write("wide.svm", text);
  const Outcome outcome = json("train tree wide.svm --memory 128M");
  EXPECT_EQ(outcome.number("/accuracy"), 1);
  EXPECT_EQ(outcome.number("/scratch_bytes"), 0);
}

// The figures are an exact tree's of depth 10, by Gini and by entropy.
TEST_F(PublicData, TreesAreNearlyAsAccurateAsExactOnes) {
  run(scratch, {"sh", "-c",
                "zcat tables/letter-recognition.data.gz >all && head -n 16001 all >letters.csv && "
                "(head -n 1 all; tail -n 4000 all) >last.csv"});
  const std::map<std::string, std::array<double, 2>> exact{
      {"tables/ijcnn1.gz --test tables/ijcnn1.t.gz", {0.958, 0.965}},
      {"tables/a1a.gz --test tables/a1a.t.gz", {0.799, 0.794}},
      {"tables/adult.data.gz --test tables/adult.test.gz", {0.855, 0.854}},
      {"letters.csv --test last.csv --label Letter", {0.700, 0.795}}};
  for (const auto& [data, figures] : exact) {
    for (const int entropy : {0, 1}) {
      const std::string job = "train tree " + data + (entropy == 1 ? " --criterion entropy" : "");
      EXPECT_GE(json(job).number("/accuracy"), figures.at(entropy) - 0.01) << job;
      EXPECT_GE(json(job + " --bins streaming").number("/accuracy"), figures.at(entropy) - 0.015)
          << job;
    }
  }
}

}  // namespace
}  // namespace tessera::test
