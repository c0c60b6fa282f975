// Conditions beyond Minibex, formulas without a file, and the means to fewer boxes.
#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "tests/support/invert.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

using std::numbers::pi;

Inversion where(const std::string& condition, const std::string& domain,
                Flags flags = {{"gap", "1e-4"}}) {
  flags.insert(flags.end(), {{"where", condition}, {"domain", domain}});
  return invert("", flags);
}

struct Known {
  const char *condition, *domain;
  double volume;
};

void expect_volumes(const std::vector<Known>& all) {
  for (const Known& known : all) {
    for (const auto& [precision, gap] :
         {std::pair{"double", 1e-4}, {"single", 1e-4}, {"half", 2e-2}}) {
      EXPECT_TRUE(holds(where(known.condition, known.domain,
                              {{"gap", fmt::format("{}", gap)}, {"precision", precision}}),
                        known.volume, gap))
          << known.condition << " in " << precision;
    }
  }
}

TEST(Condition, JoinsConstraintsByAndAndOr) {
  expect_volumes(
      {{"x <= 0.3 or y <= 0.2", "0:1", 1 - 0.7 * 0.8},
       {"x <= 0.1 or x >= 0.8", "0:1", 0.3},
       {"x <= 0.1 OR x >= 0.8 and y <= 0.3", "0:1", 0.1 + 0.2 * 0.3},
       {"(x <= 0.1 or x >= 0.8) and (y) <= 0.3", "0:1", 0.3 * 0.3},
       {"0.1 <= x <= 0.2 or ((x + 0) in [0.6, 0.9])", "0:1", 0.4},
       {"x^2 + y^2 <= 1 or (x - 1)^2 + y^2 <= 1", "-1:2,-1:1", 4 * pi / 3 + std::sqrt(3) / 2}});
}

TEST(Condition, TakesAnUndefinedConstraintForFalse) {
  expect_volumes({{"sqrt(x) <= 0.5 or x <= -0.6", "-1:1", 0.65},
                  {"ln(x) <= 9 or sqrt(-x - 0.3) >= 0", "-1:1", 1.7},
                  {"all but 1 of sqrt(x) >= 0; x <= -0.6; x <= 0.3 end", "-1:1", 0.7}});
}

TEST(Condition, LetsSoManyConstraintsFail) {
  expect_volumes({{"all but 0 of x <= 0.3; y <= 0.3 end", "0:1", 0.09},
                  {"all but 1 of x <= 0.3; y <= 0.3; z <= 0.3 end", "0:1", 3 * 0.09 * 0.7 + 0.027},
                  {"all but 1 of 0.2 <= x <= 0.7; x >= 0.6; x >= 0.9; end", "0:1", 0.2},
                  {"all but 2 of for i = 1:9; x <= i / 10; end end", "0:1", 0.3},
                  {"all but 35 of for i = 1:40; x + 0 * i <= i / 41; end end", "0:1", 36.0 / 41}});
  const Scratch scratch;
  EXPECT_TRUE(holds(invert(scratch.write("f.mbx",
                                         "variables x in [0, 1]; constraints\nall but 1 of\n"
                                         "for i = 1:3; x >= i / 5; end\nend\nx <= 0.9; end"),
                           {{"gap", "1e-6"}}),
                    0.5, 1e-6));
}

TEST(Condition, HasEachNewFunction) {
  expect_volumes({{"tan(x) >= 1", "0:pi", pi / 4},
                  {"asin(x) <= pi / 6", "-2:2", 1.5},
                  {"acos(x) <= pi / 3", "-2:2", 0.5},
                  {"atan(x) >= pi / 3", "0:3", 3 - std::sqrt(3)},
                  {"atan2(y, x) >= 3 * pi / 4", "-1:1", 0.5},
                  {"sinh(x) in [-1, 2]", "-3:4", std::asinh(1) + std::asinh(2)},
                  {"cosh(x) <= 2", "-3:4", 2 * std::acosh(2)},
                  {"sign(x - 0.3) + y >= 0", "0:1", 0.7},
                  {"x^-2 >= 9", "-1:2", 2.0 / 3},
                  {"x^y <= 1", "-1:3,1:2", 1}});
}

TEST(Condition, NestsAnOrWithinAnOrAtAnyDepth) {
  std::string choices = "x <= 0.1";
  for (int k = 0; k < 20; ++k) choices = fmt::format("x >= 0.7 + {} / 100 or ({})", k, choices);
  expect_volumes({{choices.c_str(), "0:1", 0.4}});
}

