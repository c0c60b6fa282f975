// Forests and boosting.
#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/files.hpp"
#include "learn/tree/files.hpp"
#include "learn/tree/gradient_store.hpp"
#include "tests/reference/boost.hpp"
#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

class Ensembles : public Sameness {
 protected:
  // Three columns of a few values, a weight, and a label from all three.
  reference::Booster write_rows(int count, int classes) {
    reference::Booster made;
    made.classes = classes;
    std::string text = "a,b,c,w,y\n";
    for (int i = 0; i < count; ++i) {
      const auto& row = made.rows.emplace_back(std::vector{draw(7), draw(5), draw(4)});
      const double value = row[0] * row[1] / 4 - row[2] + draw(100) / 40;
      made.weights.push_back(1 + draw(3));
      made.labels.push_back(classes == 0 ? value
                                         : std::clamp(std::floor(value / 1.5), 0.0, classes - 1.0));
      text +=
          fmt::format("{},{},{},{},{}\n", row[0], row[1], row[2], made.weights[i], made.labels[i]);
    }
    scratch.write("rows.csv", text);
    return made;
  }

  // With categories and gaps, and the same without them as sparse rows.
  void write_mixed(int count) {
    std::string text = "a,b,kind,c,y\n", sparse;
    for (int i = 0; i < count; ++i) {
      const double a = draw(1000), b = draw(50), kind = draw(12);
      const int label = static_cast<int>(a / 400 + b / 30 + std::fmod(kind, 3) + draw(10) / 8) % 3;
      text += fmt::format("{},{},{},{},{}\n", a, i % 9 == 0 ? "" : fmt::format("{}", b),
                          i % 11 == 0 ? "" : fmt::format("k{}", kind), draw(3), label);
      sparse += fmt::format("{} 1:{} 2:{} {}:1\n", label % 2, a, b - 9, 3 + kind * 12 + draw(12));
    }
    scratch.write("mixed.csv", text);
    scratch.write("sparse.txt", sparse);
  }

  double draw(unsigned bound) { return static_cast<double>(random() % bound); }

  std::mt19937 random{4};
};

TEST_F(Ensembles, BoostAsThePlainBooster) {
  for (const int classes : {0, 2, 3}) {
    const auto expected = write_rows(1500, classes).run(6);
    json("train boost rows.csv --weights w --trees 6 --max-depth 2 --row-share 1 -o m.h5");
    const Json found = Json::parse(
        json("predict m.h5 rows.csv --votes").text(classes == 0 ? "/output" : "/probability"));
    for (std::size_t i = 0; i < expected.size(); ++i) {
      for (std::size_t k = 0; k < expected[i].size(); ++k)
        ASSERT_NEAR((found[i].is_array() ? found[i][k] : found[i]).get<double>(), expected[i][k],
                    1e-4)
            << classes;
    }
  }
}

TEST_F(Ensembles, OfAForestAreTheLoneTreesOfTheirBags) {
  const reference::Booster made = write_rows(3000, 3);
  const Outcome outcome =
      json("train forest rows.csv --ignore w --trees 3 --column-share 1 --max-depth 4 -o m.h5");
  const tree::TrainedTrees forest = tree::read_model(scratch / "m.h5");
  kernels::tree::GradientChunk gradients{};
  gradients.bags = tree::bags_for(tree::Settings(tree::Parameters(tree::Kind::forest)));
  std::vector votes(made.rows.size(), std::vector<double>(3));
  for (int number = 0; number < 3; ++number) {
    const std::vector<TreeNode>& nodes = forest.trees[number];
    std::string text = "a,b,c,w,y\n";
    for (std::uint32_t i = 0; i < made.rows.size(); ++i) {
      const int copies = gradients.bags.copies(gradients.bag_key(number), i);
      const std::vector<double>& row = made.rows[i];
      text += fmt::format("{},{},{},{},{}\n", row[0], row[1], row[2], copies, made.labels[i]);
      const TreeNode* node = nodes.data();
      while (!node->is_leaf()) node = &nodes[node->child(forest.schema, row[node->feature])];
      for (int k = 0; copies == 0 && k < 3; ++k)
        votes[i][k] += forest.rounded(node->weights[k] / node->weight());
    }
    scratch.write("bag.csv", text);
    json("train tree bag.csv --weights w --max-depth 4 -o tree.h5");
    const auto lone = tree::read_model(scratch / "tree.h5").nodes();
    ASSERT_EQ(lone.size(), nodes.size());
    for (std::size_t i = 0; i < lone.size(); ++i)
      EXPECT_EQ(std::tie(nodes[i].feature, nodes[i].weights),
                std::tie(lone[i].feature, lone[i].weights));
    EXPECT_NEAR(static_cast<double>(nodes[0].rows) / 3000, 1 - std::exp(-1), 0.03);
    EXPECT_NEAR(nodes[0].weight() / 3000, 1, 0.06);
  }
  double judged = 0, right = 0;
  for (std::size_t i = 0; i < votes.size(); ++i) {
    const auto best = std::ranges::max_element(votes[i]);
    judged += *best > 0 ? 1 : 0;
    right += *best > 0 && static_cast<double>(best - votes[i].begin()) == made.labels[i] ? 1 : 0;
  }
  EXPECT_EQ(outcome.number("/rows/out_of_bag"), judged);
  EXPECT_EQ(outcome.number("/out_of_bag_accuracy"), right / judged);
}

