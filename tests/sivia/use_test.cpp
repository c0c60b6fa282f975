// A stored paving in use: refining it, asking it, drawing its shadow and exporting it.
#include <cmath>
#include <numbers>

#include "core/files.hpp"
#include "core/text.hpp"
#include "prove/shadow.hpp"
#include "prove/slice.hpp"
#include "tests/support/invert.hpp"
#include "tests/support/process.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

using std::numbers::pi;

class PavingInUse : public testing::Test {
 protected:
  Inversion store_ring(Flags flags, const char* file = "ring.h5") {
    flags.emplace_back("output", scratch / file);
    return invert(ring, flags);
  }

  Outcome call(const Words& words) { return run(scratch, tessera(0, words)); }

  Scratch scratch;
  const std::string ring = source_file("datasets/ring.mbx");
};

TEST_F(PavingInUse, IsRefinedWithoutEvaluatingWhatItHasProved) {
  const Inversion coarse = store_ring({{"eps", "2e-3"}});
  const Inversion fresh = invert(ring, {{"eps", "1e-3"}});
  const Inversion refined = store_ring({{"eps", "1e-3"}, {"from", scratch / "ring.h5"}}, "fine.h5");
  EXPECT_TRUE(holds(refined, pi, coarse.gap / 3));
  EXPECT_EQ(refined.boundary, fresh.boundary);
  EXPECT_LE(refined.evaluated, fresh.evaluated - coarse.inner - coarse.outer);
  EXPECT_EQ(call({"query", "fine.h5", "--point", "0,0", "--point", "1.2,0"}).out,
            "place\nouter\ninner\n");
  EXPECT_TRUE(holds(invert(ring, {{"gap", "1e-9"}, {"from", scratch / "fine.h5"}}), pi, 1e-9));
}

TEST_F(PavingInUse, IsRefinedAlikeOnAnyRanksAndToAnyGoal) {
  store_ring({{"gap", "1e-5"}, {"store", "depth:12"}});
  const Words job{"invert", ring, "--from", "ring.h5", "--gap", "1e-7", "--json", "-o", "fine.h5"};
  const Outcome alone = call(job);
  EXPECT_LE(alone.number("/gap"), 1e-7);
  EXPECT_EQ(run(scratch, tessera(3, job)).text("/digest"), alone.text("/digest"));
  EXPECT_TRUE(holds(invert(ring, {{"eps", "0.5"}, {"from", scratch / "fine.h5"}}), pi, 1e-7));
  EXPECT_TRUE(holds(invert(source_file("tests/stored/disc.mbx"),
                           {{"gap", "1e-8"}, {"from", source_file("tests/stored/paving-v1.h5")}}),
                    pi, 1e-8));
}

TEST_F(PavingInUse, IsNotRefinedForAnotherProblemOrWithoutBoxes) {
  store_ring({});
  const std::pair<std::string, std::string> from{"from", scratch / "ring.h5"};
  EXPECT_THAT(refusal([&] {
                invert(ring, {from, {"where", "x >= 0"}});
              }),
              HasSubstr("another problem: --where"));
  EXPECT_THAT(refusal([&] {
                invert(ring, {from, {"domain", "-2:2"}});
              }),
              HasSubstr("another problem: --domain"));
  EXPECT_THAT(refusal([&] { invert(source_file("datasets/griewank.mbx"), {from}); }),
              HasSubstr("another problem"));
  store_ring({{"store", "none"}});
  EXPECT_THAT(refusal([&] { invert(ring, {from}); }), HasSubstr("no boxes"));
}

TEST_F(PavingInUse, SaysWherePointsAre) {
  store_ring({{"eps", "0.01"}});
  const std::string places = "place\ninner\nouter\nundecided\noutside\nouter\n";
  scratch.write("plain.csv", "0,1.125\n0,0\n0.6,0.8\n2,0\n1.5,-1.5\n");
  scratch.write("named.csv", "id;y;x\na;1,125;0\nb;0;0\nc;0,8;0,6\nd;0;2\ne;-1,5;1,5\n");
  EXPECT_EQ(call({"query", "ring.h5", "plain.csv"}).out, places);
  EXPECT_EQ(
      call({"query", "ring.h5", "named.csv", "-o", "places.csv", "--json"}).text("/points/outer"),
      "2");
  EXPECT_EQ(read_file(scratch / "places.csv"), places);
  EXPECT_EQ(call({"query", "ring.h5", "--point=-1.2,0", "--json"}).text("/places/0"), "inner");

  scratch.write("hole.csv", "x,y\n0,1\n0,\n");
  scratch.write("other.csv", "x,z\n0,1\n");
  EXPECT_THAT(call({"query", "ring.h5", "hole.csv"}).err,
              HasSubstr("hole.csv:3: a coordinate is missing"));
  EXPECT_THAT(call({"query", "ring.h5", "other.csv"}).err,
              HasSubstr("a column named for each of x, y"));
  EXPECT_THAT(call({"query", "ring.h5", "--point", "1"}).err,
              HasSubstr("a value for each of x, y"));
}

