// Tables as people save them give the clean table's rows, or a message with the line.
#include <fmt/core.h>

#include <random>

#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Delimited = Tables;

const std::string header = "size,colour,mass,kind\n";
const std::string body = "1.5,red,10,a\n-2.25,blue,,b\n3,red,1200,a\n0.5,blue,7,b\n4,red,8,a\n";
const std::string clean = header + body;
const Words clean_rows{"1.5|red|10 -> a", "-2.25|blue|missing -> b", "3|red|1200 -> a",
                       "0.5|blue|7 -> b", "4|red|8 -> a"};

std::map<std::string, std::string> ordinary_forms() {
  const std::string semicolons = replaced(clean, ",", ";");
  const std::string quoted =
      "\"" + replaced(replaced(clean, ",", "\",\""), "\n", "\"\n\"") + "\"\n";
  return {
      {"clean", clean},
      {"no last line end", clean.substr(0, clean.size() - 1)},
      {"byte-order mark", "\xEF\xBB\xBF" + clean},
      {"CRLF", replaced(clean, "\n", "\r\n")},
      {"CR", replaced(clean, "\n", "\r")},
      {"quotes", quoted},
      {"quotes and decimal commas", replaced(quoted, ".", ",")},
      {"tabs", replaced(clean, ",", "\t")},
      {"bars", replaced(clean, ",", " | ")},
      {"semicolons", semicolons},
      {"decimal commas", replaced(semicolons, ".", ",")},
      {"Excel's separator line", "sep=;\r\n" + semicolons},
      {"spaces after commas", replaced(clean, ",", ", ")},
      {"aligned by spaces",
       "  " + replaced(replaced(replaced(clean, ",,", ",?,"), ",", "   "), "\n", " \n  ")},
      {"blank lines", "\n\n" + replaced(clean, "\n", "\n\n,,,\n \n")},
      {"title", "Weighings of 2024\n\n" + clean},
      {"padded titles", "Weighings,,,\nExported,today,,\n,,,\n" + clean},
      {"title with an open quote", "\"Weighings\n" + clean},
      {"comments", "# by the lab\n" + header + "# first week\n" + body},
      {"a row behind a #", header + "#9,green,1,c\n" + body},
      {"pandas's index, repeated and read back",
       ",Unnamed: "
       "0,size,colour,mass,kind\n0,0,1.5,red,10,a\n1,1,-2.25,blue,,b\n0,2,3,red,1200,a\n1,3,0.5,"
       "blue,7,b\n2,4,4,red,8,a\n"},
      {"numpy's header", "# " + clean},
      {"separator at each end", replaced(clean, "\n", ",\n")},
      {"separator at the rows' ends", header + replaced(body, "\n", ",\n")},
      {"NA", replaced(clean, ",,", ",NA,")},
      {"nan", replaced(clean, ",,", ",nan,")},
      {"exponents and signs",
       replaced(replaced(replaced(clean, "1200", "1.2E+03"), "0.5", ".5"), "\n3,", "\n+3.,")},
      {"pandas's index",
       ",size,colour,mass,kind\n0,1.5,red,10,a\n1,-2.25,blue,,b\n2,3,red,1200,a\n3,0.5,blue,7,b\n4,"
       "4,red,8,a\n"},
      {"R's row names",
       "\"size\" \"colour\" \"mass\" \"kind\"\n\"1\" 1.5 \"red\" 10 \"a\"\n\"2\" -2.25 \"blue\" NA "
       "\"b\"\n"
       "\"3\" 3 \"red\" 1200 \"a\"\n\"4\" 0.5 \"blue\" 7 \"b\"\n\"5\" 4 \"red\" 8 \"a\"\n"},
  };
}

