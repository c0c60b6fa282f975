// Blocks of rows, on each device, give the result of taking them one at a time.
#include <random>

#include "tests/reference/art.hpp"
#include "tests/support/devices.hpp"

namespace tessera::test {
namespace {

using namespace kernels::art;
using Row = reference::FuzzyArt::Row;

RowStore packed(const std::vector<Row>& rows, const std::vector<int>& labels) {
  RowStore made{{}, {}, labels};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); i += 2)
      made.pairs.push_back(pair_of(row[i], row[i + 1]));
    made.sizes.push_back(reference::FuzzyArt::overlap(row, row));
  }
  return made;
}

class ArtKernel : public OnEachDevice {
 protected:
  // Few levels make many ties.
  void make_rows(int count, int inputs, unsigned levels, unsigned classes) {
    for (int k = 0; k < count; ++k) {
      Row& row = rows.emplace_back();
      for (int i = 0; i < inputs; ++i) {
        const auto level = static_cast<int>(random() % levels * one / (levels - 1));
        row.insert(row.end(), {level, one - level});
      }
      labels.push_back(static_cast<int>((row[0] / 20000 + (random() % 8 == 0 ? 1 : 0)) % classes));
    }
  }

  void compare(const Parameters& parameters) {
    device.threads = 2;
    const RowStore store = packed(rows, labels);
    Categories categories(device, static_cast<int>(rows[0].size() / 2), parameters);
    reference::FuzzyArt plain{parameters};
    for (const auto& [first, count] :
         {std::array<std::size_t, 2>{0, 3}, {3, rows.size() - 3}, {0, 300}}) {
      const std::vector<Row> before = plain.templates;
      std::vector<int> expected;
      for (std::size_t i = first; i < first + count; ++i)
        expected.push_back(plain.learn(rows[i], labels[i]));
      const Update update = categories.learn(store.rows(first, count), 1 << 20);
      ASSERT_EQ(update.chosen, expected);
      EXPECT_EQ(update.changed, plain.templates != before);
    }
    const RowStore learnt = categories.templates(),
                   expected = packed(plain.templates, plain.labels);
    EXPECT_TRUE(learnt.pairs == expected.pairs);
    EXPECT_EQ(learnt.sizes, expected.sizes);
    EXPECT_EQ(learnt.labels, expected.labels);
    EXPECT_GT(categories.count(), 32);
    const std::vector<Candidate> found = categories.predict(store.rows(0, 270));
    for (std::size_t i = 0; i < found.size(); ++i)
      ASSERT_EQ(found[i].category, plain.by_choice(rows[i])[0]);
  }

  std::mt19937 random{3};
  std::vector<Row> rows;
  std::vector<int> labels;
};

TEST_P(ArtKernel, LearnsFastAmongTies) {
  make_rows(1500, 4, 6, 1);
  compare({.vigilance = 0.8});
}

TEST_P(ArtKernel, LearnsSlowlyFromWideRows) {
  make_rows(600, 150, 1000, 1);
  compare({.vigilance = 0.66, .alpha = 2, .rate = 20000});
}

TEST_P(ArtKernel, TracksMatchesAmongLabels) {
  make_rows(1200, 6, 16, 3);
  compare({});
}

TEST_P(ArtKernel, StopsAtTheRowThatWouldPassTheLimit) {
  make_rows(900, 8, 100, 1);
  reference::FuzzyArt plain{{.vigilance = 0.9}};
  std::size_t learnt = 0;
  while (plain.learn(rows.at(learnt), 0) < 300) ++learnt;
  EXPECT_EQ(
      Categories(device, 8, plain.parameters).learn(packed(rows, labels).rows(), 300).chosen.size(),
      learnt);
}

TESSERA_ON_EACH_DEVICE(ArtKernel);

}  // namespace
}  // namespace tessera::test
