// Volumes against known values, and the cases that other interval tools have got wrong.
#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "tests/reference/sivia.hpp"
#include "tests/support/invert.hpp"
#include "tests/support/onnx.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using std::numbers::pi;

Inversion invert_formula(const std::string& variables, const std::string& constraints,
                         const Flags& flags) {
  const Scratch scratch;
  return invert(scratch.write("f.mbx", fmt::format("variables {}; constraints {}; end", variables,
                                                   constraints)),
                flags);
}

Inversion invert_vertebral(const std::string& where, Flags flags) {
  flags.insert(flags.end(), {{"domain", "-1:1"}, {"where", where}});
  return invert(source_file("datasets/vertebral-6-30-2.onnx"), flags);
}

TEST(Volume, OfTheRingIsPi) {
  const std::string ring = source_file("datasets/ring.mbx");
  EXPECT_TRUE(holds(invert(ring, {{"eps", "1e-4"}}), pi, 1e-8));
  EXPECT_TRUE(holds(invert(ring, {{"gap", "1e-5"}, {"precision", "single"}}), pi, 1e-5));
  EXPECT_TRUE(holds(invert(ring, {{"gap", "1e-3"}, {"enclosure", "natural"}}), pi, 1e-3));
  EXPECT_TRUE(holds(invert(ring, {{"eps", "1e-2"}, {"strategy", "grid"}}), pi, 2e-2));
}

// The figures are those of Ibex 2.9.1 with the natural extension.
TEST(Volume, ByTheNaturalExtensionIsIbexs) {
  const Flags flags{{"eps", "1e-3"}, {"enclosure", "natural"}};
  const Inversion ring = invert(source_file("datasets/ring.mbx"), flags);
  EXPECT_NEAR(ring.inner_volume, 3.134505, 1e-6);
  EXPECT_EQ(2 * (ring.inner + ring.outer + ring.boundary) - 1, 131719);
  const Inversion griewank = invert(source_file("datasets/griewank.mbx"), flags);
  EXPECT_NEAR(griewank.inner_volume, 86.867212, 1e-6);
  EXPECT_NEAR(griewank.boundary_volume, 8.91e-2, 1e-4);
  EXPECT_EQ(2 * (griewank.inner + griewank.outer + griewank.boundary) - 1, 1148383);
}

TEST(Volume, OfGriewankLiesWithinIbexsFinestBounds) {
  const Inversion result = invert(source_file("datasets/griewank.mbx"), {{"eps", "1e-3"}});
  EXPECT_GE(result.lower, 86.911024);
  EXPECT_LE(result.upper, 86.911024 + 1.39e-3);
}

// The shares are from 25 million quasi-random points, each within 0.00004.
TEST(Volume, OfTheVertebralNetworksClassesHoldsTheSampledShares) {
  const Inversion first = invert_vertebral("y0 >= 0.8", {{"gap", "0.01"}});
  EXPECT_TRUE(holds(first, 64 * 0.91330, 0.01));
  EXPECT_TRUE(holds(first, 64 * 0.91338, 0.01));
  EXPECT_TRUE(holds(invert_vertebral("y1 in [0.8, 1]", {{"gap", "0.03"}, {"precision", "double"}}),
                    64 * 0.05748, 0.03));
  EXPECT_TRUE(
      holds(invert_vertebral("5 * y0 - 4 < 0", {{"gap", "0.15"}}), 64 * (1 - 0.91334), 0.15));
}

TEST(Volume, ToTheSecondOrderHoldsTheSameSharesWithFewerBoxes) {
  for (const auto& [where, share] : {std::pair{"y0 >= 0.8", 0.91334},
                                     {"y0 < 0.8", 1 - 0.91334},
                                     {"y0 in [0.2, 0.8]", 1 - 0.91334 - 0.05748}}) {
    const Inversion curved = invert_vertebral(where, {{"gap", "0.03"}});
    const Inversion flat = invert_vertebral(where, {{"gap", "0.03"}, {"enclosure", "linear"}});
    EXPECT_TRUE(holds(curved, 64 * share, 0.03)) << where;
    EXPECT_LT(2 * curved.evaluated, flat.evaluated) << where;
  }
}

