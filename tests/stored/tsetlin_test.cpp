// Tsetlin machines of format version 2 still open, and still mean and learn the same.
#include "store/file.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

class StoredTsetlin : public Learning {
 protected:
  void SetUp() override {
    fs::create_directory_symlink(source_file("tests/stored"), scratch / "s");
  }

  void expect_same(const std::string& model, const std::string& table, const std::string& settings,
                   const std::string& digest, const std::string& confusion) {
    EXPECT_EQ(json("info " + model).text("/digest"), digest);
    EXPECT_EQ(json("evaluate " + model + " " + table).text("/confusion"), confusion);
    const std::string train = "train tsetlin " + table + " ";
    json(train + settings + " -o again.h5");
    expect_same_automata(model, "again.h5");
    EXPECT_EQ(store::Reader(scratch / "again.h5").version(), 3);
    json(train + "--epochs 1 -o first.h5 --from " + model);
    json(train + "--epochs 1 -o second.h5 --from again.h5");
    expect_same_automata("first.h5", "second.h5");
  }

  // The digests cover the thresholds too, which new training puts midway between values.
  void expect_same_automata(const std::string& first, const std::string& second) {
    const store::Reader one(scratch / first), other(scratch / second);
    for (const char* name : {"actions", "counters", "weights"}) {
      ASSERT_EQ(one.shape(name).rows, other.shape(name).rows);
      const std::uint64_t rows = one.shape(name).rows;
      EXPECT_EQ(one.rows(name, 0, rows), other.rows(name, 0, rows)) << name;
    }
  }
};

TEST_F(StoredTsetlin, ConvolutionalMachinePredictsAndGoesOn) {
  expect_same(
      "s/tsetlin-convolution-v2.h5", "s/images-v1.h5",
      "--image 4x3x2 --patch 2x2 --local 3 --weighted --threshold 64 --clauses 20 --epochs 300",
      "6c385929db478e2bebe41528fc962606", "[[47,0],[1,52]]");
}

TEST_F(StoredTsetlin, FuzzyMachinePredictsAndGoesOn) {
  expect_same("s/tsetlin-fuzzy-v2.h5", "s/table-v1.h5", "--fuzzy 6 --max-literals 18 --epochs 30",
              "70ed88c8221462c9e7e7e5caf0195249", "[[51,4,2],[4,69,4],[7,5,54]]");
}

TEST_F(StoredTsetlin, PlainMachineIsWrittenInTheNewestVersion) {
  json("train tsetlin s/table-v1.h5 --epochs 1 -o plain.h5");
  EXPECT_EQ(store::Reader(scratch / "plain.h5").version(), 3);
}

}  // namespace
}  // namespace tessera::test
