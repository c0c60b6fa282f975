// A fixture for the promise of one digest: on any ranks, threads and device, and through kills.
#pragma once

#include "tests/support/drill.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {

class Sameness : public Learning {
 protected:
  // With a GPU, on that too.
  void expect_one_digest(const std::string& line, const std::string& key = "/digest") {
    SCOPED_TRACE(line);
    const std::string expected = json(words(line) + on_cpu).text(key);
    EXPECT_TRUE(json(line + " --device cpu --threads 2").text(key) == expected);
    EXPECT_TRUE(json(words(line) + on_cpu, 3).text(key) == expected);
    if (!has_gpu()) return;
    for (const int ranks : {0, 2})
      EXPECT_TRUE(json(words(line) + on_gpu, ranks).text(key) == expected);
  }

  // With a GPU, it moves between the devices.
  void expect_digest_after_kills(const std::string& line) {
    const std::string expected = json(words(line) + on_cpu).text("/digest");
    fs::remove_all(scratch / "run");
    const Outcome outcome = run_with_kills(
        scratch, words(line + " --json"),
        has_gpu() ? std::vector{on_cpu, on_cpu, on_gpu} : std::vector<Words>{on_cpu}, 1);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.text("/digest"), expected);
  }

  void expect_refusal(const std::string& line, const std::string& cause) {
    const Outcome outcome = command(line);
    EXPECT_EQ(outcome.status, 2) << line;
    EXPECT_THAT(outcome.errors(), testing::ElementsAre(testing::HasSubstr(cause)));
  }
};

}  // namespace tessera::test