TEST_F(Delimited, OrdinaryFormsGiveTheCleanRowsInAnyBlocks) {
  for (const auto& [name, text] : ordinary_forms()) {
    for (const std::size_t size : {1, 17, 1 << 20}) {
      block_size = size;
      ASSERT_EQ(refused(text), "(accepted)") << name;
      EXPECT_EQ(rows_of(open(text)), clean_rows) << name;
      EXPECT_THAT(names_of(open(text)), ElementsAre("size", "colour", "mass")) << name;
      EXPECT_EQ(rows_of(open_file(write_gzip(scratch, "t.gz", text))), clean_rows) << name;
    }
  }
}

TEST_F(Delimited, NeedsNoHeaderAndSaysWhatItSkips) {
  EXPECT_EQ(rows_of(open(body)), clean_rows);
  EXPECT_THAT(names_of(open(body)), ElementsAre("x1", "x2", "x3"));
  EXPECT_THAT(open(clean).notices(), IsEmpty());
  EXPECT_THAT(names_of(open("Weighings,,,\n" + body)), ElementsAre("x1", "x2", "x3"));
  EXPECT_THAT(open(clean + "#1,red,1,a\n").notices(),
              ElementsAre(HasSubstr("skipped 1 row behind a #")));
  EXPECT_EQ(open("colour,y\n#ff0000,1\n#00ff00,0\nnone,1\n").rows(), 3);
  EXPECT_EQ(rows_of(open("|1x3 Cross validator\n" + body)), clean_rows);
  EXPECT_THAT(open("Weighings\n" + clean).notices(),
              ElementsAre(HasSubstr("above line 2 is taken as a title: 'Weighings'")));
  EXPECT_EQ(rows_of(open("1,2,3,4\n5,6\n" + clean, {{"skip-lines", "2"}})), clean_rows);
}

TEST_F(Delimited, TellsAHeaderFromARowOfText) {
  const std::string rows = "red,big,yes\nblue,big,no\nred,small,no\nblue,small,yes\n";
  EXPECT_EQ(open(rows).rows(), 4);
  EXPECT_THAT(names_of(open("colour,size,good\n" + rows)), ElementsAre("colour", "size"));
  const std::string letters = "Letter,1,2,3\nT,5,1,9\nI,2,2,0\nT,7,1,1\nI,0,3,3\n";
  EXPECT_EQ(open(letters).rows(), 4);
  EXPECT_THAT(open(letters, {{"label", "1"}}).notices(),
              Contains(HasSubstr("taken as column number 1, 'Letter'")));
}

TEST_F(Delimited, KeepsWhatStandsInQuotes) {
  block_size = 5;
  const std::string text = "a,b\n1,\"x, \"\"y\"\"\r\nz\"\n2,5'10\" tall\n3,\"\n\n4,\"\n";
  EXPECT_THAT(rows_of(open(text, {{"categorical", "b"}})),
              ElementsAre("1 -> x, \"y\"\nz", "2 -> 5'10\" tall", "3 -> 4,"));
  EXPECT_THAT(refused(text + "5,a,b\n5,a\n5,a\n"), HasSubstr(":8: this row has 3 cells"));
}

TEST_F(Delimited, ReadsEachNumberAsStrtodDoes) {
  std::mt19937_64 random(1);
  std::string text = "x,y\n";
  std::vector<double> values;
  for (int i = 0; i < 20000; ++i) {
    const double value = std::ldexp(static_cast<double>(static_cast<std::int64_t>(random())),
                                    static_cast<int>(random() % 80) - 100);
    const std::string cell = i % 2 == 0 ? fmt::format("{:.{}f}", value, random() % 22)
                                        : fmt::format("{:.{}e}", value, random() % 22);
    text += cell + ",0\n";
    values.push_back(std::strtod(cell.c_str(), nullptr));
  }
  std::vector<double> found;
  open(text).read_share([&](const datasets::Batch& batch) {
    found.insert(found.end(), batch.values.begin(), batch.values.end());
  });
  EXPECT_TRUE(found == values);
}

