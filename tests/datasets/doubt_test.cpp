// A table that could mean two things is refused, with the option that settles it.
#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Doubt = Tables;

TEST_F(Doubt, AboutAFirstLineIsRefused) {
  for (const std::string text :
       {"2022,2023,class\n1,2,a\n3,4,b\n5,6,a\n7,8,b\n",
        "4000,3998,3996,3994,0\n1,2,3,4,0\n2,3,4,5,1\n1,1,1,1,0\n5,2,3,1,1\n2,2,2,2,1\n",
        "0,1,2,3,0\n1,2,3,4,0\n2,0,1,5,1\n",
        "a,b,c\nx,p,u\ny,q,v\nx,q,u\ny,p,v\na,b,c\nx,p,u\nx,p,u\n"}) {
    EXPECT_THAT(refused(text), HasSubstr("--header")) << text;
    EXPECT_EQ(open(text, {{"header", "no"}}).rows(), std::ranges::count(text, '\n'));
  }
  EXPECT_THAT(open("2022,2023,a\n1,2,a\n3,4,b\n5,6,a\n7,8,b\n").notices(), IsEmpty());
}

TEST_F(Doubt, AboutDayAndMonthIsRefused) {
  const std::string text = "day,y\n01/02/2024,u\n03/04/2024,v\n";
  EXPECT_THAT(refused(text), HasSubstr("--dates"));
  EXPECT_THAT(rows_of(open(text, {{"dates", "day-first"}})),
              ElementsAre("2024-02-01 -> u", "2024-04-03 -> v"));
  EXPECT_THAT(rows_of(open(text, {{"dates", "month-first"}})),
              ElementsAre("2024-01-02 -> u", "2024-03-04 -> v"));
  EXPECT_THAT(refused(text + "13/04/2024,u\n04/13/2024,u\n"), HasSubstr("--dates"));
}

TEST_F(Doubt, AboutTheCaseOfALabelIsRefused) {
  const std::string text = "x,letter\n1,a\n2,A\n3,b\n4,a\n";
  EXPECT_THAT(refused(text), HasSubstr("--case"));
  EXPECT_THAT(open(text, {{"case", "keep"}}).schema().label_column().categories,
              ElementsAre("A", "a", "b"));
  EXPECT_THAT(open(text, {{"case", "ignore"}}).schema().label_column().categories,
              ElementsAre("a", "b"));
}

TEST_F(Doubt, AboutARowOfTotalsIsRefused) {
  const std::string text = "site,n\nnorth,1\nsouth,2\nnorth,4\n";
  EXPECT_THAT(refused(text + "Total,7\n"), HasSubstr(":5: this row holds totals"));
  EXPECT_EQ(open(text + "Total,7\n", {{"totals", "keep"}}).rows(), 4);
  EXPECT_THAT(
      refused("site,n\nn,1\nn,2\nn,4\nn Total,7\ns,3\ns,5\ns,6\ns Total,14\nGrand Total,21\n"),
      HasSubstr("totals"));
  EXPECT_EQ(open(text + "Total,3\n").rows(), 4);
}

TEST_F(Doubt, AboutOneColumnWithDecimalCommasIsRefused) {
  EXPECT_THAT(refused("x\n5,1\n4,9\n4,7\n"), HasSubstr("--separator semicolon"));
}

TEST_F(Doubt, IsNoneAboutOneColumnOfTimestamps) {
  const auto read = [&](const std::string& text) {
    return rows_of(open(text, {{"label", "none"}}));
  };
  const auto expected = read("t\n2024-03-02T00:00:00\n2024-03-02T12:00:00\n2024-03-03T12:00:00\n");
  const std::string rows = "2024-03-02 00:00:00\n2024-03-02 12:00:00\n2024-03-03 12:00:00\n";
  EXPECT_EQ(read("t\n" + rows), expected);
  EXPECT_NE(read("day time\n" + rows), expected);
}

TEST_F(Doubt, IsNoneAboutOneColumnOfPhrases) {
  EXPECT_THAT(rows_of(open("city\nNew York\nSan Diego\nNew York\n",
                           {{"label", "none"}, {"header", "yes"}})),
              ElementsAre("New York", "San Diego", "New York"));
}

TEST_F(Doubt, IsNoneAboutOctavesComments) {
  for (const std::string row : {" 7 8", " 7 8 9", " 7 8 9 9", " 7 8 9 9 9"}) {
    std::string text = "# Created by Octave 8\n# name: A\n# rows: 3\n# columns: 5\n", plain;
    for (int i = 0; i < 3; ++i) plain += row + "\n";
    const auto expected = rows_of(open(plain));
    EXPECT_EQ(rows_of(open(text += plain)), expected);
  }
}

TEST_F(Doubt, IsNoneAboutQuotesBetweenTabs) {
  EXPECT_THAT(rows_of(open("t\tn\ty\n\"a\t1\tu\nb\t2\tv\nc\"\t3\tu\n\"d\" e\t4\tv\n")),
              ElementsAre("\"a|1 -> u", "b|2 -> v", "c\"|3 -> u", "\"d\" e|4 -> v"));
}

TEST_F(Doubt, IsNoneAboutAMarkThatIsANumberHoweverItIsSpelt) {
  EXPECT_THAT(rows_of(open("a,y\n-999.0,u\n1e-400,u\n-9.99e2,v\n2,v\n", {{"missing", "-999"}})),
              ElementsAre("missing -> u", "0 -> u", "missing -> v", "2 -> v"));
}

TEST_F(Doubt, IsNoneAboutTimesOfDayOrArff) {
  for (const std::string text :
       {"town;size;seen\nOslo;1;01.01.2024 8:10\nRom;2;02.01.2024 9:15\nOslo;3;03.01.2024 9:20\n",
        "town,size,seen\nOslo,1,1/1/24 8:10\nRom,2,2/1/24 9:15\nOslo,3,3/1/24 9:20\n",
        "town\tfrom\tto\nOslo\t8:10\t9:00\nRom\t9:15\t10:00\nOslo\t9:20\t11:00\n"})
    EXPECT_THAT(names_of(open(text, {{"header", "yes"}})), ElementsAre("town", testing::_)) << text;
  EXPECT_THAT(rows_of(open("% a note\n@RELATION r\n@attribute a numeric\n@attribute b "
                           "{x,y}\n\n@DATA\n1,x\n?,y\n3,x\n")),
              ElementsAre("1 -> x", "missing -> y", "3 -> x"));
  EXPECT_EQ(open("@relation r\n@data\nw,r\nx,p\n% a note\nx,p\ny,q\ny,q\n").rows(), 5);
  EXPECT_EQ(open("y|2 1:0 2:3\nn|1 1:1 2:12\n").format(), "LIBSVM");
  EXPECT_THAT(refused("@relation r\n@data\n{0 1, 3 2}\n"), HasSubstr("sparse ARFF"));
}

}  // namespace
}  // namespace tessera::test
