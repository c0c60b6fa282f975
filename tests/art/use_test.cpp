// Fuzzy ART, ART1 and Fuzzy ARTMAP through the command.
#include <fmt/core.h>

#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Art : public Sameness {
 protected:
  void SetUp() override { fs::copy(source_file("datasets/iris.csv"), scratch / "iris.csv"); }
};

// The counts are those of artlib 0.1.6.
TEST_F(Art, FindsTheKnownCategoriesOfIris) {
  const Outcome outcome =
      json("train art iris.csv --vigilance 0.5,0.6,0.7,0.75,0.8,0.9 -o iris.h5", 2);
  int network = 0;
  for (const int count : {3, 6, 11, 13, 19, 41})
    EXPECT_EQ(outcome.number(fmt::format("/sweep/{}/categories", network++)), count);
  EXPECT_EQ(json("info iris-0.7.h5").text("/digest"),
            json("train art iris.csv --vigilance 0.7").text("/digest"));
}

TEST_F(Art, ExplainsBoxesInTheUsersUnits) {
  scratch.write("rows.csv", "kg,colour\n10,red\n12.5,red\n110,blue\n104,blue\n");
  json("train art rows.csv --label none -o art.h5");
  EXPECT_THAT(command("explain art.h5").out,
              AllOf(HasSubstr("2 rows: kg in [10, 12.5] and colour is red"),
                    HasSubstr("2 rows: kg in [104, 110] and colour is blue")));
  scratch.write("new.csv", "kg,colour\n11,red\n900,blue\n");
  const Outcome outcome = command("predict art.h5 new.csv");
  EXPECT_EQ(outcome.out, "prediction\n1\n2\n");
  EXPECT_THAT(outcome.err, HasSubstr("outside the range of training"));
}

TEST_F(Art, ClustersBitsAsArt1) {
  scratch.write("bits.csv", "a,b,c,d\n1,1,1,0\n1,1,0,0\n0,0,1,1\n0,0,0,0\n");
  const Outcome outcome = json("train art bits.csv --label none --variant art1 -o art.h5");
  EXPECT_EQ(outcome.number("/categories"), 2);
  EXPECT_THAT(outcome.err, HasSubstr("1 row of only zeros"));
  EXPECT_THAT(command("explain art.h5").out, HasSubstr("2 rows: a = 1 and b = 1\n"));
  expect_refusal("train art iris.csv --variant art1", "other than 0 and 1");
}

TEST_F(Art, MapsLabelsUntilNoRowIsWrong) {
  const Outcome outcome = json("train artmap iris.csv --epochs 20 --test iris.csv -o map.h5");
  EXPECT_EQ(outcome.text("/stable"), "true");
  EXPECT_EQ(outcome.number("/accuracy"), 1);
  EXPECT_EQ(json("evaluate map.h5 iris.csv").number("/accuracy"), 1);
  EXPECT_GT(json("train artmap iris.csv --holdout 0.3").number("/accuracy"), 0.85);
}

TEST_F(Art, LearnsFromAPipeAsFromTheFile) {
  const std::string flags = " --domain 0:8 --vigilance 0.9 --json";
  const Outcome outcome =
      run(scratch, Words{"sh", "-c", "cat iris.csv | \"$@\"", "sh"} +
                       tessera(2, words("train art - --batch-rows 120" + flags)));
  EXPECT_EQ(outcome.text("/digest"), command("train art iris.csv" + flags).text("/digest"));
}

TEST_F(Art, EndsARunaway) {
  expect_refusal("train art iris.csv --vigilance 0.99 --max-categories 20 --checkpoint run",
                 "ran away");
  EXPECT_EQ(json("resume run --max-categories 200").text("/digest"),
            json("train art iris.csv --vigilance 0.99").text("/digest"));
  const Outcome outcome = json("train art iris.csv --vigilance 0.5,0.99 --max-categories 20");
  EXPECT_EQ(outcome.number("/sweep/0/categories"), 3);
  EXPECT_GT(outcome.number("/sweep/1/runaway_row"), 20);
  json("generate patterns --rows 3000 --features 5000 -o wide.h5");
  expect_refusal("train art wide.h5 --vigilance 0.99 --memory 100M", "lower --vigilance");
}

TEST_F(Art, GivesOneDigestEverywhere) {
  json("generate classification --rows 9000 --features 30 --classes 4 --noise 0.05 -o rows.csv");
  expect_one_digest(
      "train art rows.csv --vigilance 0.6,0.7,0.75,0.8 --learning-rate 0.5 --epochs 2");
  expect_one_digest("train artmap rows.csv --holdout 0.1 -o map.h5");
  expect_one_digest("predict map.h5 rows.csv --votes", "/match");
}

TEST_F(Art, LearnsThroughKills) {
  json("generate classification --rows 40000 --features 60 -o rows.h5");
  expect_digest_after_kills(
      "train art rows.h5 --vigilance 0.6,0.65,0.7 --epochs 3 --learning-rate 0.8");
}

}  // namespace
}  // namespace tessera::test
