#include "sivia/minibex.hpp"

#include <cmath>

#include "tests/support/invert.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

Enclosed value_of(const std::string& text) {
  sivia::Tokens tokens(text, "test", false);
  sivia::Formula formula;
  return sivia::ExpressionParser(tokens, formula,
                                 {[](const std::string&) { return std::nullopt; }, ""})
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
                                                                 {"2^-1 * 4", 2},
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
        "in [1,2];\r\nend\r\n",
        "// caf\xC3\xA9\rVARIABLES\r\tx IN [-1.5, +1.5], y in [-3/2, 15e-1];\rConstraints 1 <= x^2 "
        "+ y^2 <= 2 End",
        "constants r = 1.5; two = 1 + 1;\nvariables x in [-r, r]; /* and\n */ y in [-r, r];\n"
        "minimize x + y;\nconstraints x^two + y^2 >= 1; two >= x^2 + y^2; end"}) {
    EXPECT_EQ(invert(scratch.write("f.mbx", text), {{"eps", "0.1"}}).digest, clean) << text;
  }
}

TEST(Minibex, NamesTheLineAndColumnOfAMistake) {
  EXPECT_THAT(refusal_of_constraint("x + * 2 <= 1;"), HasSubstr("f.mbx:4:5: expected a number"));
  EXPECT_THAT(refusal_of_constraint("2 x <= 1;"), HasSubstr("f.mbx:4:3: expected an operator"));
  EXPECT_THAT(refusal_of_constraint("x + z <= 1;"), HasSubstr("f.mbx:4:5: unknown name 'z'"));
  EXPECT_THAT(refusal_of_constraint("erf(x) <= 1;"), HasSubstr("unsupported function 'erf'"));
  EXPECT_THAT(refusal_of_constraint("x <= 0,5;"),
              HasSubstr("f.mbx:4:7: expected ';', but found ','"));
  EXPECT_THAT(refusal_of_constraint("x**2 <= 1;"), HasSubstr("write a power with '^'"));
  EXPECT_THAT(refusal_of_constraint("x^2^3 <= 1;"), HasSubstr("add parentheses"));
  EXPECT_THAT(refusal_of_constraint("x^(0.1 * 20) <= 1;"), HasSubstr("too near a whole number"));
  EXPECT_THAT(refusal_of_constraint("x in [2, 1];"), HasSubstr("reversed"));
  EXPECT_THAT(refusal_of_constraint("x \xE2\x89\xA4 1;"),
              HasSubstr("f.mbx:4:3: this character is not ASCII"));
  EXPECT_THAT(refusal_of_constraint(std::string(100000, '(')), HasSubstr("nested more than"));
  EXPECT_THAT(refusal_of_constraint(""), HasSubstr("has no constraint"));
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
