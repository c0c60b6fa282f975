// Each input in corpus/ is a seed for the fuzzer, which must be accepted, or one that it found a
// fault with, whose name starts with "found-". That one may be refused.
#include "core/files.hpp"
#include "tests/fuzz/targets.hpp"

namespace tessera::test {
namespace {

TEST(FuzzCorpus, GivesResultsOrClearRefusals) {
  for (const auto& target : fuzz_targets()) {
    int inputs = 0;
    for (const auto& entry :
         fs::directory_iterator(source_file("tests/fuzz/corpus/" + target.first))) {
      SCOPED_TRACE(entry.path());
      const std::string refusal = feed(target.first, read_file(entry.path()));
      EXPECT_TRUE(refusal.empty() || entry.path().filename().string().starts_with("found-"))
          << refusal;
      ++inputs;
    }
    EXPECT_GT(inputs, 0) << target.first;
  }
}

}  // namespace
}  // namespace tessera::test
