// A fixture for tests that train models with the command.
#pragma once

#include "core/text.hpp"
#include "tests/support/jobs.hpp"

namespace tessera::test {

class Learning : public testing::Test {
 protected:
  // `line` is split at its spaces.
  static Words words(const std::string& line) { return split(line, ' '); }

  Outcome command(const std::string& line, int ranks = 0) {
    return run(scratch, tessera(ranks, words(line)));
  }

  // It must succeed.
  Outcome json(const Words& arguments, int ranks = 0) {
    Outcome outcome = run(scratch, tessera(ranks, arguments + Words{"--json"}));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }
  Outcome json(const std::string& line, int ranks = 0) { return json(words(line), ranks); }

  Scratch scratch;
};

class PublicData : public Learning {
 protected:
  void SetUp() override {
    if (public_file("").empty()) GTEST_SKIP() << "TESSERA_TEST_DATA is not set";
    fs::create_symlink(public_file("tables"), scratch / "tables");
    fs::create_symlink(public_file("tsetlin"), scratch / "bits");
  }
};

}  // namespace tessera::test