TEST_F(PavingInUse, BracketsTheSetsHull) {
  store_ring({{"eps", "1e-3"}});
  const Outcome hull = call({"query", "ring.h5", "--json"});
  EXPECT_THAT(hull.number("/hull/inner/1/1"),
              testing::AllOf(testing::Lt(std::sqrt(2)), testing::Gt(1.41)));
  EXPECT_THAT(-hull.number("/hull/outer/0/0"),
              testing::AllOf(testing::Gt(std::sqrt(2)), testing::Lt(1.416)));
  store_ring({{"where", "x >= 9"}});
  EXPECT_THAT(call({"query", "ring.h5"}).out, testing::ContainsRegex("outer hull +empty"));
}

TEST_F(PavingInUse, IsExportedWithEveryBox) {
  const Inversion result = store_ring({{"eps", "0.05"}});
  ASSERT_EQ(call({"export", "ring.h5"}).status, 0);
  const auto lines = split(read_file(scratch / "ring.csv"), '\n');
  EXPECT_EQ(lines.front(), "fate,x_lower,x_upper,y_lower,y_upper");
  std::map<std::string, double> volumes;
  for (std::size_t line = 1; line + 1 < lines.size(); ++line) {
    const auto cells = split(lines[line], ',');
    volumes[cells.at(0)] += (std::stod(cells.at(2)) - std::stod(cells.at(1))) *
                            (std::stod(cells.at(4)) - std::stod(cells.at(3)));
  }
  EXPECT_EQ(volumes["inner"], result.inner_volume);
  EXPECT_EQ(volumes["inner"] + volumes["outer"] + volumes["boundary"], 9);
  EXPECT_THAT(call({"export", "ring.h5", "-o", "ring.dot"}).err, HasSubstr(".csv"));
}

// A hollow ball's slice has a hole, and its shadow has none.
TEST_F(PavingInUse, IsProjected) {
  invert("", {{"where", "x^2 + y^2 + z^2 in [0.25, 1]"},
              {"domain", "-2:2"},
              {"eps", "0.04"},
              {"output", scratch / "ball.h5"}});
  const auto shade_at = [](const RegionMap& map, double x) {
    return map.cells.at(RegionMap::side * (RegionMap::side / 2) +
                        static_cast<int>((x + 2) / 4 * RegionMap::side));
  };
  const prove::PavingReader ball(scratch / "ball.h5");
  EXPECT_EQ(shade_at(prove::slice_paving(ball, {}, {}, 1), 0), Shade::rejected);
  const RegionMap shadow =
      prove::slice_paving(ball, {}, parsed<prove::SliceParameters>({{"project", "true"}}), 1);
  EXPECT_EQ(shade_at(shadow, 0), Shade::accepted);
  EXPECT_EQ(shade_at(shadow, 0.99), Shade::undecided);
  EXPECT_EQ(shade_at(shadow, 1.1), Shade::rejected);
}

TEST(Shadow, CoversACellThatBoxesShareOnlyIfTheyMeet) {
  prove::Shadow shadow;
  shadow.add({0, 1.3}, {0, 1.5});
  shadow.add({1.3, 3.2}, {0, 2});
  shadow.add({3.4, 5}, {0, 2});
  EXPECT_TRUE(shadow.covers(1, 0));
  EXPECT_FALSE(shadow.covers(3, 0));
  EXPECT_FALSE(shadow.covers(1, 1));
  shadow.add({0, 1.3}, {1.5, 2});
  EXPECT_TRUE(shadow.covers(1, 1));
}

}  // namespace
}  // namespace tessera::test
