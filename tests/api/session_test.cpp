// The C++ interface, against the command.
#include <fmt/core.h>

#include <cmath>

#include "api/tessera/tessera.hpp"
#include "core/files.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Library : public Learning {
 protected:
  static constexpr std::size_t count = 300;

  void SetUp() override {
    std::string text = "a,b,side\n";
    for (std::size_t row = 0; row < count; ++row) {
      const auto a = static_cast<float>(row * 7 % 31) / 4;
      const auto b = static_cast<float>(row * 11 % 17);
      cells.insert(cells.end(), {a, b});
      sides.push_back(2 * a > b ? 0 : 1);
      text += fmt::format("{},{},{}\n", a, b, sides.back() == 0 ? "right" : "left");
    }
    scratch.write("rows.csv", text);
  }

  [[nodiscard]] Rows rows(std::size_t first = 0, std::size_t taken = count) const {
    Rows borrowed_rows = Rows::of(&cells[2 * first], taken, 2);
    borrowed_rows.features[0].name = "a";
    borrowed_rows.features[1].name = "b";
    borrowed_rows.labels = {Numbers(&sides[first]), "side", {{"right", "left"}}};
    return borrowed_rows;
  }

  static File file_of(const Result& result) { return result.file.value_or(File("none")); }

  std::vector<float> cells;
  std::vector<std::int8_t> sides;
  Session session;
};

TEST_F(Library, TrainsOnRowsInMemoryAsTheCommandDoesOnTheirFile) {
  for (const std::string kind : {"tree", "forest", "boost", "tsetlin", "artmap"}) {
    const Result result = session.make("train " + kind, {{"data", rows()}, {"seed", 3}});
    EXPECT_EQ(result.string("/digest"),
              json("train " + kind + " rows.csv --seed 3").text("/digest"));
    file_of(result).save(scratch / (kind + ".h5"));
    EXPECT_GT(json("evaluate " + kind + ".h5 rows.csv").number("/accuracy"), 0.9) << kind;
  }
}

TEST_F(Library, MakesTheSameBytesEachTime) {
  const std::string first = file_of(session.make("train tree", {{"data", rows()}})).bytes();
  run(scratch, {"sleep", "1.1"});
  EXPECT_TRUE(first == file_of(session.make("train tree", {{"data", rows()}})).bytes());
}

TEST_F(Library, PredictsWithTheCommandsModel) {
  json("train tree rows.csv --max-depth 30 -o tree.h5");
  const Predictor predictor{File(scratch / "tree.h5")};
  EXPECT_THAT(predictor.classes(), ElementsAre("left", "right"));
  Rows swapped = rows();
  std::swap(swapped.features[0], swapped.features[1]);
  swapped.labels.reset();
  const Predictions made = predictor.predict(swapped, true);
  ASSERT_EQ(made.scores.columns, 2U);
  for (std::size_t row = 0; row < count; ++row) {
    EXPECT_EQ(made.values[row], 1 - sides[row]);
    EXPECT_EQ(made.scores.values[2 * row], sides[row]);
  }
}

TEST_F(Library, GivesAPavingsBoxes) {
  const Result result = session.make(
      "invert", {{"where", "x^2 + y^2 <= 1"}, {"domain", "x=-1:1,y=-1:1"}, {"eps", 0.05}});
  EXPECT_LT(result.number("/volume/lower"), M_PI);
  EXPECT_GT(result.number("/volume/upper"), M_PI);
  const Matrix<double> inner = file_of(result).boxes("inner");
  ASSERT_EQ(inner.columns, 4U);
  EXPECT_EQ(inner.rows, result.number("/boxes/inner"));
  for (std::size_t at = 0; at < inner.values.size(); at += 4)
    EXPECT_LE(std::hypot(std::max(-inner.values[at], inner.values[at + 1]),
                         std::max(-inner.values[at + 2], inner.values[at + 3])),
              1);
}

