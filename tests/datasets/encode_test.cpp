#include <fmt/core.h>

#include "datasets/target.hpp"
#include "learn/binarizer.hpp"
#include "tests/support/tables.hpp"

namespace tessera::test {
namespace {

using namespace datasets;
using testing::ElementsAre;
using testing::HasSubstr;

class Encoders : public Tables {
 protected:
  Profile profile_of(const Table& table, double holdout = 0) {
    return profile(readers, table, {1, table.rows(), {holdout}}, Samples::on_all_ranks);
  }

  Binarizer fit(const Table& table, const Flags& flags = {}, double holdout = 0) {
    return Binarizer::fit(table, profile_of(table, holdout), parsed<BinarizerParameters>(flags),
                          notices);
  }

  Target target_of(const Table& table, std::optional<Task> task = {}) {
    return fit_target(table, profile_of(table), task, notices);
  }

  Words encode(const Binarizer& binarizer, const Table& table) {
    Words rows;
    table.read_share([&](const Batch& batch) {
      std::vector<std::uint64_t> words(batch.rows * binarizer.words());
      binarizer.encode(batch, words.data(), surprises);
      for (std::size_t row = 0; row < batch.rows; ++row) {
        rows.emplace_back();
        for (std::size_t bit = 0; bit < binarizer.bits().size(); ++bit)
          rows.back() +=
              (words[row * binarizer.words() + bit / 64] >> (bit % 64) & 1U) != 0 ? '1' : '0';
      }
    });
    return rows;
  }

  std::vector<std::string> notices;
  Surprises surprises;
};

TEST_F(Encoders, GiveBitsThermometersCategoriesAndMissing) {
  const Table table = open("bit,n,c,y\n0,-1,red,a\n1,0,blue,b\n1,5,red,a\n0,,red,b\n");
  const Binarizer binarizer = fit(table);
  // bit; n > -1, n > 0, n is missing; blue, red
  EXPECT_THAT(encode(binarizer, table), ElementsAre("000001", "110010", "111001", "000101"));
  EXPECT_THAT(surprises, ElementsAre(0, 0, 0));
  EXPECT_THAT(encode(binarizer, open("bit,n,c\n7,inf,green\n", {}, &table.schema())),
              ElementsAre("111000"));
  EXPECT_THAT(surprises, ElementsAre(1, 0, 1));
  EXPECT_THAT(encode(fit(table, {{"binarize", "0"}, {"categories", "1"}}), table),
              ElementsAre("0001", "1000", "1101", "0011"));
}

TEST_F(Encoders, TakeAnAbsentEntryAsZero) {
  const Table sparse = open("0 1:-2 3:1\n1 2:4\n0 1:3\n");
  const Table dense = open("-2 0 1 0\n0 4 0 1\n3 0 0 0\n");
  EXPECT_THAT(encode(fit(sparse), sparse), ElementsAre("0001", "1010", "1100"));
  EXPECT_EQ(encode(fit(dense), dense), encode(fit(sparse), sparse));
}

TEST_F(Encoders, PutThresholdsAtQuantilesAndWasteNoneOnACommonValue) {
  std::string text = "even,rare,y\n";
  for (int i = 1; i <= 1000; ++i) text += fmt::format("{},{},{}\n", i, std::max(i - 910, 0), i % 2);
  const Profile found = profile_of(open(text));
  EXPECT_THAT(quantile_edges(found.features[0], 3), ElementsAre(250, 500, 750));
  EXPECT_THAT(quantile_edges(found.features[1], 3), ElementsAre(0, 30, 60));
}

TEST_F(Encoders, AreFittedOnTheTrainingRowsAlone) {
  const Partition partition(1, 50, {.holdout = 0.2, .tuning = 0.25});
  std::map<Part, int> sizes;
  std::string text = "n,y\n";
  for (int row = 0; row < 50; ++row) {
    ++sizes[partition(row)];
    text += fmt::format("{},{}\n", partition(row) == Part::holdout ? 1000 + row : row, row % 2);
  }
  EXPECT_EQ(sizes,
            (std::map<Part, int>{{Part::training, 30}, {Part::holdout, 10}, {Part::tuning, 10}}));
  const Binarizer binarizer = fit(open(text), {{"quantiles", "100"}}, 0.2);
  EXPECT_EQ(binarizer.bits().size(), 39);
  EXPECT_LT(binarizer.bits().back().value, 50);
}

TEST_F(Encoders, TellClassesFromMeasurements) {
  std::string counted = "a,y\n";
  std::string measured = counted;
  for (int i = 0; i < 300; ++i) {
    counted += fmt::format("1,{}\n", i % 100);
    measured += fmt::format("1,{}\n", i * 7);
  }
  EXPECT_EQ(target_of(open(counted)).classes.size(), 100);
  EXPECT_EQ(target_of(open(counted), Task::regression).most, 99);
  EXPECT_TRUE(target_of(open(measured)).is_regression());
  EXPECT_THAT(target_of(open("a,y\n1,10\n1,-1.0\n1,2\n1,-1\n")).classes,
              ElementsAre("-1", "2", "10"));
  EXPECT_THAT(refusal([&] { target_of(open("a,y\n1,k\n2,k\n")); }),
              HasSubstr("is 'k' in all training rows"));
  EXPECT_THAT(refusal([&] { target_of(open("a,y\n1,k\n2,m\n"), Task::regression); }),
              HasSubstr("is text"));
}

TEST_F(Encoders, NameTheLabelsThatTrainingNeverSaw) {
  const Table training = open("a,y\n1,<=50K\n2,>50K\n");
  const Target target = target_of(training);
  const Table test = open("a,y\n1,>50K.\n1,rich\n1,\n1,<=50K\n1,rich\n", {}, &training.schema());
  Truth truth_of(target, test);
  const Batch batch = test.batch_with(0);
  std::vector<double> truths(batch.rows);
  for (std::size_t row = 0; row < batch.rows; ++row)
    truths[row] = truth_of(batch.labels[row], batch.places[row]);
  EXPECT_THAT(truths, ElementsAre(1, Truth::unseen, testing::IsNan(), 0, Truth::unseen));
  EXPECT_THAT(truth_of.notices(),
              ElementsAre(HasSubstr("'rich' (2 rows, from " + test.path() + ":3)")));
  EXPECT_EQ(test.left_out().unlabelled, 1);
}

}  // namespace
}  // namespace tessera::test
