#include "formats/minibex.hpp"

#include <cmath>

#include "tests/support/invert.hpp"
#include "tests/support/process.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

Enclosed value_of(const std::string& text) {
  Tokens tokens(text, "test", false);
  Formula formula;
  return ExpressionParser(tokens, formula, {[](const std::string&) { return std::nullopt; }, ""})
      .number();
}

std::string refusal_of(const std::string& text) {
  const Scratch scratch;
  return refusal([&] { invert(scratch.write("f.mbx", text), {}); });
}

std::string refusal_of_constraint(const std::string& text) {
  return refusal_of("variables\nx in [0,1];\nconstraints\n" + text + "\nend");
}

TEST(Expression, FollowsTheUsualPrecedence) {
  for (const auto& [text, value] : std::map<std::string, double>{{"1 + 2 * 3", 7},
                                                                 {"-2^2", -4},
                                                                 {"(-2)^2", 4},
                                                                 {"2^-1", 0.5},
                                                                 {"2^(-1) * 4", 2},
                                                                 {"8 / 4 / 2", 1},
                                                                 {"1 - 2 - 3", -4},
                                                                 {"2 * -3", -6},
                                                                 {"--3", 3},
                                                                 {"1.e1 + .5", 10.5},
                                                                 {"(-2)^(1 + 2)", -8},
                                                                 {"max(1, 5, 3) - min(2, 4)", 3},
                                                                 {"pow(-3, 2) + sqr(2)", 13},
                                                                 {"0^0", 1}}) {
    EXPECT_EQ(value_of(text).lo, value) << text;
    EXPECT_EQ(value_of(text).hi, value) << text;
  }
}

TEST(Expression, EnclosesDecimalsAndPi) {
  EXPECT_EQ(value_of("0.1").lo, std::nextafter(0.1, 0));  // the double is above a tenth
  EXPECT_EQ(value_of("0.1").hi, 0.1);
  EXPECT_EQ(value_of("1e-999").lo, 0);
  EXPECT_GT(value_of("1e-999").hi, 0);
  EXPECT_TRUE(has_zero(value_of("sin(pi)")));
}

TEST(Minibex, GivesOneResultHoweverItIsSaved) {
  const Scratch scratch;
  const std::string clean = invert(source_file("datasets/ring.mbx"), {{"eps", "0.1"}}).digest;
  for (const char* text :
       {"\xEF\xBB\xBFvariables\r\nx in [-1.5,1.5];\r\ny in [-1.5,1.5];\r\nconstraints\r\nx^2+y^2 "
        "in [1,2];\r\nend\r\n\x1a",
        "// caf\xC3\xA9\rVARIABLES\r\tx IN [-1.5, +1.5], y in [-3/2, 15e-1];\rConstraints 1 <= x^2 "
        "+ y^2 <= 2 End",
        "constants r = 1.5; two = 1 + 1;\nvariables x in [-r, r]; /* and\n */ y in [-r, r];\n"
        "minimize x + y;\nconstraints x^two + y^2 >= 1; two >= x^2 + y^2; end"}) {
    EXPECT_EQ(invert(scratch.write("f.mbx", text), {{"eps", "0.1"}}).digest, clean) << text;
  }
}

TEST(Minibex, WritesOutVectorsFunctionsAndLoops) {
  const Scratch scratch;
  const std::string clean = invert(source_file("datasets/ring.mbx"), {{"eps", "0.1"}}).digest;
  for (const char* text :
       {"variables x[2] in [-1.5, 1.5]; constraints x(1)^2 + x[1]^2 in [1, 2]; end",
        "constants A[2][2] = ((9, 1); (2, 9)); n = 2; variables x[1][n] in (([-1.5, 1.5], [-1.5, "
        "1.5]));"
        "constraints A(1, 2) <= x(1)(1)^2 + x[0][n - 1]^2 <= A[1][0]; end",
        "constants p = 2; x = 7; function sq(x) return x^p; end variables v[2] in ([-1.5, 1.5]; "
        "[-1.5, 1.5]);"
        "function norm(w[2]) a = sq(w(1)); return a + sq(w(2)); end constraints norm(v) in [1, 2]; "
        "end",
        "constants s[2] = (1; 2); variables x in [-1.5, 1.5], y in [-1.5, 1.5]; constraints\n"
        "for i = 1:2; for j = i + 1:2; s(i) <= x^2 + y^2 <= s(j); end; for j = 3:2; s(j) <= 0; end "
        "end end"}) {
    EXPECT_EQ(invert(scratch.write("f.mbx", text), {{"eps", "0.1"}}).digest, clean) << text;
  }
}

// The area under c x on the unit square is c / 2, and that of the disc is pi r.
TEST(Minibex, BoundsTheVolumeForEveryValueOfAnIntervalConstant) {
  const Scratch scratch;
  const auto expect_bounds = [&](const std::string& text, double least, double most) {
    const Outcome outcome = run(
        scratch, tessera(0, {"invert", scratch.write("f.mbx", text), "--eps", "0.004", "--json"}));
    EXPECT_THAT(outcome.number("/volume/lower"),
                testing::AllOf(testing::Le(least), testing::Gt(least - 0.03)))
        << text;
    EXPECT_THAT(outcome.number("/volume/upper"),
                testing::AllOf(testing::Ge(most), testing::Lt(most + 0.03)))
        << text;
  };
  expect_bounds(
      "constants c in [0.5, 1]; variables x in [0, 1], y in [0, 1]; constraints y <= c * x; end",
      0.25, 0.5);
  expect_bounds("variables x[2] in [-2, 2]; constraints x(1)^2 + x(2)^2 <= [1, 2]; end", 3.1415926,
                6.2831854);
}

