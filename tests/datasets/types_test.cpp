// Each column gets its type from all its cells, and later files are read by it.
#include <fmt/core.h>

#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Types : public Tables {
 protected:
  static std::string text_of(const Words& cells, const std::string& name = "x") {
    std::string text = name + ";y\n";
    for (const std::string& cell : cells) text += cell + ";u\n";
    return text;
  }

  // The column's type, and then its cells. Small blocks must give the same.
  Words typed(const Words& cells, Flags flags = {}, const datasets::Schema* known = nullptr) {
    flags.insert(flags.end(), {{"header", "yes"}, {"separator", "semicolon"}});
    std::vector<Words> found;
    for (const std::size_t size : {16, 1 << 20}) {
      block_size = size;
      const datasets::Table table = open(text_of(cells), flags, known);
      Words& own = found.emplace_back(Words{table.schema().features[0].type_name()});
      for (const std::string& row : rows_of(table)) own.push_back(row.substr(0, row.find(" -> ")));
    }
    EXPECT_EQ(found[0], found[1]);
    return found[0];
  }

  // Whether a first column of 300 rows with that name is left out.
  bool is_left_out(const std::string& name, const std::function<std::string(int)>& cell,
                   const Flags& flags = {}) {
    std::string text = name + ",a,y\n";
    for (int row = 0; row < 300; ++row) text += fmt::format("{},{},u\n", cell(row), row % 7);
    const datasets::Schema schema = open(text, flags).schema();
    EXPECT_EQ(schema.features.size() + schema.identifiers.size(), 2);
    return !schema.identifiers.empty();
  }
};

TEST_F(Types, OfAmountsAreNumbers) {
  EXPECT_THAT(typed({"$5", "-$6.50", "($7)", "$1,234.50"}),
              ElementsAre("number", "5", "-6.5", "-7", "1234.5"));
  EXPECT_THAT(typed({"1.234,50 €", "7,25 €"}), ElementsAre("number", "1234.5", "7.25"));
  EXPECT_THAT(typed({"12%", "0.5%", ""}), ElementsAre("number", "12", "0.5", "missing"));
  EXPECT_THAT(typed({"1.5 kg", "-2.25 kg"}), ElementsAre("number", "1.5", "-2.25"));
  EXPECT_THAT(typed({"USD 4", "USD 5"}), ElementsAre("number", "4", "5"));
  EXPECT_THAT(typed({"1 234", "1 234 567", "12"}), ElementsAre("number", "1234", "1234567", "12"));
}

TEST_F(Types, OfAmountsHaveTheirOwnDecimalMark) {
  EXPECT_THAT(typed({"1 year", "20 years"}), ElementsAre("number", "1", "20"));
  EXPECT_THAT(rows_of(open("a,b,y\n\"R$ 1.324,17\",0.25,u\nR$ 2.500,0.5,v\n")),
              ElementsAre("1324.17|0.25 -> u", "2500|0.5 -> v"));
  EXPECT_THAT(refused("a,y\n995 €,u\n1.308 €,v\n4.071 €,v\n"), HasSubstr("--decimal"));
  const datasets::Schema shares = open(text_of({"25%", "50%"})).schema();
  EXPECT_THAT(refused(text_of({"0.25"}), {}, &shares), HasSubstr("'%'"));
}

TEST_F(Types, OfTimestampsAreAsProgramsWriteThem) {
  for (const std::string cell :
       {"20220311T142820", "Fri Mar 11 14:28:20 2022", "2022-03-11 14:28:20 PST",
        "2022-03-11 14:28:20,000", "Fri Mar 11 14:28:20 UTC 2022"})
    EXPECT_THAT(typed({cell}), ElementsAre("timestamp", "2022-03-11 14:28:20")) << cell;
  EXPECT_THAT(typed({"5 days 01:00:00", "121:00:01", "1 day, 0:00:00"}),
              ElementsAre("time", "121:00:00", "121:00:01", "24:00:00"));
}

TEST_F(Types, OfCodesAndBandsAreCategories) {
  for (const Words& cells : {Words{"M4", "M6", "M4"},
                             {"12A", "3C", "7F"},
                             {"10-19", "20-29", "65+"},
                             {"1.2.10", "1.3.11", "2.1.12"},
                             {"None", "some", "None"}})
    EXPECT_EQ(typed(cells), Words{"category"} + cells);
  EXPECT_THAT(typed({"3.1", "3.10", "3.1"}, {{"categorical", "x"}}),
              ElementsAre("category", "3.1", "3.10", "3.1"));
}

TEST_F(Types, RefuseMeasurementsInTwoUnits) {
  Words cells;
  for (int i = 0; i < 60; ++i)
    cells.push_back(fmt::format("{} {}", i % 40, i % 3 == 0 ? "lb" : "kg"));
  EXPECT_THAT(refused(text_of(cells)), HasSubstr("lacks the unit 'kg'"));
}

TEST_F(Types, TakeMarksBesideNumbersAsMissing) {
  for (const std::string mark : {".", "-", "None", "#DIV/0!", "<undefined>", "unknown"})
    EXPECT_THAT(typed({mark, "1.5", mark, mark}),
                ElementsAre("number", "missing", "1.5", "missing", "missing"))
        << mark;
}