TEST_F(Delimited, RefusesWhatIsBrokenOrAmbiguousWithItsLine) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {clean + "5,red,1\n", ":7: this row has 3 cells, and the table has 4 columns"},
      {"\n" + clean + "5,dark,red,1,a\n", ":8: this row has 5 cells"},
      {"1.5,2\n" + body, ":1: this row has 2 cells"},
      {clean + "5,\"red,1,a\n6,red,1,a\n", ":7: a quote is not closed"},
      {clean + "5,red,12 kg,a\n", ":7: '12 kg' is not a number, in the column of numbers 'mass'"},
      {clean + clean, ":7: this line repeats the header"},
      {"a,b\n1,0\n2,1\n$5,1\n3,0\n", ":4: '$5' is not a number"},
      {"a;b\n1,234;1\n5,678;0\n",
       ":2: the comma in a number such as 1,234 may mark decimals or thousands"},
      {"a;b\n1.234;1\n5.678;0\n", ":2: the point in a number such as 1.234"},
      {"a;b\n1.5;1\n2,5;0\n", ":3: a number here has a comma, and one at"},
      {"a,b\n\"1,234\",1\n7,0\n", "--decimal point"},
      {"0,1,2,3\n5,1,0,1\n2,2,7,0\n", ":1: this line ('0,1,2,3') may be a header or a row"},
      {"400,410,420\n1,0,1\n1,2,0\n3,0,1\n1,1,1\n2,0,0\n", "may be a header or a row"},
      {"1.5,oops,3,1\n5,1,0,1\n2,2,7,0\n", "--header"},
      {"a,b\n1,caf\xE9\n2,tea\n", "not UTF-8"},
      {std::string("\xFF\xFE"
                   "a\0,\0b\0",
                   8),
       "save a spreadsheet or UTF-16 text as CSV in UTF-8"},
      {header, "has no rows"},
      {"", "has no rows"},
      {"1\n2\n3\n", "has no column of features"},
  };
  for (const auto& [text, message] : cases) {
    for (const std::size_t size : {9, 1 << 20}) {
      block_size = size;
      EXPECT_THAT(refused(text), HasSubstr(message)) << text;
    }
  }
}

TEST_F(Delimited, OptionsSettleWhatIsAmbiguous) {
  EXPECT_THAT(rows_of(open("a;b\n1,234;1\n", {{"decimal", "comma"}})), ElementsAre("1.234 -> 1"));
  EXPECT_THAT(rows_of(open("a;b\n1,234;1\n", {{"decimal", "point"}})), ElementsAre("1234 -> 1"));
  EXPECT_THAT(rows_of(open("a;b\n1.234.567,5;1\n", {{"decimal", "comma"}})),
              ElementsAre("1234567.5 -> 1"));
  EXPECT_EQ(open("0,1,2,3\n5,1,0,1\n", {{"header", "no"}}).rows(), 2);
  EXPECT_THAT(rows_of(open("a,b\n-999,1\n-,0\n3,1\n", {{"missing", "-999"}, {"missing", "-"}})),
              ElementsAre("missing -> 1", "missing -> 0", "3 -> 1"));
  EXPECT_THAT(rows_of(open("doors,b\n02,1\n4,0\n5more,1\n", {{"categorical", "doors"}})),
              ElementsAre("02 -> 1", "4 -> 0", "5more -> 1"));
}

TEST_F(Delimited, SkipsBadLinesIfAskedInAnyBlocks) {
  const std::string text = header +
                           "1.5,red,10,a\n7,\"red,1,a\n-2.25,\"blue\",,b\n3,red,1200,a\n1,red\n0.5,"
                           "blue,7,b\noops,pink,1,c\n4,red,8,a\n5,\"open\n";
  for (const std::size_t size : {1, 11, 30, 1 << 20}) {
    block_size = size;
    const datasets::Table table = open(text, {{"bad-lines", "skip"}});
    EXPECT_EQ(rows_of(table), clean_rows);
    EXPECT_THAT(table.notices(),
                ElementsAre(testing::AllOf(
                    HasSubstr("skipped 4 bad lines"), HasSubstr(":3: a quote"),
                    HasSubstr(":6: this row has 2 cells"), HasSubstr(":8: 'oops'"))));
  }
  EXPECT_THAT(rows_of(open("1 1:1\n0 1:2 2:\n0 2:3\n", {{"bad-lines", "skip"}})),
              ElementsAre("1|0 -> 1", "0|3 -> 0"));
}

