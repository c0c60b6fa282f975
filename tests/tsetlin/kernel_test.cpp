// The tuned paths equal the reference, state for state and vote for vote.
#include <fmt/core.h>

#include <random>

#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/parameters.hpp"
#include "learn/tsetlin/voting.hpp"
#include "tests/reference/tsetlin.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/thinning.hpp"

namespace tessera::test {
namespace {

namespace kernel = kernels::tsetlin;
using kernel::Word;
using reference::TsetlinOptions;

struct Case {
  TsetlinOptions options;
  int rows = 150;
  int epochs = 2;
};

// Noisy copies of a pattern for each target, so that there is something to learn.
struct Sample {
  std::vector<reference::Bits> rows;
  std::vector<int> targets;
  std::vector<Word> packed;
  SparseRows lists;
  std::vector<std::uint8_t> label_sets;  // A set has the bits of its number.

  Sample(const TsetlinOptions& options, int count) {
    std::mt19937 random(count);
    const std::size_t half = (options.features + 63) / 64;
    packed.resize(count * half);
    for (int row = 0; row < count; ++row) {
      const int kind = static_cast<int>(random() % (options.multi_label   ? 1 << options.classes
                                                    : options.classes > 1 ? options.classes
                                                                          : 5));
      targets.push_back(options.classes > 1 ? kind : kind * options.threshold / 4);
      std::mt19937 pattern(kind);
      rows.emplace_back();
      for (int k = 0; k < options.features; ++k) {
        rows.back().push_back((pattern() % (options.sparse ? 16 : 2) == 0) !=
                              (random() % (5 + options.features / 8) == 0));
        if (!rows.back().back()) continue;
        packed[row * half + k / 64] |= Word{1} << (k % 64);
        lists.entries.push_back(k);
      }
      lists.starts.push_back(lists.entries.size());
    }
    for (int at = 0; options.multi_label && at < options.classes << options.classes; ++at)
      label_sets.push_back(at / options.classes >> at % options.classes & 1);
  }
};

kernel::Rule rule_of(const TsetlinOptions& options) {
  kernel::Rule rule = tsetlin::Settings{.clauses = options.clauses,
                                        .threshold = options.threshold,
                                        .boost = options.boost,
                                        .max_literals = options.budget,
                                        .drop_clause = options.drop,
                                        .fuzzy = options.fuzzy}
                          .rule(options.classes, options.multi_label);
  rule.heaviest = options.heaviest;
  return rule;
}

class TsetlinKernels : public OnEachDevice {
 protected:
  void expect_reference(const Case& given) {
    const TsetlinOptions& options = given.options;
    SCOPED_TRACE(fmt::format("{} classes, {} features, {} clauses, {} states", options.classes,
                             options.features, options.clauses, options.states));
    const Sample sample(options, given.rows);
    reference::Tsetlin plain(options, 9);
    for (int epoch = 0; epoch < given.epochs; ++epoch)
      plain.train_epoch(9, epoch, sample.rows, sample.targets);
    const auto banks = static_cast<int>(plain.classes.size());
    std::vector<kernel::ClassState> expected(banks);
    for (int number = 0; number < banks; ++number) expected[number] = plain.planes_of(number);

    const kernels::Device holder = options.sparse ? kernels::Device() : device;
    const kernels::Buffer<Word> rows(holder, options.sparse ? sample.lists.entries : sample.packed);
    const kernels::Buffer<std::int32_t> targets(holder, sample.targets);
    kernels::Buffer<std::uint8_t> label_sets;
    if (options.multi_label) label_sets = {holder, sample.label_sets};
    // The first way holds all banks, and the others all but the first.
    for (int way = 0; way < (holder.gpu ? 4 : 2); ++way) {
      const int first = way > 0 && banks > 1 ? 1 : 0;
      const kernel::TrainingPlan training_plan{plain.shape(),
                                               rule_of(options),
                                               {first, banks - first},
                                               rows.data(),
                                               {targets.data(), label_sets.data()},
                                               sample.lists.starts.data()};
      const auto trainer = make_trainer(training_plan, way);
      train(*trainer, training_plan, given, way > 0);
      for (int number = first; number < banks; ++number) {
        ASSERT_TRUE(trainer->clauses(number).actions == expected[number].clauses.actions)
            << "way " << way;
        ASSERT_TRUE(trainer->clauses(number).weights == expected[number].clauses.weights)
            << "way " << way;
        ASSERT_TRUE(trainer->counters(number) == expected[number].counters) << "way " << way;
      }
    }
    expect_votes(plain, sample);
  }

