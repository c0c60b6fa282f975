// Machines for images: their bits, convolution, and clauses as pictures.
#include "learn/tsetlin/image.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/files.hpp"
#include "tests/support/sameness.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

std::uint64_t bits_of(const tsetlin::Image& image, const std::vector<double>& cells) {
  datasets::Batch batch;
  batch.rows = 1;
  batch.width = cells.size();
  batch.values = cells;
  Surprises surprises;
  std::uint64_t bits = ~std::uint64_t{0};
  image.encode({}, batch, &bits, surprises);
  return bits;
}

TEST(TsetlinImage, HasEachPlaneOfALineInTurn) {
  const tsetlin::Image image{2, 2, 2, 2, 2, 0, false, {{0, 1}, {0, 5}, {1, 3}}};
  EXPECT_EQ(bits_of(image, {2, 0, 6, 4, /**/ 1, 9, NAN, 3}), 0b01'00'00'10'10'11U);
}

// The weights are 1, 2, 1 along each axis, so a 16 among zeros leaves 12, -2 beside it and -1 at
// its corners. In a corner of the image, it is repeated and leaves 7.
TEST(TsetlinImage, TakesAPixelLessTheMeanAroundIt) {
  const std::vector<double> centre{0, 0, 0, 0, 16, 0, 0, 0, 0};
  const std::vector<double> corner{16, 0, 0, 0, 0, 0, 0, 0, 0};
  const auto above = [](double level, const std::vector<double>& cells) {
    return bits_of({3, 3, 1, 3, 3, 3, false, {{0, level}}}, cells);
  };
  EXPECT_EQ(above(12, centre), 0U);
  EXPECT_EQ(above(11.9, centre), 0b000'010'000U);
  EXPECT_EQ(above(-2, centre), 0b101'010'101U);
  EXPECT_EQ(above(-2.1, centre), 0b111'111'111U);
  EXPECT_EQ(above(7, corner), 0U);
  EXPECT_EQ(above(6.9, corner), 1U);
}

// A bar of three pixels in the second of two channels, across or down, anywhere in 9 by 8 pixels.
// The first channel is noise.
class TsetlinImages : public Sameness {
 protected:
  void SetUp() override {
    scratch.write("bars.csv", bars(0, 3));
    scratch.write("moved.csv", bars(4, 3));
  }

  static std::string bars(int first_left, int lefts) {
    std::mt19937 random(first_left);
    std::string text;
    for (int row = 0; row < 600; ++row) {
      const int left = first_left + static_cast<int>(random() % lefts);
      const auto top = static_cast<int>(random() % 6);
      const bool across = row % 2 == 0;
      for (int y = 0; y < 8; ++y) {
        for (int x = 0; x < 9; ++x) {
          const bool is_on = across ? y == top + 1 && x >= left && x < left + 3
                                    : x == left + 1 && y >= top && y < top + 3;
          text += fmt::format("{},{},", random() % 8, is_on ? 200 : 10);
        }
      }
      text += across ? "across\n" : "down\n";
    }
    return text;
  }

  const std::string plain = "train tsetlin bars.csv --image 9x8x2 --weighted --threshold 40";
  const std::string job = plain + " --patch 3x3 --clauses 40";
};

TEST_F(TsetlinImages, FindAShapeWhereItNeverWasInTraining) {
  const std::string rest = " --test moved.csv --epochs 5 --max-literals 4";
  const Outcome outcome = json(job + rest + " -o tm.h5");
  EXPECT_GT(outcome.number("/accuracy"), 0.95);
  EXPECT_EQ(outcome.text("/image/planes"), "[[0,1.5],[0,3.5],[0,5.5],[1,105.0]]");
  EXPECT_EQ(outcome.number("/bits"), 3 * 3 * 4 + 6 + 5);
  EXPECT_EQ(json("evaluate tm.h5 moved.csv").number("/accuracy"), outcome.number("/accuracy"));
  EXPECT_LT(json(plain + rest).number("/accuracy"), 0.6);
}

TEST_F(TsetlinImages, TellPlacesApartByThePositionBits) {
  scratch.write("sides.csv",
                replaced(replaced(bars(0, 3), "across", "left"), "down", "left") +
                    replaced(replaced(bars(4, 3), "across", "right"), "down", "right"));
  EXPECT_GT(json("train tsetlin sides.csv --image 9x8x2 --patch 1x1 --binarize 100 --clauses 40 "
                 "--weighted "
                 "--epochs 20 --holdout 0.2")
                .number("/accuracy"),
            0.99);
}

TEST_F(TsetlinImages, GiveOneDigest) { expect_one_digest(job + " --local 3 --epochs 2"); }

TEST_F(TsetlinImages, HaveNoContrastWhereTheyAreFlat) {
  const auto row = [](const std::string& cell) {
    return replaced(std::string(25, '.'), ".", cell + ",");
  };
  scratch.write("flat.csv",
                replaced(std::string(30, '.'), ".", row("0.3") + "0\n" + row("0.9") + "1\n"));
  EXPECT_EQ(json("train tsetlin flat.csv --image 5x5 --local 5 --clauses 20 --epochs 3")
                .number("/accuracy"),
            0.5);
  expect_refusal("train tsetlin flat.csv --image 5x5 --local 5 --binarize 1", "nothing to learn");
}

TEST_F(TsetlinImages, SurviveKills) {
  expect_digest_after_kills(plain + " --patch 3x3 --clauses 400 --epochs 60");
}

TEST_F(TsetlinImages, AreTheSameInSparseRows) {
  std::string dense;
  std::string sparse;
  for (int row = 0; row < 48; ++row) {
    for (int pixel = 0; pixel < 12; ++pixel) dense += pixel == row % 12 ? "7," : "0,";
    dense += fmt::format("{}\n", row % 2);
    sparse += fmt::format("{} {}:7\n", row % 2, row % 12 + 1);
  }
  scratch.write("dots.csv", dense);
  scratch.write("dots.svm", sparse);
  const std::string rest = " --image 4x3 --patch 2x2 --clauses 10 --epochs 3";
  EXPECT_EQ(json("train tsetlin dots.svm" + rest).text("/digest"),
            json("train tsetlin dots.csv" + rest).text("/digest"));
}

TEST_F(TsetlinImages, GoOnFromAModel) {
  json(job + " --epochs 2 -o tm.h5");
  EXPECT_EQ(json("train tsetlin bars.csv --from tm.h5 --epochs 1").text("/digest"),
            json(job + " --epochs 3").text("/digest"));
  EXPECT_EQ(json(job + " --from tm.h5 --epochs 1").number("/epochs"), 3);
  expect_refusal("train tsetlin bars.csv --from tm.h5 --patch 2x2", "--patch cannot change");
  expect_refusal("train tsetlin bars.csv --from tm.h5 --fuzzy 2", "--fuzzy cannot change");
}

TEST_F(TsetlinImages, ExplainARowByPatchesThatLookLikeTheirDrawings) {
  json(job + " --binarize 100 --epochs 5 -o tm.h5");
  const Words cells = split(split(bars(0, 3), '\n')[2], ',');
  const Json votes = Json::parse(json("predict tm.h5 bars.csv --votes").text("/votes/2"));
  const Json told = Json::parse(json("explain tm.h5 bars.csv --row 3 --top 0").text("/classes"));
  int lit = 0;
  for (int number = 0; number < 2; ++number) {
    EXPECT_EQ(told[number]["votes"], votes[number]);
    for (const Json& clause : told[number]["clauses"]) {
      const Words drawing = clause.at("drawing");
      for (const std::array<int, 2> corner : clause.at("patches")) {
        for (int at = 0; at < 9; ++at) {
          const char mark = drawing[at / 3][4 + at % 3];
          const int pixel = (corner[1] + at / 3) * 9 + corner[0] + at % 3;
          EXPECT_NE(mark, cells[2 * pixel + 1] == "200" ? 'o' : '#');
          lit += mark == '#' ? 1 : 0;
        }
      }
    }
  }
  EXPECT_GT(lit, 0);
}

TEST_F(TsetlinImages, ArePlottedAsClausesOrAsACurve) {
  json(job + " --epochs 2 -o tm.h5");
  json("plot tm.h5");
  EXPECT_THAT(read_file(scratch / "tm.svg"),
              testing::AllOf(HasSubstr("class across"), HasSubstr("class down"),
                             testing::ContainsRegex("[+][0-9]+: x [0-9]")));
  json("plot tm.h5 --curve");
  EXPECT_THAT(read_file(scratch / "tm.svg"), HasSubstr("epoch"));
}

TEST_F(TsetlinImages, RefuseWhatDoesNotFit) {
  const std::string train = "train tsetlin bars.csv ";
  expect_refusal(train + "--patch 3x3", "--patch needs --image");
  expect_refusal(train + "--local 3", "--local needs --image");
  for (const char* size : {"144", "0x3", "9x8x2x1", "axb", "99999999999x99999999999"})
    expect_refusal(train + "--image " + size, "--image must be WxH or WxHxC");
  expect_refusal(train + "--image 9x8", "needs 72 columns, and bars.csv has 144");
  expect_refusal(train + "--image 9x8x2 --patch 3x9", "from 1x1 to the image's 9x8");
  expect_refusal(train + "--image 9x8x2 --local 4", "--local must be an odd number");
  expect_refusal(train + "--image 9x8x2 --local 3 --quantiles 2", "exclude each other");
  expect_refusal(train + "--image 9x8x2 --binarize 200", "nothing to learn");
  expect_refusal(train + "--image 9x8x2 --categorical 1", "holds categories");
  json(job + " --epochs 1 -o tm.h5");
  expect_refusal("invert tm.h5 --class down", "was trained with --patch");
}

}  // namespace
}  // namespace tessera::test
