// Files of each released format version still open. README.md says how they were made.
#include <numbers>

#include "sivia/cell_table.hpp"
#include "sivia/paving.hpp"
#include "sivia/tally.hpp"
#include "tests/support/process.hpp"

namespace tessera::test {
namespace {

void expect_whole_disc(const Scratch& scratch, const std::string& path) {
  const Outcome info = run(scratch, tessera(0, {"info", path, "--json"}));
  EXPECT_LT(info.number("/volume/lower"), std::numbers::pi);
  EXPECT_GT(info.number("/volume/upper"), std::numbers::pi);
  EXPECT_LT(info.number("/gap"), 1e-5);

  const sivia::PavingReader paving(path);
  sivia::Counts counts(21);
  for (int fate = 0; fate < kernels::leaf_fates; ++fate) {
    paving.visit(static_cast<kernels::Fate>(fate), [&](auto box) {
      ++counts.at(sivia::halvings_of(box[0]) + sivia::halvings_of(box[1]));
    });
  }
  EXPECT_TRUE(sivia::fills_domain(counts));
  EXPECT_EQ(paving.count(kernels::Fate::inner), info.number("/boxes/inner"));
}

TEST(StoredVersion1, PavingOpens) {
  const Scratch scratch;
  const std::string path = source_file("tests/stored/paving-v1.h5");
  expect_whole_disc(scratch, path);
  EXPECT_EQ(run(scratch, tessera(0, {"info", path, "--json"})).text("/digest"),
            "ba68ac0dcbde64047fac1a97e3ea24b7");
}

TEST(StoredVersion1, CheckpointResumes) {
  const Scratch scratch;
  fs::copy(source_file("tests/stored/checkpoint-v1"), scratch / "run", fs::copy_options::recursive);
  const Outcome outcome =
      run(scratch, tessera(0, {"invert", source_file("tests/stored/disc.mbx"), "--eps", "0.004",
                               "--store", "all", "-o", "p.h5", "--checkpoint", "run"}));
  EXPECT_THAT(outcome.err, testing::HasSubstr("resuming"));
  expect_whole_disc(scratch, scratch / "p.h5");
}

}  // namespace
}  // namespace tessera::test