  void expect_votes(const reference::Tsetlin& plain, const Sample& sample) {
    const std::size_t count = sample.rows.size();
    std::vector<kernel::Clauses> banks(plain.classes.size());
    for (int number = 0; number < std::ssize(banks); ++number)
      banks[number] = plain.planes_of(number).clauses;
    const tsetlin::Voting voting(plain.shape(), banks, {});
    const std::vector<kernel::Clauses>& classes = voting.classes;
    std::vector<std::vector<reference::Bits>> patches(count);
    for (std::size_t row = 0; row < count; ++row) patches[row] = plain.patches_of(sample.rows[row]);
    std::vector<std::int32_t> expected;
    for (int number = 0; number < plain.options.classes; ++number) {
      for (const auto& row : patches) expected.push_back(plain.predicted_votes(number, row));
    }
    std::vector<Word> packed = sample.packed;
    if (plain.options.sparse) voting.narrow(sample.lists, 0, count, 1, packed);
    const kernels::Buffer<Word> rows(device, packed);
    const View<const Word> view{rows.data(), rows.size(), device.place()};
    kernel::Voter voter(device, voting.shape, classes, 3);
    ASSERT_TRUE(device.download(voter.vote(view)) == expected);

    const kernels::Buffer<std::int64_t> winners(device, count);
    voter.pick(view, winners.view());
    const std::vector<std::int64_t> found = device.download(winners.view());
    for (std::size_t row = 0; row < count; ++row) {
      std::size_t best = 0;
      for (std::size_t i = 0; i < classes.size(); ++i)
        best = expected[i * count + row] > expected[best * count + row] ? i : best;
      ASSERT_EQ(kernel::class_of(found[row]), 3 + best);
      ASSERT_EQ(kernel::votes_of(found[row]), expected[best * count + row]);
    }
  }

 private:
  // On the CPU, one thread or three. On a GPU: as it chooses, one block for a class, several, and
  // several without shared memory.
  std::unique_ptr<kernel::Trainer> make_trainer(const kernel::TrainingPlan& training_plan,
                                                int way) {
    device.threads = way == 0 ? 1 : 3;
    if (training_plan.shape.sparse) return make_sparse_trainer(device, training_plan);
    if constexpr (kernels::has_cuda) {
      if (device.gpu)
        return make_cuda_trainer(device, training_plan,
                                 std::array<kernel::Blocks, 4>{{{}, {1}, {3}, {7, 1}}}.at(way));
    }
    return make_cpu_trainer(device, training_plan);
  }