TEST(Volume, OnAGridCostsOneEvaluationForEachCell) {
  const Inversion grid = invert_vertebral("y0 >= 0.8", {{"eps", "0.25"}, {"strategy", "grid"}});
  EXPECT_EQ(grid.evaluated, 8 * 8 * 8 * 8 * 8 * 8);
  const Inversion adaptive =
      invert_vertebral("y0 >= 0.8", {{"eps", "0.25"}, {"enclosure", "natural"}});
  EXPECT_EQ(grid.boundary, adaptive.boundary);
  EXPECT_EQ(grid.lower, adaptive.lower);
  EXPECT_EQ(
      invert_formula("x in [0,1], y in [0,8]", "x <= y", {{"eps", "0.5"}, {"strategy", "grid"}})
          .evaluated,
      2 * 16);
}

TEST(Volume, CountsAreThoseOfPlainSivia) {
  reference::Paving plain;
  reference::sivia([](const reference::Box& x) { return x[0] * x[1] + square(x[2]); }, {0.5, 1.5},
                   {{-2, 2}, {0, 1}, {-1, 1}}, 0.04, plain);
  const Inversion tuned =
      invert_formula("x in [-2,2], y in [0,1], z in [-1,1]", "x*y + z^2 in [0.5, 1.5]",
                     {{"eps", "0.04"}, {"enclosure", "natural"}});
  EXPECT_EQ(tuned.inner, plain.inner);
  EXPECT_EQ(tuned.outer, plain.outer);
  EXPECT_EQ(tuned.boundary, plain.boundary);
}

TEST(Volume, OfKnownSetsIsEnclosedInBothPrecisions) {
  struct KnownSet {
    const char *variables, *constraints, *domain;
    double volume, gap;
  };
  for (const KnownSet& known :
       std::vector<KnownSet>{{"a,b,c", "a^2 + b^2 + c^2 <= 1", "-1:1.1", 4 * pi / 3, 1e-4},
                             {"a,b,c,d,e,f,g", "a+b+c+d+e+f+g <= 3.5", "0:1", 0.5, 0.05},
                             {"a,b,c,d,e", "a+b+c+d+e <= 1", "0:1", 1.0 / 120, 1e-4},
                             {"x,y", "x + 1e-7*y <= 0.3", "0:1", 0.3 - 0.5e-7, 1e-4},
                             {"x,y", "x + y in [0.999, 1.001]", "0:1", 1 - 0.999 * 0.999, 1e-4},
                             {"x,y", "y <= x; y <= 1 - x; y >= 0.1", "0:1", 0.16, 1e-4},
                             {"x,y", "0 <= y <= sin(x)", "0:pi,-1:2", 2, 1e-4},
                             {"x,y", "y <= 1/x", "1:3,0:1", std::log(3), 1e-4},
                             {"x,y", "y <= x^0.5", "-1:1,0:1", 2.0 / 3, 1e-4},
                             {"x", "max(x, 0)^1.5 <= 0.125", "-1:1", 1.25, 1e-4},
                             {"x,y", "max(abs(x), abs(y)) < 0.7", "-1:1", 1.96, 1e-4},
                             {"x", "ln(x) <= 0.5", "-3:3", std::exp(0.5), 1e-4}}) {
    for (const char* precision : {"single", "double"}) {
      EXPECT_TRUE(holds(invert_formula(known.variables, known.constraints,
                                       {{"domain", known.domain},
                                        {"gap", fmt::format("{}", known.gap)},
                                        {"precision", precision}}),
                        known.volume, known.gap))
          << known.constraints << " in " << precision;
    }
  }
}

