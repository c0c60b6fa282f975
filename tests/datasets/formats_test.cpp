// LIBSVM, IDX and HDF5, and the tables that Tessera writes.
#include "core/files.hpp"
#include "datasets/write.hpp"
#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Libsvm = Tables;
using Idx = Tables;
using Hdf5 = Tables;
using namespace std::string_literals;

TEST_F(Libsvm, FormsGiveTheSameRows) {
  for (const std::string text :
       {"-1 1:0.5 3:2\n1 2:-1\n-1\n", "-1.0 0:0.5 2:2\n+1 1:-1\n-1.0 \n",
        "# made by hand\r\n-1 qid:3 1:.5 3:2 # first\r\n\r\n1\tqid:3\t2:-1e0\r\n-1 qid:4\r\n",
        "\xEF\xBB\xBF-1 3:2 1:0.5\n1 1:0 2:-1\n-1"}) {
    for (const std::size_t size : {3, 1 << 20}) {
      block_size = size;
      EXPECT_THAT(rows_of(open(text)), ElementsAre("0.5|0|2 -> -1", "0|-1|0 -> 1", "0|0|0 -> -1"))
          << text;
    }
  }
}

TEST_F(Libsvm, TestFileMayHaveFewerOrMoreFeatures) {
  const datasets::Schema known = open("1 1:1 2:2 4:4\n0 3:3\n", {{"ignore", "2"}}).schema();
  EXPECT_THAT(rows_of(open("1 2:5 3:7\n", {}, &known)), ElementsAre("0|7|0 -> 1"));
  const datasets::Table more = open("1 4:5 6:7\n", {}, &known);
  EXPECT_THAT(rows_of(more), ElementsAre("0|0|5 -> 1"));
  EXPECT_THAT(more.notices(), ElementsAre(HasSubstr("the last 2 features")));
  EXPECT_THAT(rows_of(open("1:9\n4:1\n", {}, &known)), ElementsAre("9|0|0", "0|0|1"));

  // A test file need not show that it counts from 0, but must not contradict training.
  const datasets::Schema from_zero = open("1 0:1 2:2\n").schema();
  EXPECT_THAT(rows_of(open("1 1:5\n", {}, &from_zero)), ElementsAre("0|5|0 -> 1"));
  EXPECT_THAT(refused("1 1:5 3:1\n", {}, &from_zero),
              HasSubstr("seems to count its indices from 1"));
  EXPECT_THAT(refused("1 1:1\n1 0:5\n", {}, &known), HasSubstr(":2: this row has the index 0"));
  EXPECT_THAT(rows_of(open("1 0:5\n", {{"first-index", "0"}}, &known)), ElementsAre("5|0|0 -> 1"));
}

TEST_F(Libsvm, AfterTrainingOnATableHasOnlyItsFeatures) {
  const datasets::Schema known = open("id,a,b,y\n7,1,2,0\n", {{"ignore", "id"}}).schema();
  EXPECT_THAT(rows_of(open("1 1:5 2:6\n", {}, &known)), ElementsAre("5|6 -> 1"));
  EXPECT_THAT(open("1 1:5\n", {}, &known).notices(),
              ElementsAre(HasSubstr("taken to count from 1")));
}

TEST_F(Hdf5, StandsForTheFileThatItWasConvertedFrom) {
  const std::string path = scratch.write("first.csv", "0,9,5,6\n1,8,7,3\n");
  ASSERT_EQ(
      run(scratch, tessera(0, {"convert", path, "--label", "1", "--ignore", "2", "-o", "t.h5"}))
          .status,
      0);
  const datasets::Schema known = open_file(scratch / "t.h5").schema();
  EXPECT_THAT(rows_of(open_file(path, {}, &known)), ElementsAre("5|6 -> 0", "7|3 -> 1"));
}

TEST_F(Libsvm, RefusesBrokenRowsWithTheirLine) {
  const std::string start = "1 1:1\n0 2:1\n";
  EXPECT_THAT(refused(start + "1 3:\n"), HasSubstr(":3: '3:' is not INDEX:VALUE"));
  EXPECT_THAT(refused(start + "1 3:0,5\n"), HasSubstr(":3: '3:0,5' is not INDEX:VALUE"));
  EXPECT_THAT(refused(start + "1 -3:1\n"), HasSubstr(":3: '-3:1'"));
  EXPECT_THAT(refused(start + "1 3:1 3:2\n"), HasSubstr(":3: the index 3 stands twice"));
  EXPECT_THAT(refused(start + "1,2 3:1\n"), HasSubstr(":3: '1,2' is more than one label"));
  EXPECT_THAT(refused(start + "1 99999999999:1\n"),
              HasSubstr(":3: the index 99999999999 is past the limit"));
}

const std::string images =
    "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x03"s + "\x01\x02\xFF\x04\x00\x06"s;
const std::string labels = "\0\0\x08\x01\0\0\0\x02\x07\x03"s;

TEST_F(Idx, FindsItsLabelsOrIsToldThem) {
  const Words rows{"1|2|255 -> 7", "4|0|6 -> 3"};
  const std::string path = write_gzip(scratch, "train-images-idx3-ubyte.gz", images);
  EXPECT_THAT(refusal([&] { open_file(path).require_labels(); }), HasSubstr("--labels"));
  EXPECT_EQ(rows_of(open_file(path, {{"labels", write_gzip(scratch, "y.gz", labels)}})), rows);
  scratch.write("train-labels-idx1-ubyte", labels);
  block_size = 1;
  EXPECT_EQ(rows_of(open_file(path)), rows);
  EXPECT_THAT(rows_of(open("\0\0\x0B\x02\0\0\0\x01\0\0\0\x02\xFF\xFE\x01\x00"s)),
              ElementsAre("-2|256"));
  EXPECT_THAT(rows_of(open("\0\0\x0D\x02\0\0\0\x01\0\0\0\x01\x3F\xC0\0\0"s)), ElementsAre("1.5"));
}