TEST_F(Types, OfDatesAndTimesAreOrdered) {
  for (const Words& cells : {Words{"2024-03-15", "1969-12-01"},
                             {"15.03.2024", "01.12.1969"},
                             {"3/15/2024", "12/1/1969"},
                             {"15 Mar 2024", "1 Dec 1969"},
                             {"March 15, 2024", "December 1, 1969"}})
    EXPECT_THAT(typed(cells), ElementsAre("date", "2024-03-15", "1969-12-01")) << cells[0];
  EXPECT_THAT(typed({"2024-03-15T10:30:00+02:00", "2024-03-16", "NaT"}),
              ElementsAre("timestamp", "2024-03-15 08:30:00", "2024-03-16 00:00:00", "missing"));
  EXPECT_THAT(typed({"9:05", "1:30 PM"}), ElementsAre("time", "09:05:00", "13:30:00"));
  EXPECT_EQ(open("x,y\n1970-01-11,u\n2000-01-01,v\n").batch_with(0).cell(1, 0), 10957);
  EXPECT_THAT(refused(text_of({"2024-03-15", "2024-02-30", "2024-03-17"})),
              HasSubstr(":3: '2024-02-30'"));
}

TEST_F(Types, OfTrainingHoldForLaterFiles) {
  const datasets::Schema dates = open(text_of({"15/03/2024", "16/03/2024"})).schema();
  EXPECT_THAT(typed({"01/02/2024", "2024-05-06"}, {}, &dates),
              ElementsAre("date", "2024-02-01", "2024-05-06"));
  EXPECT_THAT(refused(text_of({"45000", "45001"}), {}, &dates), HasSubstr("is not a date"));
  const datasets::Schema weights = open(text_of({"1.5 kg", "2.5 kg"})).schema();
  EXPECT_THAT(typed({"3 kg", "4"}, {}, &weights), ElementsAre("number", "3", "4"));
  EXPECT_THAT(refused(text_of({"3 lb"}), {}, &weights), HasSubstr("'kg'"));
  const datasets::Schema towns =
      open(text_of({"Malmö", "Oslo", "Oslo"}), {{"header", "yes"}}).schema();
  EXPECT_THAT(typed({"OSLO", "Malmo\xCC\x88"}, {}, &towns),
              ElementsAre("category", "Oslo", "Malmö"));
}

TEST_F(Types, MergeSpellingsOfOneText) {
  EXPECT_THAT(typed({"yes", "Yes", "YES", "yes", "no"}),
              ElementsAre("category", "yes", "yes", "yes", "yes", "no"));
  EXPECT_THAT(typed({"café", "cafe\xCC\x81"}), ElementsAre("category", "café", "café"));
  EXPECT_THAT(typed({"AA", "Aa", "aa"}), ElementsAre("category", "AA", "Aa", "aa"));
}

TEST_F(Types, LeaveOutIdentifiersAndNothingElse) {
  const auto from = [](int first) {
    return [first](int row) { return std::to_string(first + row); };
  };
  const auto names = [](int row) { return fmt::format("c{}x", row * 7919); };
  for (const std::string name : {"Id", "customer_id", "PassengerId", "Row No.", "index"})
    EXPECT_TRUE(is_left_out(name, from(1))) << name;
  EXPECT_TRUE(is_left_out("", from(0)));
  EXPECT_TRUE(is_left_out("name", names));
  for (const std::string name : {"day", "paid", "year", "humid"})
    EXPECT_FALSE(is_left_out(name, from(1))) << name;
  EXPECT_FALSE(is_left_out("", from(1700)));
  EXPECT_THAT(refusal([&] { is_left_out("", from(50)); }), HasSubstr("--include 1"));
  EXPECT_FALSE(is_left_out("", from(50), {{"include", "1"}}));
  EXPECT_TRUE(is_left_out("patient_id", [](int row) { return std::to_string(row / 2); }));
  EXPECT_FALSE(is_left_out("store_id", [](int row) { return std::to_string(row % 10); }));
  EXPECT_FALSE(is_left_out("town", [&](int row) { return names(row % 100); }));
  EXPECT_FALSE(is_left_out("Id", from(1), {{"include", "Id"}}));
  EXPECT_FALSE(is_left_out("name", names, {{"include", "name"}}));
  std::string sparse;
  for (int row = 1; row <= 300; ++row) sparse += fmt::format("1 1:{} 2:5\n", row);
  EXPECT_THAT(open(sparse).schema().identifiers, IsEmpty());
}

TEST_F(Types, KeepEveryRowThatFitsAndCountTheOthers) {
  const datasets::Table table =
      open("colour,n,y\n#f00,1,u\nred,2,\"NA\"\n# a note\n#0f0,3,NA\nblue,4,v\n");
  EXPECT_THAT(rows_of(table),
              ElementsAre("#f00|1 -> u", "red|2 -> NA", "#0f0|3 -> missing", "blue|4 -> v"));
  EXPECT_EQ(table.left_out().unlabelled, 1);
  EXPECT_EQ(open("a,b,y\n1,2,u\n#3.5,4,v\n5,6,v\n7,8,u\n").left_out().commented_out, 1);
  std::string flats = "flat,b,y\n";
  for (int row = 0; row < 90; ++row)
    flats += fmt::format("{}{},4,u\n", row % 3 == 0 ? "#" : "", row % 10);
  EXPECT_EQ(open(flats).rows(), 90);
}

TEST_F(Types, OfArffComeFromItsAttributes) {
  const datasets::Table table = open(
      "@relation r\n@attribute 'top speed' numeric\n@attribute class {1,2}\n@attribute note "
      "string\n"
      "@data\n1.5,1,'a, b'\n2.5,2,'it\\'s'\n",
      {{"label", "class"}});
  EXPECT_THAT(names_of(table), ElementsAre("top speed", "note"));
  EXPECT_THAT(rows_of(table), ElementsAre("1.5|a, b -> 1", "2.5|it's -> 2"));
}

TEST_F(Types, DoNotHideBrokenLibsvm) {
  EXPECT_THAT(refused("1 1:red 2:0.5\n0 1:blue 2:0.7\n"), HasSubstr(":1: '1:red'"));
}

}  // namespace
}  // namespace tessera::test
