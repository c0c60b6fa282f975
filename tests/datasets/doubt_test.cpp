// A table that could mean two things is read one way, with a notice that names the other.
#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Doubt = Tables;

TEST_F(Doubt, AboutAFirstLineIsTold) {
  for (const std::string text :
       {"2022,2023,class\n1,2,a\n3,4,b\n5,6,a\n7,8,b\n",
        "4000,3998,3996,3994,0\n1,2,3,4,0\n2,3,4,5,1\n1,1,1,1,0\n5,2,3,1,1\n2,2,2,2,1\n",
        "0,1,2,3,0\n1,2,3,4,0\n2,0,1,5,1\n",
        "a,b,c\nx,p,u\ny,q,v\nx,q,u\ny,p,v\na,b,c\nx,p,u\nx,p,u\n"})
    EXPECT_THAT(open(text).notices(), Contains(HasSubstr("line 1 is taken as a row"))) << text;
  EXPECT_THAT(open("2022,2023,a\n1,2,a\n3,4,b\n5,6,a\n7,8,b\n").notices(), IsEmpty());
  EXPECT_THAT(open("2022,2023,class\n1,2,a\n3,4,b\n5,6,a\n7,8,b\n", {{"header", "no"}}).notices(),
              IsEmpty());
}

TEST_F(Doubt, AboutNumbersThatBecomeCategoriesIsTold) {
  EXPECT_THAT(open("a,y\n1.5,u\n.,u\n.,v\n2.5,v\n.,u\n", {{"header", "yes"}}).notices(),
              ElementsAre(AllOf(HasSubstr("numbers beside '.'"), HasSubstr("--missing"))));
  EXPECT_THAT(open("a,y\n1.5 kg,u\n-2.25 kg,u\n3.0 kg,v\n", {{"header", "yes"}}).notices(),
              ElementsAre(HasSubstr("numbers within text, such as '1.5 kg'")));
  EXPECT_THAT(open("a,y\nM4,u\nM6,u\nM8,v\n", {{"header", "yes"}}).notices(), IsEmpty());
}

TEST_F(Doubt, AboutCodesOfOneValueIsTold) {
  const datasets::Table table = open("code,y\n1.1,u\n1.10,u\n2,v\n", {{"categorical", "code"}});
  EXPECT_THAT(table.notices(), ElementsAre(HasSubstr("both '1.1' and '1.10'")));
  EXPECT_THAT(rows_of(table), ElementsAre("1.1 -> u", "1.1 -> u", "2 -> v"));
}

TEST_F(Doubt, AboutLabelsOfOneValueIsTold) {
  EXPECT_THAT(open("a,y\n5,1.1\n3,1.10\n4,1.2\n").notices(),
              ElementsAre(HasSubstr("both '1.1' and '1.10'")));
  EXPECT_THAT(open("a,y\n5,1\n3,1.0\n4,2\n").notices(), IsEmpty());
}

TEST_F(Doubt, AboutWhatAProgramWroteForNoValueIsTold) {
  for (const std::string mark : {"#DIV/0!", "<undefined>", "None"}) {
    const std::string text = "a,y\n5,u\n3," + mark + "\n4,v\n";
    EXPECT_THAT(open(text).notices(), ElementsAre(AllOf(HasSubstr(mark), HasSubstr("--missing"))));
    EXPECT_THAT(open(text, {{"missing", mark}}).notices(), IsEmpty());
  }
}

TEST_F(Doubt, AboutAColumnThatCountsTheRowsIsTold) {
  std::string text = "index,a,y\n";
  for (int row = 0; row < 40; ++row) text += std::to_string(row) + ",7,u\n";
  EXPECT_THAT(open(text).notices(), ElementsAre(HasSubstr("'index' counts the rows")));
  EXPECT_THAT(open(text, {{"ignore", "index"}}).notices(), IsEmpty());
  EXPECT_THAT(open(text + "3,7,u\n").notices(), IsEmpty());
}

TEST_F(Doubt, AboutOneColumnWithDecimalCommasIsTold) {
  EXPECT_THAT(open("x\n5,1\n4,9\n4,7\n").notices(),
              ElementsAre(HasSubstr("--separator semicolon")));
}

TEST_F(Doubt, IsNoneAboutOctavesComments) {
  for (const std::string row : {" 7 8", " 7 8 9", " 7 8 9 9", " 7 8 9 9 9"}) {
    std::string text = "# Created by Octave 8\n# name: A\n# rows: 3\n# columns: 5\n", plain;
    for (int i = 0; i < 3; ++i) plain += row + "\n";
    const auto expected = rows_of(open(plain));
    EXPECT_EQ(rows_of(open(text += plain)), expected);
  }
}

TEST_F(Doubt, AboutNamelessColumnsAndStrayQuotesIsTold) {
  EXPECT_THAT(open(",,a,y\nu,0,1,p\nu,1,2,q\nv,0,3,p\nv,1,4,q\n").notices(),
              Contains(HasSubstr("MultiIndex")));
  EXPECT_THAT(open("t\tn\ty\n\"a\t1\tu\nb\t2\tv\nc\"\t3\tu\nd\t4\tv\n").notices(),
              Contains(HasSubstr("looks like whole rows")));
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