TEST_F(Ensembles, OfAForestDrawAgainWhereTheirColumnsAreConstant) {
  std::string text = "a,b,c,d,e,y\n";
  for (int i = 0; i < 100; ++i) text += fmt::format("1,1,1,1,{},{}\n", i % 4, i % 2);
  scratch.write("rows.csv", text);
  EXPECT_EQ(json("train forest rows.csv --trees 10").number("/leaves"), 40);
}

TEST_F(Ensembles, GiveOneDigestEverywhere) {
  write_mixed(70000);
  write_rows(9000, 0);
  const char* shares =
      "boost mixed.csv --trees 4 --row-share 0.7 --column-share 0.7 --max-leaves 12 --validation "
      "0.1";
  for (const std::string job :
       {"forest mixed.csv --trees 5 --max-depth 14", "forest sparse.txt --trees 3 --max-depth 9",
        "forest mixed.csv --trees 2 --max-depth 9", "forest sparse.txt --trees 2 --max-depth 5",
        "forest rows.csv --weights w --trees 4 --max-leaves 30", shares,
        "boost sparse.txt --trees 4", "boost rows.csv --weights w --trees 4"}) {
    expect_one_digest("train " + job + " -o m.h5");
    const Outcome alone = json("train " + job);
    const Outcome other = json("train " + job + " --merge master --memory 24M" +
                                   (job.starts_with("forest") ? " --at-once 3" : ""),
                               2);
    for (const char* key :
         {"/digest", job.find("rows") == std::string::npos ? "/accuracy" : "/rmse"})
      EXPECT_EQ(other.text(key), alone.text(key)) << job;
    if (job.find("mixed") != std::string::npos)
      expect_one_digest("predict m.h5 mixed.csv --votes", "/probability");
  }
}

TEST_F(Ensembles, GrowFromRowsOnDisk) {
  json("generate classification --rows 60000 --features 150 -o wide.h5");
  const Outcome outcome = json("train boost wide.h5 --trees 2 --max-depth 3 --memory 16M");
  EXPECT_GT(outcome.number("/scratch_bytes"), 0);
  EXPECT_EQ(outcome.text("/digest"),
            json("train boost wide.h5 --trees 2 --max-depth 3").text("/digest"));
}

TEST_F(Ensembles, OfAForestOutliveKills) {
  write_mixed(30000);
  expect_digest_after_kills("train forest mixed.csv --trees 90 --max-depth 12");
}

TEST_F(Ensembles, OfBoostingOutliveKills) {
  write_mixed(20000);
  expect_digest_after_kills(
      "train boost mixed.csv --trees 250 --max-leaves 20 --row-share 0.5 --patience 250");
}

TEST_F(Ensembles, StopEarlyAndKeepTheBestRound) {
  write_mixed(1500);
  const std::string job = "train boost mixed.csv --learning-rate 0.5 --validation 0.2 ";
  const Outcome early = json(job + "--trees 500 --patience 5 -o m.h5");
  EXPECT_EQ(early.number("/rounds"), early.number("/kept_rounds") + 5);
  const Outcome exact = json(job + "--trees " + early.text("/kept_rounds"));
  EXPECT_EQ(early.text("/digest"), exact.text("/digest"));
  EXPECT_EQ(early.text("/validation_loss"), exact.text("/validation_loss"));
  json("plot m.h5");
  EXPECT_THAT(read_file(scratch / "m.svg"), HasSubstr("validation"));
}

