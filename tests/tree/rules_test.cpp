// The words and numbers of a tree's rules.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/files.hpp"
#include "learn/tree/conditions.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;

class TreeRules : public Learning {
 protected:
  // Each line stands for so many rows.
  std::vector<std::string> rules_from(const std::vector<std::pair<std::string, int>>& lines,
                                      const std::string& flags = "--task regression") {
    std::string text = "c,y\n";
    for (const auto& [line, rows] : lines)
      text += replaced(std::string(rows, '#'), "#", line + "\n");
    scratch.write("rows.csv", text);
    json("train tree rows.csv --max-depth 9 --category-penalty 0 -o m.h5 " + flags);
    std::vector<std::string> rules;
    for (const Json& rule : Json::parse(json("explain m.h5 --top 0").text("/rules")))
      rules.push_back(join(rule["conditions"].get<std::vector<std::string>>(), " and "));
    return rules;
  }
};

TEST_F(TreeRules, NameTheFewerOfTheCategories) {
  EXPECT_THAT(rules_from({{"month,1", 30}, {"year,0", 5}, {"two,0", 5}}),
              UnorderedElementsAre("c = month", "c != month"));
  json("export m.h5 -o m.dot");
  EXPECT_THAT(read_file(scratch / "m.dot"), HasSubstr("c = month"));
  EXPECT_THAT(rules_from({{"no,1", 30}, {"yes,0", 5}}), UnorderedElementsAre("c = no", "c = yes"));
  EXPECT_THAT(rules_from({{"a,1", 30}, {"b,1", 5}, {"c,0", 5}, {"d,0", 5}, {"e,0", 5}}),
              UnorderedElementsAre("c in {a, b}", "c not in {a, b}"));
}

TEST_F(TreeRules, MergeThePathsConditionsOnCategories) {
  EXPECT_THAT(rules_from({{"a,0", 30}, {"b,1", 9}, {"c,5", 7}, {"d,9", 5}, {",9", 5}}),
              UnorderedElementsAre("c = a", "c = b", "c = c", "(c = d or missing)"));
  EXPECT_THAT(rules_from({{"a,0", 30}, {"b,0", 9}, {",9", 5}}),
              UnorderedElementsAre("c is missing", "c is not missing"));
}

TEST_F(TreeRules, KnowCategoriesThatAreNumbers) {
  EXPECT_THAT(rules_from({{"1,1", 30}, {"2,0", 5}, {"3,0", 5}}, "--categorical c"),
              UnorderedElementsAre("c = 1", "c != 1"));
}

TEST_F(TreeRules, AreTrueOfARowThatTrainingNeverSaw) {
  rules_from({{"month,1", 30}, {"year,0", 5}, {"two,0", 5}});
  scratch.write("new.csv", "c\nweek\n");
  EXPECT_THAT(json("explain m.h5 new.csv --row 1").text("/conditions/0"), HasSubstr("c not in {"));
  rules_from({{"0.1111111,0", 5}, {"0.2222223,1", 5}});
  scratch.write("new.csv", "c\n0.1666669\n");
  EXPECT_EQ(json("explain m.h5 new.csv --row 1").text("/conditions/0"), "c > 0.1666667");
}

TEST_F(TreeRules, RoundAThresholdOnlyAsFarAsItsNeighboursAllow) {
  EXPECT_THAT(rules_from({{"0.1111111,0", 5}, {"0.2222223,1", 5}}),
              UnorderedElementsAre("c <= 0.166667", "c > 0.166667"));
  EXPECT_THAT(rules_from({{"1.00000011,0", 5}, {"1.00000027,1", 5}}),
              UnorderedElementsAre("c <= 1.0000002", "c > 1.0000002"));
  EXPECT_THAT(rules_from({{"1e-5,12345678.25", 5}, {"2e-5,0.5", 5}}),
              UnorderedElementsAre("c <= 0.000015", "c > 0.000015"));
  EXPECT_THAT(command("explain m.h5").out, HasSubstr("12345678 if c <= 0.000015"));
}

TEST(RuleNumbers, HaveSixDigitsAndSeldomAnExponent) {
  EXPECT_EQ(tree::value_text(2.0 / 3), "0.666667");
  EXPECT_EQ(tree::value_text(-1234.5678), "-1234.57");
  EXPECT_EQ(tree::value_text(5363432.4), "5363432");
  EXPECT_EQ(tree::value_text(1.574779e-5), "0.0000157478");
  EXPECT_EQ(tree::value_text(-0.0), "0");
  EXPECT_EQ(tree::value_text(1.2345678e20), "1.23457e+20");
}

}  // namespace
}  // namespace tessera::test
