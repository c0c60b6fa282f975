// Coalesced, multi-label, sparse and augmented machines keep the promise of one digest.
#include <fmt/core.h>

#include <random>

#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

class TsetlinVariants : public Sameness {
 protected:
  // The text is more than one block, so that ranks share it.
  void SetUp() override {
    json("generate classification --rows 3000 --features 36 --classes 4 --noise 0.1 -o rows.csv");
    std::mt19937 random(1);
    std::string text = "note,size,tags\n";
    for (int row = 0; row < 3000; ++row) {
      std::string tags;
      for (int word = 0; word < 12; ++word) text += fmt::format("w{} ", random() % 400);
      for (const char* tag : {"red", "big", "old"}) {
        if (random() % 3 > 0) continue;
        text += fmt::format("very {} ", tag);
        tags += (tags.empty() ? "" : ";") + std::string(tag);
      }
      text += fmt::format("{:400},{},{}\n", "", static_cast<int>(random() % 9) - 4, tags);
    }
    scratch.write("notes.csv", text);
  }

  const std::string images =
      "train tsetlin rows.csv --image 4x3x3 --edges --fuzzy 20 --flip both --shift 1 --holdout 0.2";
  const std::string notes = "train tsetlin notes.csv --text note --multi-label --holdout 0.2";
};

TEST_F(TsetlinVariants, HaveOneDigestAndOneTemperature) {
  for (const std::string& line :
       {images, notes, notes + " --coalesced --sparse off --ngrams 1 --clauses 40",
        std::string("train tsetlin rows.csv --coalesced --clauses 1200 --holdout 0.2")}) {
    expect_one_digest(line + " --epochs 2");
    expect_one_digest(line + " --epochs 1 -o tm.h5", "/log_loss");
  }
}

TEST_F(TsetlinVariants, KeepTheirDigestThroughKills) {
  expect_digest_after_kills(images + " --epochs 12 -o images.h5");
  expect_digest_after_kills(notes + " --epochs 12 -o notes.h5");
  expect_digest_after_kills("train tsetlin rows.csv --coalesced --clauses 300 --epochs 12");
}

TEST_F(TsetlinVariants, GoOnFromAModelAsIfTheyHadNotStopped) {
  for (const std::string& line : {images, notes + " --coalesced"}) {
    const Outcome whole = json(line + " --epochs 5 -o whole.h5");
    json(line + " --epochs 2 -o first.h5");
    const Outcome rest =
        json("train tsetlin " + words(line)[2] + " --from first.h5 --epochs 3 -o rest.h5");
    EXPECT_EQ(rest.text("/digest"), whole.text("/digest"));
    EXPECT_EQ(rest.text("/log_loss"), whole.text("/log_loss"));
  }
}

TEST_F(TsetlinVariants, WithFuzzyClausesHaveOneProofOnEachDevice) {
  json("generate classification --rows 500 --features 3 --classes 2 --noise 0.2 -o few.csv");
  json("train tsetlin few.csv --fuzzy 6 --epochs 5 -o tm.h5");
  const std::string line = "invert tm.h5 --class 1 --range-of few.csv";
  expect_one_digest(line);
  expect_one_digest(line + " --gap 0.01 -o paving.h5");
}

TEST_F(TsetlinVariants, RefuseWhatDoesNotFit) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"rows.csv --edges", "needs --image"},
           {"rows.csv --shift 1", "need --image"},
           {"rows.csv --image 6x6 --edges --binarize 1", "its own thresholds"},
           {"rows.csv --image 6x6 --sparse on", "--image excludes"},
           {"rows.csv --coalesced --unweighted", "exclude each other"},
           {"rows.csv --coalesced --task regression", "not for regression"},
           {"rows.csv --sparse on --states 4", "at least 24 --states"},
           {"rows.csv --ngrams 2", "needs --text"},
           {"notes.csv --text tags", "names the label"},
           {"notes.csv --text note --multi-label --decision-threshold f1", "not for --multi-label"},
           {"notes.csv --text note --multi-label --class-weights balanced",
            "not for --multi-label"}})
    expect_refusal("train tsetlin " + line, cause);
  json(notes + " --epochs 1 -o tm.h5");
  expect_refusal("invert tm.h5 --where y0>=0", "was trained with --text");
}

TEST_F(PublicData, TextIsLearntWithNoOtherOptions) {
  const std::string line = "train tsetlin tables/sms.tsv.gz --label 1 --text 2";
  EXPECT_GE(json(line + " --holdout 0.2 --seeds 1:5").number("/accuracy"), 0.983);
  json(line + " -o tm.h5");
  EXPECT_LT(fs::file_size(scratch / "tm.h5"), 1000000U);
}

}  // namespace
}  // namespace tessera::test
