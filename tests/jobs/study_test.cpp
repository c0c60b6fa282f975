// Scaling studies: the models on known laws, and the command under mpirun.
#include "jobs/study.hpp"

#include "core/files.hpp"
#include "core/json.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Scaling made_up{{"count", "merge"}, "the rows", nullptr, [](const Document& result) {
                        return Work{result.json().at("rows")};
                      }};

Study::Run made_up_run(int ranks, int size, double luck = 1) {
  const double count = luck * 64.0 * size / ranks;
  const double merge = 0.25 * std::log2(ranks);
  return {
      ranks, size, size,
      Document(Json{
          {"digest", std::to_string(size)},
          {"finished", true},
          {"ranks", ranks},
          {"hosts", ranks},
          {"device", "cpu"},
          {"rows", 1000 * size},
          {"bytes_sent", {{"total", 0}, {"most", ranks > 1 ? 1 << 30 : 0}}},
          {"traffic",
           {{"messages", 0},
            {"collectives", 0},
            {"steal_attempts", 0},
            {"waits", ranks > 1 ? 500 : 0}}},
          {"seconds",
           {{"start", 0.5}, {"count", count}, {"merge", merge}, {"total", 0.5 + count + merge}}}})};
}

TEST(Study, FindsTheLawOfEachPhaseAndPredictsFromIt) {
  std::vector<Study::Run> runs;
  for (const int size : {1, 2}) {
    for (const int ranks : {1, 2, 4, 8}) {
      for (const double luck : {0.9, 1.0, 1.2}) runs.push_back(made_up_run(ranks, size, luck));
    }
  }
  const Json found = Document::of(Study(made_up, false, runs).result({{8, 1024}})).json();
  EXPECT_NEAR(found["points"][3]["speed_up"], 64 / 8.75, 1e-9);
  EXPECT_NEAR(found["points"][3]["efficiency"], 64 / 8.75 / 8, 1e-9);
  EXPECT_NEAR(found["points"][0]["seconds"]["count"]["most"], 76.8, 1e-9);
  EXPECT_NEAR(found["model"]["phases"]["count"]["work / ranks"], 64, 1e-6);
  EXPECT_LT(found["model"]["error"]["worst"], 1e-6);
  ASSERT_EQ(found["predictions"].size(), 1);
  EXPECT_NEAR(found["predictions"][0]["seconds"], 0.125 + 2.5, 1e-6);
  EXPECT_NEAR(found["predictions"][0]["start"], 0.5, 1e-6);
  EXPECT_EQ(found["predictions"][0]["bottleneck"], "merge");
  EXPECT_NEAR(found["regression"]["multiples"]["count"], 1, 0.02);
  EXPECT_GT(found["regression"]["variance_shares"]["count"], 0.99);
}

TEST(Study, AddsTheNetworkAndAdvisesTheMostNodesThatAreEfficient) {
  std::vector runs{made_up_run(1, 1), made_up_run(2, 1), made_up_run(4, 1)};
  const Outlook outlook{{16, 1024}, 4, 1e-3, 0x1p30, 0.55};
  EXPECT_EQ(Study(made_up, false, runs).result(outlook).predictions.at(0).network, 0);
  for (Study::Run& run : runs) {
    const double count = 64.0 / run.ranks;
    run.result = run.result.with(Document(
        Json{{"hosts", 1},
             {"seconds", {{"start", 9}, {"count", count}, {"merge", 0}, {"total", 9 + count}}}}));
  }
  const StudyResult found = Study(made_up, false, runs).result(outlook);
  EXPECT_EQ(found.predictions.at(0).nodes, 4);
  EXPECT_NEAR(found.predictions.at(0).network, 500 * 2 * 2 * 1e-3 + 1, 1e-9);
  EXPECT_NEAR(found.predictions.at(0).seconds, 4 + 3, 1e-6);
  EXPECT_EQ(found.predictions.at(1).bottleneck, "the network");
  EXPECT_EQ(found.advice.value().nodes, 4);
  runs[2].result = runs[2].result.with(
      Document(Json{{"seconds", {{"start", 9}, {"count", 16}, {"total", 49}}}}));
  EXPECT_LE(Study(made_up, false, runs).result({{1024}, 1, 0, 1e30, 0.55}).advice.value().nodes, 3);
}

TEST(Study, OwnsUpToARunThatItsModelCannotForesee) {
  const Study study(
      made_up, false,
      {made_up_run(1, 1), made_up_run(2, 1), made_up_run(4, 1), made_up_run(8, 1, 4)});
  EXPECT_NEAR(study.result({}).model.value().errors.at(3), 1 - 8.75 / 32.75, 1e-6);
}