TEST(Volume, IsKeptWhereTheValuesAllowedLieBetweenTwoNumbers) {
  const Flags coarse{{"eps", "0.01"}};
  const Flags single{{"eps", "0.25"}, {"precision", "single"}};
  EXPECT_GE(invert_formula("x in [0,8]", "1e8 + x in [100000001, 100000007]", single).upper, 6);
  EXPECT_GE(invert_formula("x in [0,1]", "1e30 * 1e30 * x in [1e59, 5e59]", single).upper, 0.4);
  EXPECT_GE(invert_formula("x in [0,1]", "0 < exp(-2000*x) < 1e-400", coarse).upper, 0.539);
  EXPECT_GT(invert_vertebral("y0 = 0.8", {{"eps", "0.5"}}).boundary, 0);
  EXPECT_EQ(invert_formula("x in [0,1]", "x >= 0.6; x <= 0.4", coarse).boundary, 0);
}

TEST(Volume, KeepsApartTwoNumbersThatHaveOneEnclosure) {
  const Flags coarse{{"eps", "0.01"}};
  EXPECT_GE(invert_formula("x in [0,1]", "x + sin(1e15) >= 1; x + sin(1e22) <= 0.5", coarse).upper,
            0.858);
  EXPECT_GT(
      invert_formula("x in [3,4]", "x - pi < 0; x - 3.14159265358979323 > 0", coarse).boundary, 0);
}

TEST(Volume, TellsStrictFromWeakWhereAFunctionIsFlat) {
  const Scratch scratch;
  OnnxBuilder net(Network{{{1, 1, {1}, {-0.5}, Activation::relu}}});
  const std::string file = scratch.write("relu.onnx", net.bytes());
  for (const auto& [where, volume] : std::map<std::string, double>{{"y0 > 0", 0.5},
                                                                   {"y0 >= 0", 2},
                                                                   {"y0 <= 0", 1.5},
                                                                   {"y0 < 0", 0},
                                                                   {"y0 = 0", 1.5},
                                                                   {"y0 <= 0.25", 1.75}}) {
    EXPECT_TRUE(
        holds(invert(file, {{"domain", "-1:1"}, {"where", where}, {"gap", "1e-4"}}), volume, 1e-4))
        << where;
  }
  EXPECT_TRUE(holds(invert_formula("x in [-1,3]", "max(x, 0) > 0", {{"gap", "1e-6"}}), 3, 1e-6));
  EXPECT_TRUE(holds(invert_formula("x in [-1,3]", "max(x, 0) <= 0", {{"gap", "1e-6"}}), 1, 1e-6));
}

TEST(Volume, BeyondTheLastActivationsRangeIsAllOrNothing) {
  EXPECT_TRUE(holds(invert_vertebral("y0 >= 1", {}), 0, 0));
  EXPECT_TRUE(holds(invert_vertebral("y0 in [0, 1]", {}), 64, 0));
}

TEST(ReportedCase, RootIsInRangeOnlyWhereItIsDefined) {
  const Inversion result = invert_formula("x in [-1,1]", "sqrt(x) in [-1,2]", {{"eps", "1e-6"}});
  EXPECT_TRUE(holds(result, 1, 1e-6));
  EXPECT_EQ(result.inner, 1);
  EXPECT_EQ(result.inner_volume, 1);
  EXPECT_EQ(invert_formula("x in [-1,-1e-300]", "sqrt(x) in [-1,2]", {{"eps", "1e-6"}}).inner, 0);
}

TEST(ReportedCase, CurveOfALogarithmHasNoInnerBox) {
  const Inversion result =
      invert_formula("x in [-1,1], y in [-1,1]", "y = ln(x)", {{"eps", "1e-3"}});
  EXPECT_EQ(result.inner, 0);
  EXPECT_GT(result.boundary, 1000);
  EXPECT_TRUE(holds(result, 0, 1e-5));
}