  static void train(kernel::Trainer& trainer, const kernel::TrainingPlan& training_plan,
                    const Case& given, bool in_parts) {
    const kernel::ClassRange held = training_plan.held;
    for (int i = 0; i < held.count; ++i)
      trainer.load(held.first + i, untrained(training_plan.shape, 9));
    for (int epoch = 0; epoch < given.epochs; ++epoch) {
      const kernel::EpochDraws draws(training_plan.shape, 9, epoch, given.rows,
                                     given.options.specificity);
      const std::uint32_t middle = in_parts ? given.rows / 3 : 0;
      if (middle > 0) trainer.train(draws, {held.first, 1}, 0, middle);
      if (middle > 0 && held.count > 1)
        trainer.train(draws, {held.first + 1, held.count - 1}, 0, middle);
      trainer.train(draws, held, middle, given.rows);
    }
  }
};

TEST_P(TsetlinKernels, EqualTheReferenceForAnyFeatures) {
  for (const int features : {1, 12, 63, 64, 65, 129, 257, 784, 1025, 2100})
    expect_reference({{.classes = 3, .features = features, .clauses = 21, .threshold = 5}});
}

TEST_P(TsetlinKernels, EqualTheReferenceForAnyStates) {
  // Few enough rows and enough epochs to reach both ends of the range.
  for (const int states : {2, 3, 4, 5, 37, 200, 255, 256, 257, 1000})
    expect_reference({{.features = 70,
                       .clauses = 6,
                       .states = states,
                       .specificity = 2,
                       .boost = states % 2 == 0},
                      400,
                      8});
  expect_reference(
      {{.features = 3, .clauses = 2, .states = 65536, .threshold = 1000, .specificity = 1.2},
       50000,
       4});
}

TEST_P(TsetlinKernels, EqualTheReferenceWithEachOption) {
  for (const int classes : {1, 4}) {
    for (const int features : {20, 300, 1100}) {
      const TsetlinOptions base{
          .classes = classes, .features = features, .clauses = 50, .threshold = 20};
      std::vector<TsetlinOptions> all(5, base);
      all[1].heaviest = all[4].heaviest = 6;
      all[2].budget = all[4].budget = 8;
      all[3].drop = all[4].drop = 0.3;
      all[4].boost = false;
      for (const TsetlinOptions& options : all) expect_reference({options, 100});
    }
  }
}

TEST_P(TsetlinKernels, EqualTheReferenceOnExtremeShapes) {
  expect_reference({{.classes = 1000, .clauses = 10, .threshold = 3}, 3000, 1});
  expect_reference({{.features = 50000, .clauses = 10, .threshold = 4, .specificity = 10}, 40, 1});
  expect_reference({{.clauses = 100000, .threshold = 300}, 40, 1});
  expect_reference(
      {{.classes = 10, .features = 784, .clauses = 400, .threshold = 20, .specificity = 10},
       100,
       1});
  expect_reference({{.features = 2000, .clauses = 300, .threshold = 9, .heaviest = 5}, 70, 1});
  expect_reference({{.classes = 1, .clauses = 5000, .threshold = 3000, .heaviest = 9}});
  expect_reference({{.clauses = 1, .threshold = 1, .specificity = 1}, 1});
}

TEST_P(TsetlinKernels, EqualTheReferenceWithFuzzyClauses) {
  for (const int features : {1, 64, 100, 257, 784, 2100})
    expect_reference({{.classes = 3,
                       .features = features,
                       .clauses = 9,
                       .specificity = 20,
                       .budget = 40,
                       .fuzzy = 1 + features / 30},
                      100});
  for (const int classes : {1, 4}) {
    const TsetlinOptions base{
        .classes = classes, .features = 300, .clauses = 20, .threshold = 60, .fuzzy = 12};
    std::vector<TsetlinOptions> all(5, base);
    all[1].heaviest = all[4].heaviest = 6;
    all[2].budget = all[4].budget = 8;
    all[3].drop = all[4].drop = 0.3;
    all[3].states = 10;
    all[4].boost = false;
    for (const TsetlinOptions& options : all) expect_reference({options, 100});
  }
  expect_reference({{.clauses = 5000, .threshold = 300, .fuzzy = 3}, 40, 1});
  expect_reference({{.classes = 200, .clauses = 4, .threshold = 3, .fuzzy = 3}, 200, 1});
}

// The first is wider than a GPU's block has threads, and the second than its shared memory holds.
TEST_P(TsetlinKernels, EqualTheReferenceWithWideFuzzyClauses) {
  for (const int features : {40768, 70000})
    expect_reference({{.features = features,
                       .clauses = 6,
                       .threshold = 200,
                       .specificity = 3,
                       .budget = 300,
                       .fuzzy = 300},
                      70,
                      1});
}

TEST_P(TsetlinKernels, EqualTheReferenceWithCoalescedClauses) {
  for (const int features : {20, 1100}) {
    std::vector<TsetlinOptions> all(5, {.classes = 4,
                                        .features = features,
                                        .clauses = 51,
                                        .threshold = 40,
                                        .heaviest = 1000,
                                        .coalesced = true});
    all[1].heaviest = 2;
    all[2].budget = all[4].budget = 8;
    all[2].drop = 0.3;
    all[3].states = 10;
    all[3].boost = false;
    all[4].fuzzy = 5;
    for (const TsetlinOptions& options : all) expect_reference({options, 100 / test::thinning()});
  }
  expect_reference(
      {{.classes = 3, .clauses = 6000, .threshold = 900, .heaviest = 50, .coalesced = true},
       40 / test::thinning(),
       1});
  expect_reference({{.classes = 3,
                     .features = 144,
                     .clauses = 30,
                     .heaviest = 50,
                     .budget = 9,
                     .drop = 0.2,
                     .patches = {12, 12, 1, 3, 4},
                     .coalesced = true},
                    80 / test::thinning()});
}

TEST_P(TsetlinKernels, EqualTheReferenceWithSeveralLabels) {
  for (const bool coalesced : {false, true}) {
    for (const int fuzzy : {0, 6})
      expect_reference({{.classes = 3,
                         .features = 90,
                         .heaviest = 20,
                         .fuzzy = fuzzy,
                         .coalesced = coalesced,
                         .multi_label = true}});
  }
}

TEST_P(TsetlinKernels, EqualTheReferenceOnSparseRows) {
  for (const int classes : {1, 3}) {
    for (const int fuzzy : {0, 8}) {
      std::vector<TsetlinOptions> all(4, {.classes = classes,
                                          .features = 500,
                                          .threshold = 30,
                                          .specificity = 12,
                                          .fuzzy = fuzzy,
                                          .sparse = true});
      all[1].heaviest = all[3].heaviest = 6;
      all[1].budget = 10;
      all[2].drop = 0.3;
      all[2].boost = false;
      all[2].states = 25;
      all[3].coalesced = all[3].multi_label = classes > 1;
      for (const TsetlinOptions& options : all) expect_reference({options, 200, 3});
    }
  }
}

TEST_P(TsetlinKernels, EqualTheReferenceForAnyPatches) {
  // Among them one line, one column, runs longer than a word, and more patches than a vector holds.
  for (const kernel::Patches patches : std::vector<kernel::Patches>{{28, 28, 1, 10, 10},
                                                                    {9, 7, 3, 4, 2},
                                                                    {8, 8, 2, 1, 1},
                                                                    {40, 1, 1, 5, 1},
                                                                    {5, 30, 2, 5, 3},
                                                                    {75, 3, 1, 70, 2},
                                                                    {90, 9, 1, 3, 2},
                                                                    {6, 5, 2, 6, 5}}) {
    expect_reference({{.classes = 3,
                       .features = patches.image_height * patches.line_bits(),
                       .clauses = 9,
                       .threshold = 8,
                       .heaviest = 5,
                       .patches = patches},
                      40});
  }
}

TEST_P(TsetlinKernels, EqualTheReferenceInConvolutionWithEachOption) {
  for (const int classes : {1, 3}) {
    const TsetlinOptions base{.classes = classes,
                              .features = 144,
                              .clauses = 30,
                              .threshold = 12,
                              .patches = {12, 12, 1, 3, 4}};
    std::vector<TsetlinOptions> all(4, base);
    all[1].budget = all[3].budget = 6;
    all[2].drop = all[3].drop = 0.3;
    all[2].states = 10;
    all[3].boost = false;
    for (const TsetlinOptions& options : all) expect_reference({options, 80});
  }
  expect_reference({{.features = 36,
                     .clauses = 3000,
                     .threshold = 300,
                     .heaviest = 9,
                     .patches = {6, 6, 1, 3, 3}},
                    30,
                    1});
}

TEST_P(TsetlinKernels, CountFuzzyAndConvolvedVotesOverManyTiles) {
  for (const TsetlinOptions& options : std::vector<TsetlinOptions>{
           {.features = 70, .clauses = 301, .fuzzy = 3},
           {.features = 4100, .clauses = 7, .fuzzy = 255},
           {.features = 4100, .clauses = 7, .fuzzy = 256},
           {.features = 160, .clauses = 301, .patches = {16, 5, 2, 3, 4}}}) {
    reference::Tsetlin plain(options);
    std::mt19937 random(1);
    for (auto& clauses : plain.classes) {
      for (reference::Clause& clause : clauses) {
        clause.weight = static_cast<int>(1 + random() % 65535);
        for (int& state : clause.states) state += random() % 16 == 0 ? 1 : 0;
      }
    }
    device.threads = 2;
    expect_votes(plain, Sample(options, 1100));
  }
}

// Half of a clause's literals fail, if it has them all.
TEST_P(TsetlinKernels, CountMoreFailuresThanSixteenBitsHold) {
  reference::Tsetlin plain({.features = 65540, .clauses = 1, .fuzzy = kernel::max_fuzzy});
  std::ranges::fill(plain.classes[0][0].states, 255);
  std::fill_n(plain.classes[1][0].states.begin(), 40000, 255);
  expect_votes(plain, Sample(plain.options, 3));
}

TEST_P(TsetlinKernels, CountHeavyVotesOverManyTiles) {
  reference::Tsetlin plain({.classes = 3, .features = 70, .clauses = 301});
  std::mt19937 random(1);
  for (auto& clauses : plain.classes) {
    for (reference::Clause& clause : clauses) {
      clause.weight =
          std::array<int, 4>{1, 65535, 3, static_cast<int>(1 + random() % 65535)}.at(random() % 4);
      for (int& state : clause.states) state += random() % 50 == 0 ? 1 : 0;
    }
  }
  device.threads = 2;
  expect_votes(plain, Sample(plain.options, 2500));
}

TESSERA_ON_EACH_DEVICE(TsetlinKernels);

}  // namespace
}  // namespace tessera::test
