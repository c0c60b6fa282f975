#include "core/document.hpp"

#include <gtest/gtest.h>

namespace tessera::test {
namespace {

struct Survey {
  void fields(Archive& a) {
    a("name", name)("score", score).optional("counts", counts).derived("twice", 2 * low);
    a.at("range").tuple(low, high);
  }

  std::string name;
  std::optional<double> score;
  std::vector<int> counts;
  int low = 0, high = 0;
};

TEST(Document, HasAStructsKeysInTheirOrder) {
  EXPECT_EQ(Document::of(Survey{"a", {}, {}, 1, 5}).dump(),
            R"({"name":"a","score":null,"twice":2,"range":[1,5]})");
}

TEST(Document, GivesAStructBack) {
  const auto read =
      Document::parse(R"({"range":[2,3],"counts":[7,8],"score":0.1,"name":"b"})").as<Survey>();
  EXPECT_EQ(std::tie(read.name, read.score, read.low, read.high), std::tuple("b", 0.1, 2, 3));
  EXPECT_EQ(read.counts, (std::vector{7, 8}));
}

TEST(Document, RefusesAKeyThatIsAbsentOrOfAnotherType) {
  for (const char* text :
       {R"({"score":1,"range":[2,3]})", R"({"name":1,"score":1,"range":[2,3]})",
        R"({"name":"","score":1,"range":[2]})", R"({"name":"","score":1,"range":[2,1e30]})"})
    EXPECT_ANY_THROW(static_cast<void>(Document::parse(text).as<Survey>())) << text;
}

}  // namespace
}  // namespace tessera::test