TEST(ReportedCase, IdentityBetweenDecimalsHasNoOuterBox) {
  for (const char* precision : {"single", "double"}) {
    const Inversion result = invert_formula("t in [0.5,1.5]", "t*(0.7 - 0.6353) = t*0.0647",
                                            {{"eps", "1e-5"}, {"precision", precision}});
    EXPECT_EQ(result.outer, 0);
    EXPECT_EQ(result.upper, 1);
  }
}

TEST(ReportedCase, WholePowersOfNegativeNumbersAreDefined) {
  EXPECT_TRUE(holds(invert_formula("x in [-3,-1]", "x^2 >= 4", {{"gap", "1e-9"}}), 1, 1e-9));
  EXPECT_TRUE(holds(invert_formula("x in [-3,-1]", "x^3 >= -8", {{"gap", "1e-9"}}), 1, 1e-9));
}

TEST(ReportedCase, WavesOfHugeArgumentsStayWithinOne) {
  for (const char* precision : {"single", "double"}) {
    EXPECT_EQ(invert_formula("x in [-1e5,1e5], y in [-1e5,1e5]",
                             "cos(x^30 + y^30) in [-1,1]; sin(2^1000) in [-1,1]",
                             {{"precision", precision}})
                  .lower,
              4e10);
  }
}

TEST(Goal, ThatStopsShrinkingEndsWithTheBestBounds) {
  const Inversion result = invert_formula("t in [0.5,1.5]", "t*(0.7 - 0.6353) = t*0.0647",
                                          {{"gap", "1e-3"}, {"patience", "1e5"}});
  EXPECT_EQ(result.ending, "stalled");
  EXPECT_FALSE(result.reached);
  EXPECT_EQ(result.upper, 1);
}

TEST(Goal, BeyondAStatedDepthOrWidthEndsWithTheBestBounds) {
  const std::string ring = source_file("datasets/ring.mbx");
  const Inversion depth = invert(ring, {{"gap", "1e-12"}, {"max-depth", "6"}});
  EXPECT_EQ(depth.ending, "depth");
  EXPECT_FALSE(depth.reached);
  EXPECT_TRUE(holds(depth, pi, 1e-2));
  const Inversion width = invert(ring, {{"gap", "1e-12"}, {"eps", "0.05"}});
  EXPECT_EQ(width.ending, "eps");
  EXPECT_FALSE(width.reached);
  EXPECT_EQ(width.digest, depth.digest);
}

TEST(Goal, ThatIsRelativeSuitsASmallSet) {
  const Inversion result = invert_formula("x in [-100,100], y in [-100,100]", "x^2 + y^2 <= 1e-4",
                                          {{"relative-gap", "1e-3"}});
  EXPECT_TRUE(holds(result, pi * 1e-4, 1e-10));
  EXPECT_LE(result.upper - result.lower, 1e-3 * result.upper);
}

TEST(Estimate, ForeseesTheBoxesAndTheFileWithinAFactorOfTwo) {
  const Scratch scratch;
  const std::string griewank = source_file("datasets/griewank.mbx");
  Flags flags{{"eps", "3e-4"},
              {"store", "all"},
              {"output", scratch / "g.h5"},
              {"checkpoint", scratch / "run"},
              {"estimate", "true"}};
  const Inversion trial = invert(griewank, flags);
  EXPECT_TRUE(fs::is_empty(scratch.folder()));
  flags.pop_back();
  const Inversion run = invert(griewank, flags);
  EXPECT_NEAR(std::log2(trial.estimate.at("boxes_evaluated") / static_cast<double>(run.evaluated)),
              0, 1);
  EXPECT_NEAR(
      std::log2(trial.estimate.at("bytes") / static_cast<double>(fs::file_size(scratch / "g.h5"))),
      0, 1);
}

}  // namespace
}  // namespace tessera::test
