// Reading a gzip file from the middle.
#include <fmt/core.h>

#include <random>

#include "core/files.hpp"
#include "datasets/formats/gzip_index.hpp"
#include "tests/support/learning.hpp"
#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using datasets::GzipIndex;

class GzipParts : public Learning {
 protected:
  static std::string numbers(int first, int end) {
    std::string text;
    for (long row = first; row < end; ++row)
      text += fmt::format("{},{},c{}\n", row * row % 1000003, row * 7919 % 10007, row % 3);
    return text;
  }
  std::string packed(const std::string& text) {
    return read_file(write_gzip(scratch, "member.gz", text));
  }
};

TEST_F(GzipParts, AreTheBytesOfAllMembers) {
  const std::string first = numbers(0, 60000), second = numbers(60000, 90000), all = first + second;
  const std::string path =
      scratch.write("all.gz", packed(first) + packed("") + packed(second) + std::string(9, '\0'));
  GzipIndex index(path, GzipIndex::build(path, 1, [] {}));
  ASSERT_EQ(index.size(), all.size());
  std::mt19937 random(1);
  for (int turn = 0; turn < 200; ++turn) {
    const std::size_t offset = random() % (all.size() + 1);
    std::string part(random() % 200000, 0);
    part.resize(index.read(offset, part));
    ASSERT_TRUE(part == all.substr(offset, part.size())) << offset;
    ASSERT_TRUE(!part.empty() || offset == all.size());
  }
}

TEST_F(GzipParts, GiveEachRankTheTableOfOne) {
  const std::string text = "a,b,y\n" + numbers(0, 200000), bytes = packed(text);
  scratch.write("rows.csv", text);
  scratch.write("rows.gz", bytes);
  for (const std::string job :
       {"train tree {} --max-depth 6 --holdout 0.1", "train art {} --vigilance 0.7"})
    EXPECT_EQ(json(replaced(job, "{}", "rows.gz"), 3).text("/digest"),
              json(replaced(job, "{}", "rows.csv")).text("/digest"));
  std::string flipped = bytes,
              ragged = packed("a,b,y\n" + numbers(0, 999) + "1,2\n" + numbers(0, 200000));
  for (std::string* one : {&flipped, &ragged}) (*one)[one->size() - 6] ^= 1;
  for (const std::string& damaged : {bytes.substr(0, bytes.size() / 2), flipped, ragged}) {
    scratch.write("rows.gz", damaged);
    for (const int ranks : {0, 3})
      EXPECT_THAT(command("train tree rows.gz", ranks).errors(),
                  testing::ElementsAre(
                      testing::HasSubstr("rows.gz is a gzip file that is truncated or damaged")));
  }
}

}  // namespace
}  // namespace tessera::test
