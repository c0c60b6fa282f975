// A trained machine in use: predict, evaluate, explain, plot, going on, and mistakes.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/files.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Adults in the north are "=yes", which a spreadsheet would run.
class TsetlinUse : public Learning {
 protected:
  void SetUp() override {
    std::string text = "age,side,member,verdict\n";
    for (int row = 0; row < 600; ++row) {
      const int age = 10 + row % 11;
      const bool north = row % 3 == 0;
      text += fmt::format("{},{},{},{}\n", age,
                          north          ? "north"
                          : row % 3 == 1 ? "south"
                                         : "west",
                          row % 2, age > 17 && north ? "=yes" : "no");
    }
    scratch.write("people.csv", text);
    trained = json(job + " --epochs 30 -o tm.h5");
  }

  const std::string job = "train tsetlin people.csv --clauses 40 --threshold 8";
  Outcome trained;
};

TEST_F(TsetlinUse, PredictsFromRawRowsInAnyColumnOrder) {
  scratch.write("new.csv", "member;side;age\n0;north;45,5\n1;north;12\n1;south;30\n");
  EXPECT_EQ(command("predict tm.h5 new.csv").out, "prediction\n'=yes\nno\nno\n");
  scratch.write("gap.csv", "age,side,member\n,,\n20,north,0\n");
  EXPECT_EQ(json("predict tm.h5 gap.csv").text("/predictions/1"), "=yes");
  const Outcome outcome = json("predict tm.h5 new.csv --votes");
  EXPECT_EQ(outcome.text("/predictions"), R"(["=yes","no","no"])");
  EXPECT_GT(outcome.number("/votes/0/0"), outcome.number("/votes/0/1"));
  json("predict tm.h5 new.csv --votes -o out.csv");
  EXPECT_THAT(
      read_file(scratch / "out.csv"),
      testing::StartsWith(fmt::format("prediction,votes_=yes,votes_no\n'=yes,{},{}\n",
                                      outcome.text("/votes/0/0"), outcome.text("/votes/0/1"))));
}

TEST_F(TsetlinUse, EvaluatesWithPrecisionRecallAndConfusion) {
  EXPECT_EQ(json("evaluate tm.h5 people.csv").number("/accuracy"), trained.number("/accuracy"));
  scratch.write("new.csv",
                "20,north,0,=yes\n20,north,1,no\n12,west,0,no\n12,west,0,no\n12,west,0,maybe\n");
  const Outcome outcome = json("evaluate tm.h5 new.csv");
  EXPECT_EQ(outcome.number("/accuracy"), 0.6);
  EXPECT_EQ(outcome.text("/confusion"), "[[1,0],[1,2]]");
  EXPECT_EQ(outcome.number("/classes/0/precision"), 0.5);
  EXPECT_EQ(outcome.number("/classes/1/recall"), 2.0 / 3);
  EXPECT_EQ(outcome.text("/unseen_labels"), R"({"maybe":1})");
  EXPECT_THAT(command(job + " --epochs 1 --test new.csv --quiet").out,
              HasSubstr("'maybe', in 1 row, counted as errors"));
}

TEST_F(TsetlinUse, ExplainsInTheUsersColumns) {
  EXPECT_THAT(
      command("explain tm.h5 --class =yes --top 0").out,
      testing::ContainsRegex(
          "[+][0-9]+ +age > 1[789][.]5 and side = north  .[0-9]+ rows, precision 100.0%.\n"));
  const Outcome votes = json("predict tm.h5 people.csv --votes");
  for (const int row : {1, 10, 31}) {
    const Outcome outcome = json(fmt::format("explain tm.h5 people.csv --row {} --top 0", row));
    EXPECT_EQ(outcome.text("/prediction"), votes.text(fmt::format("/predictions/{}", row - 1)));
    for (const int number : {0, 1}) {
      int sum = 0;
      for (const auto& clause :
           nlohmann::json::parse(outcome.text(fmt::format("/classes/{}/clauses", number))))
        sum += clause["votes"].get<int>();
      EXPECT_EQ(sum, votes.number(fmt::format("/votes/{}/{}", row - 1, number)));
    }
  }
}