// Thresholds lie on or midway between integers. Each cell of that grid has one row, and is an
// eighth of a unit.
TEST_F(Ensembles, AreInvertedAndComparedExactly) {
  constexpr int grid_cells = 12 * 8 * 6;
  write_rows(600, 3);
  std::string grid = "a,b,c\n";
  for (int cell = 0; cell < grid_cells; ++cell) {
    const std::array place{cell % 12 + 1, cell / 12 % 8 + 1, cell / 96 + 1};
    grid += fmt::format("{},{},{}\n", place[0] / 2.0, place[1] / 2.0, place[2] / 2.0);
  }
  scratch.write("grid.csv", grid);
  const std::string domain = " --domain 0:6,0:4,0:3";
  std::vector<Json> answers;
  for (const std::string kind : {"forest", "boost"}) {
    json(fmt::format("train {0} rows.csv --ignore w --trees 6 -o {0}.h5", kind));
    const Outcome predicted = json("predict " + kind + ".h5 grid.csv --votes");
    const Json& own = answers.emplace_back(Json::parse(predicted.text("/predictions")));
    const auto expect_volume = [&](const std::string& set, double cells) {
      const Outcome outcome = json(fmt::format("invert {}.h5 {}{}", kind, set, domain));
      EXPECT_NEAR(outcome.number("/volume/lower"), cells / 8, 1e-9) << kind << set;
      EXPECT_NEAR(outcome.number("/volume/upper"), cells / 8, 1e-9) << kind << set;
    };
    expect_volume("--class 1", static_cast<double>(std::count(own.begin(), own.end(), "1")));
    const Json chances = Json::parse(predicted.text("/probability"));
    expect_volume("--where y2>=0.37", static_cast<double>(std::count_if(
                                          chances.begin(), chances.end(),
                                          [](const Json& row) { return row[2] >= 0.37; })));
  }
  double different = 0;
  for (int cell = 0; cell < grid_cells; ++cell)
    different += answers[0][cell] != answers[1][cell] ? 1 : 0;
  const Outcome outcome = json("compare forest.h5 boost.h5" + domain);
  EXPECT_NEAR(outcome.number("/volume/lower"), different / 8, 1e-9);
  EXPECT_NEAR(outcome.number("/volume/upper"), different / 8, 1e-9);
}

TEST_F(Ensembles, OfAForestGiveRoundProbabilitiesThatSumToOne) {
  scratch.write("rows.csv", "x,y\n1,a\n2,a\n3,b\n4,b\n");
  json("train forest rows.csv -o m.h5");
  const Outcome outcome = json("predict m.h5 rows.csv --votes");
  EXPECT_NEAR(outcome.number("/probability/0/0") + outcome.number("/probability/0/1"), 1, 1e-9);
  scratch.write("rows.csv", "x,y\n" + replaced(std::string(50, '.'), ".", "1,a\n2,b\n"));
  json("train forest rows.csv -o m.h5");
  EXPECT_EQ(json("invert m.h5 --domain 0:4 --where y0>=1").number("/volume/lower"), 1.5);
}

TEST_F(Ensembles, ExplainARowAsPartsThatSumToItsAnswer) {
  write_rows(600, 0);
  for (const std::string kind : {"forest", "boost"}) {
    json("train " + kind + " rows.csv --trees 30 -o m.h5");
    const Outcome outcome = json("explain m.h5 rows.csv --row 3");
    double sum = outcome.number("/start");
    for (const Json& part : Json::parse(outcome.text("/contributions")))
      sum += part["adds"].get<double>();
    EXPECT_NEAR(sum, json("predict m.h5 rows.csv").number("/predictions/2"), 1e-12);
    EXPECT_EQ(json("explain m.h5").text("/importance/3/column"), "w");
  }
}

TEST_F(Ensembles, RefuseWhatDoesNotFit) {
  write_rows(100, 3);
  expect_refusal("train boost rows.csv --loss logistic", "there are 3");
  expect_refusal("train boost rows.csv --loss squared --task classification", "not for --task");
  expect_refusal("train forest rows.csv --column-share 3", "at most 1, or sqrt");
  expect_refusal("train forest rows.csv --bins streaming", "lone tree");
  expect_refusal("train boost rows.csv --patience 3 --validation 0.001", "no row");
  scratch.write("huge.csv", "x,y\n1,1e40\n2,3e40\n");
  json("train forest huge.csv --task regression -o huge.h5");
  expect_refusal("export huge.h5", "beyond ONNX's floats");
  scratch.write("huge.csv", "x,y\n1,1e160\n2,3e160\n");
  expect_refusal("train boost huge.csv --task regression", "rescale");
  json("generate classification --rows 40000 --features 2 --classes 20 -o many.h5");
  expect_refusal("train boost many.h5 --memory 16M", "need --memory");
}

}  // namespace
}  // namespace tessera::test