TEST_F(Delimited, JoinsFilesThatHaveTheSameColumns) {
  const std::size_t middle = clean.find("3,red");
  const Words paths{
      scratch.write("a.csv", clean.substr(0, middle)),
      write_gzip(scratch, "b.gz", replaced(header + clean.substr(middle), ",", "\t"))};
  const datasets::Table table(readers, paths, {});
  EXPECT_EQ(rows_of(table), clean_rows);
  EXPECT_EQ(table.where(table.batch_with(3).places[1]), paths[1] + ":3");
  EXPECT_THAT(
      refusal([&] {
        static_cast<void>(
            datasets::Table(readers, paths + Words{scratch.write("c.csv", body)}, {}).rows());
      }),
      HasSubstr("c.csv has not the columns of"));
}

TEST_F(Delimited, KeepsTrainingsDecimalMark) {
  const datasets::Schema known = open("a\tb\n1.200\t1\n", {{"decimal", "comma"}}).schema();
  EXPECT_THAT(rows_of(open("a\tb\n2.900\t1\n", {}, &known)), ElementsAre("2900 -> 1"));
}

TEST_F(Delimited, ChoosesColumnsByNameOrNumber) {
  EXPECT_EQ(rows_of(open(clean, {{"label", "colour"}, {"ignore", "1,mass"}}))[0], "a -> red");
  EXPECT_EQ(rows_of(open(body, {{"label", "none"}}))[0], "1.5|red|10|a");
  EXPECT_THAT(refused(clean, {{"label", "Kind"}}),
              HasSubstr("no column 'Kind'; its columns are size, colour, mass, kind"));
  EXPECT_THAT(refused(body, {{"ignore", "5"}}), HasSubstr("give a number up to 4"));
  EXPECT_THAT(refused("a,a,b\n1,2,3\n", {{"ignore", "a"}}), HasSubstr("2 columns named 'a'"));
}

TEST_F(Delimited, FindsTheTrainingColumnsInAnotherFile) {
  const datasets::Schema known =
      open("id," + header + "7,1,red,2,a\n8,2,blue,3,b\n", {{"ignore", "id"}}).schema();
  const auto first_row = [&](const std::string& text) {
    return rows_of(open(text, {}, &known))[0];
  };
  EXPECT_EQ(first_row("kind;mass;note;colour;size\nb;9;x;green;0,5\n"), "0.5|green|9 -> b");
  EXPECT_EQ(first_row("mass,size,colour\n9,1,red\n"), "1|red|9");
  EXPECT_EQ(first_row("7,1,red,9,b\n"), "1|red|9 -> b");
  EXPECT_THAT(refused("7,1,red,9\n", {}, &known), HasSubstr("may be the label or 'id'"));
  EXPECT_EQ(rows_of(open("7,1,red,9\n", {{"label", "none"}}, &known))[0], "1|red|9");
  EXPECT_EQ(first_row("1,red,\n"), "1|red|missing");
  EXPECT_THAT(open("1,red,9\n", {}, &known).notices(),
              ElementsAre(HasSubstr("matched by their place, with no label")));
  EXPECT_EQ(first_row("1,red,9\n"), "1|red|9");
  EXPECT_THAT(
      refused("size,Colour,mass\n1,red,2\n", {}, &known),
      HasSubstr("lacks 1 column that the model has: 'colour'; its other columns are 'Colour'"));
  EXPECT_THAT(refused("1,red\n", {}, &known),
              HasSubstr("has 2 columns, and the model has 3 features"));
  EXPECT_THAT(refused("size,colour,mass\nbig,red,2\n", {}, &known),
              HasSubstr(":2: 'big' is not a number"));
}

}  // namespace
}  // namespace tessera::test