TEST_F(TsetlinUse, PlotsItsCurvesAndDescribesItself) {
  json("plot tm.h5");
  EXPECT_THAT(read_file(scratch / "tm.svg"),
              testing::AllOf(HasSubstr(">accuracy, %<"), testing::Not(HasSubstr(">specificity s<")),
                             HasSubstr(">training<")));
  json("train tsetlin people.csv --tune-specificity 1 --epochs 8 -o tuned.h5");
  json("plot tuned.h5");
  EXPECT_THAT(read_file(scratch / "tuned.svg"), HasSubstr(">specificity s<"));
  json("plot tm.h5 -o tm.png");
  EXPECT_THAT(read_file(scratch / "tm.png"), testing::StartsWith("\x89PNG"));
  EXPECT_EQ(json("info tm.h5").text("/digest"), trained.text("/digest"));
  EXPECT_EQ(json("info people.csv").number("/rows"), 600);
}

TEST_F(TsetlinUse, GoesOnFromAModelAsIfItHadNotStopped) {
  const std::string tuned = job + " --holdout 0.2 --tune-specificity 0.5 --weighted --seed 4";
  json(tuned + " --epochs 4 -o first.h5");
  const Outcome second = json("train tsetlin people.csv --from first.h5 --epochs 5", 2);
  const Outcome whole = json(tuned + " --epochs 9");
  EXPECT_EQ(second.text("/digest"), whole.text("/digest"));
  EXPECT_EQ(second.text("/history"), whole.text("/history"));
}

TEST_F(TsetlinUse, GivesOneMessageForEachMistake) {
  scratch.write("third.csv", "age,side,member,verdict\n1,north,0,maybe\n");
  scratch.write("bare.csv", "age,side,member\n1,north,0\n");
  scratch.write("cut.h5", read_file(scratch / "tm.h5").substr(0, 3000));
  const std::string train = "train tsetlin people.csv ";
  const std::map<std::string, std::string> mistakes{
      {"train", "say what to train"},
      {train + "--states 65537", "--states must be from 2 to 65536"},
      {train + "--specificity 0.5", "--specificity must be 1 or more"},
      {train + "--holdout 1", "--holdout must be a fraction"},
      {train + "--holdout 0.0001", "no row with a label is left for --holdout"},
      {train + "--seeds 5:1", "--seeds must be FIRST:LAST"},
      {train + "--seeds 1:2 -o m.h5", "-o holds one"},
      {train + "--binarize 1 --quantiles 3", "exclude each other"},
      {train + "--clauses 1e6 --memory 50M", "a rank has 50 MiB; use fewer --clauses"},
      {train + "-o people.csv", "would replace an input"},
      {train + "--test bare.csv", "bare.csv has no labels"},
      {train + "--from tm.h5 --clauses 10", "--clauses cannot change with --from"},
      {"train tsetlin third.csv --from tm.h5", "third.csv:2: the model has no class 'maybe'"},
      {"train tsetlin tm.h5", "holds a tsetlin machine, not a table"},
      {"train tsetlin absent.csv", "cannot read absent.csv"},
      {"predict people.csv tm.h5", "not a file that Tessera wrote"},
      {"predict cut.h5 people.csv", "truncated or damaged"},
      {"predict tm.h5 people.csv -o people.csv", "would replace an input"},
      {"evaluate tm.h5 bare.csv", "training had them in the column 'verdict'"},
      {"explain tm.h5 people.csv --row 601", "from 1 to 600"},
      {"explain tm.h5 --class yes", "its classes are =yes, no"},
      {"convert people.csv -o out.csv", "must end in .h5"},
      {"generate xor", "--output is required"},
  };
  for (const auto& [line, message] : mistakes) {
    const Outcome outcome = command(line);
    EXPECT_EQ(outcome.status, 2) << line;
    EXPECT_THAT(outcome.errors(), ElementsAre(HasSubstr(message))) << line;
  }
}

}  // namespace
}  // namespace tessera::test