TEST(Condition, MistakesAreNamed) {
  const std::vector<std::array<std::string, 3>> mistakes{
      {"x <= 1 or", "0:1", "it ends here"},
      {"(x <= 1 or x >= 2", "0:1", "expected ')'"},
      {"all but 2 of x <= 1; x >= 0 end", "0:1", "all but 2 of 2 constraints is no constraint"},
      {"all but 0.5 of x <= 1 end", "0:1", "must be an integer"},
      {"all but 1 of x <= 1; x >= 0", "0:1", "expected ';'"},
      {"x + z <= 1", "x=0:1", "unknown name 'z'"},
      {"x <= 1", "0:1,q=2", "there is no variable 'q'"},
      {"x <= 1", "x=0:1,x=0:2", "names x twice"},
      {"x <= 1", "2:2", "is a point"},
      {"x <= 1", "", "needs --domain"}};
  for (const auto& mistake : mistakes)
    EXPECT_THAT(refusal([&] { where(mistake[0], mistake[1]); }), HasSubstr(mistake[2]))
        << mistake[0];
  EXPECT_THAT(refusal([] {
                where("x <= y", "0:1", {{"eps", "x=0.1"}});
              }),
              HasSubstr("no width for y"));
  EXPECT_THAT(refusal([] {
                where("x <= y", "0:1", {{"eps", "1,1,1"}});
              }),
              HasSubstr("3 widths for 2"));
  EXPECT_THAT(refusal([] { where("x <= y", "0:1", {{"eps", "1,0"}}); }), HasSubstr("above 0"));
}

TEST(Variables, OfAFormulaAloneAreInTheOrderOfTheirNames) {
  expect_volumes(
      {{"x10 <= 1.3 and x2 >= 0", "0:1,0:2", 1.3}, {"b <= 1.3 and a >= 0", "b=0:2,a=0:1", 1.3}});
}

TEST(Variables, FixedToOneValueHaveNoPartInTheVolume) {
  expect_volumes({{"x <= r * y", "0:1,r=0.7", 0.35}, {"x <= r * y", "0.7:0.7,0:1,0:1", 0.35}});
  const Scratch scratch;
  const std::string file = scratch.write(
      "f.mbx", "variables x[40] in [0.1, 0.1], y in [0, 1]; constraints y <= x(1) + x(40); end");
  EXPECT_TRUE(holds(invert(file, {{"gap", "1e-6"}}), 0.2, 1e-6));
  EXPECT_TRUE(holds(invert(file, {{"gap", "1e-6"}, {"domain", "x(40)=0:0.5"}}), 0.175, 1e-6));
}

TEST(Variables, MayBeThirtyTwo) {
  const Scratch scratch;
  const std::string file = scratch.write(
      "f.mbx", "variables x[32] in [0, 1]; constraints x(32)^2 + x(1)^2 <= 1; x(17) <= 0.3; end");
  EXPECT_TRUE(holds(invert(file, {{"gap", "1e-4"}}), 0.3 * pi / 4, 1e-4));
}

TEST(Variables, EachHaveAWidthOfTheirOwn) {
  for (const char* eps : {"0.125,250", "y=250,x=0.125", "0.125,y=250"})
    EXPECT_EQ(where("1000 * x <= y", "0:1,0:1000", {{"strategy", "grid"}, {"eps", eps}}).evaluated,
              8 * 4)
        << eps;
}

TEST(FewerBoxes, ComeOfPropagatingBackwards) {
  const auto boxes = [](const char* contract) {
    const Inversion result =
        where("exp(x) + y^4 <= 2", "0:1e9", {{"relative-gap", "0.5"}, {"narrow", contract}});
    EXPECT_TRUE(holds(result, 0.5708, 1e-18));
    return result.evaluated;
  };
  EXPECT_LT(4 * boxes("on"), boxes("off"));
}

// One side alone has a slope, but the uncertainty is in the others.
TEST(FewerBoxes, ComeOfNotHalvingForEverAlongTheOneSlope) {
  for (const std::string f :
       {"x * y", "sqrt(x + y)", "sqrt(x^2 + y^2)", "atan2(y, x)", "sin(9 * x + 9 * y)",
        "sign(x + y)", "abs(x + y)", "asin(x + y)", "(x + y)^1.5", "2 * z - max(y + z, x)"}) {
    const Inversion result = where(f + " >= z", "-1:1", {{"gap", "0.01"}, {"patience", "1e5"}});
    EXPECT_TRUE(result.reached) << f;
    EXPECT_LT(result.evaluated, 1000000) << f;
  }
}

TEST(FewerBoxes, ComeOfLeavingAloneASideWithoutEffect) {
  const Flags goal{{"gap", "1e-6"}, {"max-depth", "8"}};
  EXPECT_EQ(where("x^2 + y^2 <= 1", "x=0:1,y=0:1,a=0:1,b=0:1", goal).boundary,
            where("x^2 + y^2 <= 1", "0:1", goal).boundary);
}

}  // namespace
}  // namespace tessera::test