TEST_F(Library, StopsWhenAskedAndGoesOnFromACheckpoint) {
  Arguments arguments{{"data", rows()}, {"epochs", 30}};
  const std::string whole = session.run("train tsetlin", arguments).string("/digest");
  Session stopping;
  double done = 0;
  stopping.watch.progress = [&](double share, const std::string& /*line*/) { done = share; };
  stopping.watch.should_stop = [&] { return done > 0.2; };
  EXPECT_THROW(stopping.run("train tsetlin", arguments), Error);

  done = 0;
  arguments.emplace_back("checkpoint", scratch / "run");
  const Result part = stopping.make("train tsetlin", arguments);
  EXPECT_FALSE(part.finished);
  EXPECT_FALSE(part.file);
  EXPECT_THAT(command("resume run").err, HasSubstr("memory"));
  EXPECT_EQ(session.make("train tsetlin", arguments).string("/digest"), whole);
}

TEST_F(Library, GoesOnWithANetworkOfArtAsIfItHadNotStopped) {
  const auto train = [&](const Rows& part, Arguments more) {
    more.insert(more.end(), {{"data", part}, {"domain", "0:20"}, {"vigilance", 0.9}});
    return file_of(session.make("train art", more));
  };
  const File halves = train(rows(100, 200), {{"from", train(rows(0, 100), {})}});
  EXPECT_EQ(halves.words("templates").values, train(rows(), {}).words("templates").values);
}

TEST_F(Library, GoesOnFromAPerceptronsWeights) {
  const double first = json("train mlp rows.csv --hidden 5 --epochs 5 -o a.h5").number("/loss");
  const Outcome more = json("train mlp rows.csv --from a.h5 --epochs 5 -o b.h5");
  EXPECT_LT(more.number("/loss"), first);
  EXPECT_EQ(File(scratch / "b.h5").reals("weights-0").rows, 5U);
  EXPECT_THAT(command("train mlp rows.csv --from a.h5 --hidden 6").err, HasSubstr("--hidden"));
  scratch.write("other.csv", "a,b,side\n1,2,left\n3,4,up\n");
  EXPECT_THAT(command("train mlp other.csv --from a.h5").err, HasSubstr("no class 'up'"));
}

TEST_F(Library, RefusesBadCallsByName) {
  const auto told = [&](const std::string& name, const Arguments& arguments) {
    return refusal([&] { session.run(name, arguments); });
  };
  EXPECT_THAT(told("train tre", {}), HasSubstr("is it 'train tree'?"));
  EXPECT_THAT(told("submit", {}), HasSubstr("for the shell"));
  EXPECT_THAT(told("train tree", {{"max_depth", 3}}), HasSubstr("is it 'max-depth'?"));
  EXPECT_THAT(told("train tree", {{"max-depth", rows()}}), HasSubstr("neither rows nor a model"));
  EXPECT_THAT(told("train tree", {{"data", rows(0, 0)}}), HasSubstr("no rows"));
  sides[5] = 2;
  EXPECT_THAT(told("train tree", {{"data", rows()}}), HasSubstr("has no category 2"));

  const std::array starts{0, 2, 9};
  const std::array columns{1, 0};
  Rows sparse{
      1,
      {},
      Rows::Sparse{2, 2, Numbers(starts.data()), Numbers(columns.data()), Numbers(cells.data())}};
  EXPECT_THAT(told("train art", {{"data", sparse}}), HasSubstr("must rise"));
  sparse.count = 2;
  EXPECT_THAT(told("train art", {{"data", sparse}}), HasSubstr("within the values"));
  EXPECT_THAT(refusal([] { static_cast<void>(File::held("junk", "m.h5").kind()); }),
              testing::StartsWith("m.h5"));
  EXPECT_THAT(refusal([&] { Session(Communicator{0}).run("doctor", {}); }),
              HasSubstr("is not running"));
}

}  // namespace
}  // namespace tessera::test