TEST(Study, KnowsThatRanksBeyondThePartsAreIdle) {
  const PhaseModel model({{1, 1, 10}, {1, 2, 10}, {1, 4, 10}}, {10, 5, 3}, false);
  EXPECT_NEAR(model({1, 1024, 10}), 1, 1e-9);
}

TEST(Study, SaysWhereTheWorkDidNotGrowAsAsked) {
  std::vector runs{made_up_run(1, 1), made_up_run(2, 2)};
  runs[1].size = 1;
  EXPECT_TRUE(Study(made_up, true, runs).result({}).has_work_as_asked);
  runs[1].result = runs[1].result.with(Document(Json{{"rows", 64000}}));
  EXPECT_FALSE(Study(made_up, true, runs).result({}).has_work_as_asked);
}

TEST(Study, FailsIfRunsOfOneJobDiffer) {
  std::vector runs{made_up_run(1, 1), made_up_run(2, 1)};
  EXPECT_EQ(Study(made_up, false, runs).result({}).status(), Status::done);
  runs[1].result = runs[1].result.with(Document(Json{{"digest", "other"}}));
  EXPECT_EQ(Study(made_up, false, runs).result({}).status(), Status::failed);
}

class Scale : public Learning {
 protected:
  void SetUp() override {
    json("generate classification --rows 2000 --features 5 --classes 4 -o rows.csv");
    scratch.write(
        "tree.toml",
        "command = 'train tree'\ndata = 'rows.csv'\noutput = 'tree.h5'\n[scale]\nrepeats = 1\n");
  }
};

TEST_F(Scale, RunsAStrongStudyThatCanBeWidened) {
  EXPECT_EQ(json("scale tree.toml --ranks 2,1").text("/digest"),
            json("train tree rows.csv").text("/digest"));
  const Outcome wider = json("scale tree.toml --ranks 1,2,3 --predict 16");
  EXPECT_THAT(wider.err, testing::AllOf(HasSubstr("running ranks-3"),
                                        testing::Not(HasSubstr("running ranks-2"))));
  EXPECT_EQ(wider.number("/points/0/bytes_sent/total"), 0);
  EXPECT_GT(wider.number("/points/2/bytes_sent/total"), wider.number("/points/1/bytes_sent/total"));
  EXPECT_EQ(wider.number("/predictions/0/ranks"), 16);
  EXPECT_EQ(split(read_file(scratch / "tree.strong/scaling.csv"), '\n').size(), 5);
  EXPECT_THAT(read_file(scratch / "tree.strong/scaling.svg"), HasSubstr("compress"));
  EXPECT_FALSE(fs::exists(scratch / "tree.h5"));
  EXPECT_THAT(command("scale tree.toml --ranks 1,2,3 --collect").out,
              HasSubstr("1024 ranks at size 1, not run"));
  EXPECT_THAT(command("scale tree.toml --ranks 1,2 --max-depth 3").errors(),
              ElementsAre(HasSubstr("holds another study: --max-depth")));
  EXPECT_THAT(command("scale tree.toml --ranks 2,3 --weak").errors(),
              ElementsAre(HasSubstr("multiples")));
}

TEST_F(Scale, CollectsAStudyWhoseRecordHasNoRevision) {
  const std::string digest = json("scale tree.toml --ranks 1").text("/digest");
  Json plan = Json::parse(read_file(scratch / "tree.strong/study.json"));
  ASSERT_EQ(plan["job"].erase("revision"), 1);
  scratch.write("tree.strong/study.json", plan.dump());
  EXPECT_EQ(json("scale tree.toml --ranks 1 --collect").text("/digest"), digest);
}

TEST_F(Scale, GrowsEachEnginesWorkInAWeakStudy) {
  scratch.write("tm.toml",
                "command = 'train tsetlin'\ndata = 'rows.csv'\nclauses = 10\nepochs = 1\n");
  scratch.write("seeds.toml", read_file(scratch / "tm.toml") + "seeds = '1:2'\n");
  scratch.write("ring.toml", "command = 'invert'\neps = 1e-3\nproblem = '" +
                                 source_file("datasets/ring.mbx") + "'\n");
  for (const std::string name : {"tree", "tm", "seeds", "ring"}) {
    const Outcome outcome = json("scale " + name + ".toml --ranks 1,2 --weak --repeats 1");
    EXPECT_NEAR(outcome.number("/points/1/work"), 2, 0.05) << name;
    EXPECT_EQ(outcome.text("/digests_agree"), "true");
  }
}

}  // namespace
}  // namespace tessera::test
