#include "jobs/segments.hpp"

#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

std::vector<std::string> texts_in(const Segments& segments) {
  std::vector<std::string> texts;
  for (SegmentCursor cursor = segments.cursor(); const auto segment = cursor.next();)
    texts.push_back(cursor.read(*segment));
  return texts;
}

TEST(Segments, OfARunThatWasReplacedAreNotTakenForItsSuccessors) {
  const Scratch scratch;
  Cluster alone;
  Segments first(alone, scratch.folder()), second(alone, scratch.folder());
  first.restart({}, 1);
  first.append(0, "saved");
  const std::vector<SealedFile> saved = first.gather();
  first.append(0, "never saved");

  second.restart(saved, 2);
  second.cut_back(saved);
  first.append(0, "too late");
  second.append(0, "new");
  EXPECT_EQ(second.gather().size(), 1);
  EXPECT_THAT(texts_in(second), testing::ElementsAre("saved", "new"));
}

TEST(Segments, AreNeverMisreadAfterABitFlips) {
  const Scratch scratch;
  Cluster alone;
  Segments segments(alone, scratch.folder());
  segments.restart({}, 1);
  segments.append(7, "some boxes");
  const std::string log = scratch / segments.gather().at(0).name;
  for (std::uintmax_t byte = 0; byte < fs::file_size(log); ++byte) {
    flip_bit(log, byte);
    EXPECT_THAT(refusal([&] { texts_in(segments); }), testing::HasSubstr("damaged")) << byte;
    flip_bit(log, byte);
  }
}

}  // namespace
}  // namespace tessera::test