TEST_F(Idx, RefusesWhatDoesNotFit) {
  EXPECT_THAT(refused(images.substr(0, 20)), HasSubstr("is truncated"));
  EXPECT_THAT(refused(labels), HasSubstr("holds labels"));
  EXPECT_THAT(refused(images, {{"labels", scratch.write("y", "\0\0\x08\x01\0\0\0\x01\x07"s)}}),
              HasSubstr("one label for each of the 2 images"));
  const std::string whole = read_file(write_gzip(scratch, "z.gz", images));
  EXPECT_THAT(refused(whole.substr(0, whole.size() - 12)),
              HasSubstr("gzip file that is truncated"));
}

TEST_F(Hdf5, ConvertKeepsRowsNamesAndCategories) {
  for (const std::string text :
       {"n,c,kind\n0.1,red,a\n,blue,b\n1e300,,a\n", "1 0 1\n0 255 0\n", "-1 1:0.5 3:2\n1 2:-1\n"}) {
    const datasets::Table table = open(text);
    ASSERT_EQ(run(scratch, tessera(0, {"convert", table.path(), "-o", "t.h5"})).status, 0);
    for (const std::string& path :
         {scratch / "t.h5", write_gzip(scratch, "t.h5.gz", read_file(scratch / "t.h5"))}) {
      EXPECT_EQ(rows_of(open_file(path)), rows_of(table));
      EXPECT_EQ(names_of(open_file(path)), names_of(table));
      EXPECT_EQ(rows_of(open_file(path, {}, &table.schema())), rows_of(table));
    }
  }
  EXPECT_THAT(refused(read_file(scratch / "t.h5").substr(0, 900)),
              HasSubstr("truncated or damaged"));
}

TEST_F(Hdf5, BlocksMayCutChunksAnywhereAndDamageIsFound) {
  block_size = 7001;
  for (const char* kind : {"xor", "regression"}) {
    for (const char* name : {"t.csv", "t.h5"}) {
      const Words command{"generate", kind, "--rows", "3000", "--features", "50", "-o", name};
      ASSERT_EQ(run(scratch, tessera(0, command)).status, 0);
    }
    EXPECT_EQ(rows_of(open_file(scratch / "t.h5")), rows_of(open_file(scratch / "t.csv")));
  }
  std::string bytes = read_file(scratch / "t.h5");
  bytes[bytes.size() / 2] ^= 1;
  const std::string damaged = scratch.write("damaged.h5", bytes);
  EXPECT_THAT(refusal([&] { rows_of(open_file(damaged)); }), HasSubstr("truncated or damaged"));
  for (const Words& command :
       {Words{"info", "damaged.h5"}, Words{"train", "tree", "damaged.h5"},
        Words{"train", "boost", "t.h5", "--trees", "100000", "--test", "damaged.h5"}})
    EXPECT_THAT(run(scratch, tessera(0, command)).err, HasSubstr("truncated or damaged"));
}

TEST_F(Tables, KeptBlocksGiveTheFilesRowsAndNeedNoFile) {
  block_size = 64;
  std::string text = "byte,float,double,word,label\n";
  for (int row = 0; row < 15000; ++row)  // more than the reader's own buffer holds
    text += row < 100 ? "255,0,1,a,1\n" : row < 200 ? "-0,0.5,256,b,2\n" : ",1e-50,0.1,,3\n";
  const Words expected = rows_of(open(text));
  readers.spare_bytes = 5000;
  EXPECT_EQ(rows_of(open(text)), expected);

  readers.spare_bytes = 1 << 24;
  datasets::Table table = open(text);
  fs::resize_file(table.path(), 0);
  EXPECT_EQ(rows_of(table), expected);
  table.forget();
  EXPECT_THAT(refusal([&] { rows_of(table); }), HasSubstr("changed while"));
}

TEST_F(Tables, GeneratedAreTheSameInEachFormatAndForAnyThreads) {
  for (const std::string kind : {"xor", "classification", "regression"}) {
    const Words command{"generate", kind, "--rows", "300"};
    ASSERT_EQ(run(scratch, tessera(0, command + Words{"-o", "t.csv", "--threads", "1"})).status, 0);
    ASSERT_EQ(run(scratch, tessera(0, command + Words{"-o", "t.h5", "--threads", "3"})).status, 0);
    EXPECT_EQ(rows_of(open_file(scratch / "t.csv")).size(), 300);
    EXPECT_EQ(rows_of(open_file(scratch / "t.csv")), rows_of(open_file(scratch / "t.h5")));
  }
  ASSERT_EQ(run(scratch, tessera(0, {"generate", "xor", "-o", "t.csv"})).status, 0);
  double flipped = 0;
  for (const std::string& row : rows_of(open_file(scratch / "t.csv")))
    flipped += (row[0] != row[2]) != row.ends_with('1') ? 1 : 0;
  EXPECT_NEAR(flipped / 5000, 0.4, 0.025);
}

TEST(CsvCell, StaysTextInASpreadsheet) {
  EXPECT_EQ(datasets::csv_cell("=1+1"), "'=1+1");
  EXPECT_EQ(datasets::csv_cell("@a,\"b\""), "\"'@a,\"\"b\"\"\"");
  EXPECT_EQ(datasets::csv_cell("-1"), "-1");
  EXPECT_EQ(datasets::csv_cell("<=50K"), "<=50K");
}

}  // namespace
}  // namespace tessera::test