TEST(Minibex, NamesMistakesWithVectorsFunctionsAndLoops) {
  const std::string start = "variables x[2] in [0, 1]; ";
  std::string doubling = "function f0(a) return a; end ";
  for (int i = 1; i < 30; ++i) {
    const std::string before = "f" + std::to_string(i - 1);
    doubling.append("function f")
        .append(std::to_string(i))
        .append("(a) return ")
        .append(before)
        .append("(a) + ")
        .append(before)
        .append("(a); end ");
  }
  const std::map<std::string, std::string> mistakes{
      {start + "constraints x(3) <= 1; end",
       "f.mbx:1:41: this index of 'x' must be an integer from 1 to 2, not 3"},
      {start + "constraints x[2] <= 1; end", "from 0 to 1"},
      {start + "constraints x <= (1; 2; 3); end", "the sizes differ"},
      {start + "constraints x(x(1)) <= 1; end", "must be a number"},
      {start + "constraints for i = 1:2; x(i) <= 1; end x(i) >= 0; end", "unknown name 'i'"},
      {start + "constraints for i = 1:1e9; end end", "repeat more than"},
      {start + "constraints for i = 2:1; x(1) <= 1;", "truncated"},
      {start + "function f(a) return a + x(1); end", "'x'"},
      {start + "function f(a) return f(a); end", "unsupported function 'f'"},
      {start + "function f(a) b = a; end", "expected 'return'"},
      {start + "function f(a, a) return a; end", "another name"},
      {start + "function f(v[3]) return v(1); end constraints f(x) <= 1; end", "the size of 'v'"},
      {start + "function f(a, b) return a; end constraints f(1) <= 1; end", "expected ','"},
      {start + doubling, "repeat more than"},
      {"variables x[3] in ([0, 1]; [0, 1]);", "expected 3 entries"},
      {"variables x[0];", "a size must be"},
      {"variables x[33] in [0, 1]; constraints x(1) <= 1; end", "at most 32"}};
  for (const auto& [text, cause] : mistakes)
    EXPECT_THAT(refusal_of(text), HasSubstr(cause)) << text;
}

TEST(Minibex, ReadsEachOfIbexsOwnFiles) {
  if (public_file("").empty()) GTEST_SKIP() << "TESSERA_TEST_DATA is not set";
  int files = 0;
  for (const auto& entry : fs::directory_iterator(public_file("minibex"))) {
    if (entry.path().stem() == "COPYING" || entry.is_directory()) continue;
    EXPECT_FALSE(read_minibex(entry.path()).condition.members.empty()) << entry.path();
    ++files;
  }
  EXPECT_EQ(files, 14);
}

TEST(Minibex, NamesTheLineAndColumnOfAMistake) {
  EXPECT_THAT(refusal_of_constraint("x + * 2 <= 1;"), HasSubstr("f.mbx:4:5: expected a number"));
  EXPECT_THAT(refusal_of_constraint("2 x <= 1;"), HasSubstr("f.mbx:4:3: expected an operator"));
  EXPECT_THAT(refusal_of_constraint("x + z <= 1;"), HasSubstr("f.mbx:4:5: unknown name 'z'"));
  EXPECT_THAT(refusal_of_constraint("gamma(x) <= 1;"), HasSubstr("unsupported function 'gamma'"));
  EXPECT_THAT(refusal_of_constraint("x <= 0,5;"),
              HasSubstr("f.mbx:4:7: expected ';', but found ','"));
  EXPECT_THAT(refusal_of_constraint("x**2 <= 1;"), HasSubstr("write a power with '^'"));
  EXPECT_THAT(refusal_of_constraint("x^2^3 <= 1;"), HasSubstr("add parentheses"));
  EXPECT_THAT(refusal_of_constraint("x^(0.1 * 20) <= 1;"), HasSubstr("too near an integer"));
  EXPECT_THAT(refusal_of_constraint("x in [2, 1];"), HasSubstr("reversed"));
  EXPECT_THAT(refusal_of_constraint("x \xE2\x89\xA4 1;"),
              HasSubstr("f.mbx:4:3: this character is not ASCII"));
  EXPECT_THAT(refusal_of_constraint(std::string(100000, '(')), HasSubstr("nested more than"));
  EXPECT_THAT(refusal_of("variables x in [0,1], x in [0,2];"), HasSubstr("declared twice"));
  EXPECT_THAT(refusal_of("variables x; constraints x <= 1; end"), HasSubstr("x is infinite"));
  EXPECT_THAT(refusal_of(std::string("\xFF\xFEv\0a\0", 6)), HasSubstr("save it as UTF-8"));
}

TEST(Minibex, RefusesAFileCutAtAnyByte) {
  const std::string whole =
      "variables x in [0, 1.5]; /* a note */ constraints x <= 1; x >= 0.25; end";
  for (std::size_t size = 0; size < whole.size(); ++size) {
    ASSERT_THAT(refusal_of(whole.substr(0, size)), HasSubstr("f.mbx:1:")) << size;
  }
}

}  // namespace
}  // namespace tessera::test
