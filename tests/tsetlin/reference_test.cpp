// The reference follows the thesis's tables 3.2 and 3.3 and its equation 3.4, with our own draws.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <map>
#include <set>

#include "tests/reference/tsetlin.hpp"

namespace tessera::test {
namespace {

namespace kernel = kernels::tsetlin;
using reference::Clause;
using reference::Tsetlin;

using Chances = std::array<double, 3>;  // of reward, inaction and penalty

struct Cell {
  bool output, literal, included;
};

// Of literal 0 in a clause whose output literal 1 decides.
Chances frequencies(int type, Cell cell, double s, bool boost = false) {
  const Tsetlin machine({.features = 2, .specificity = s, .boost = boost});
  const int start = cell.included ? 200 : 50;
  const reference::Bits row{cell.literal, cell.output};
  constexpr int epochs = 20;
  constexpr int updates = 2000;
  Chances found{};
  for (int number = 0; number < epochs; ++number) {
    const kernel::EpochDraws draws(machine.shape(), 7, number, updates, s);
    const kernel::Epoch epoch = draws.with_masks_at(draws.masks().data());
    for (int update = 0; update < updates; ++update) {
      Clause clause{{start, 200, 50, 50}};
      const std::uint32_t key = epoch.random(Purpose::feedback, number, update).v[1];
      type == 1 ? machine.type_one(clause, row, machine.rare_bits(epoch, key, update % 10))
                : machine.type_two(clause, row);
      const int deeper = (clause.states[0] - start) * (cell.included ? 1 : -1);
      found.at(1 - deeper) += 1.0 / (epochs * updates);
    }
  }
  return found;
}

void expect_table(int type, double s, const std::vector<std::pair<Cell, Chances>>& table) {
  for (const auto& [cell, expected] : table) {
    const Chances found = frequencies(type, cell, s);
    for (std::size_t i = 0; i < 3; ++i) {
      // Four standard deviations, and none where the table is certain.
      const double allowed = 4 * std::sqrt(expected.at(i) * (1 - expected.at(i)) / 40000) + 1e-9;
      EXPECT_NEAR(found.at(i), expected.at(i), allowed)
          << "s " << s << ", output " << cell.output << ", literal " << cell.literal
          << ", included " << cell.included;
    }
  }
}

TEST(TsetlinReference, GivesTypeOneFeedbackAsTable32) {
  for (const double s : {1.0, 3.9, 50.0}) {
    const double rare = 1 / s;
    const double often = (s - 1) / s;
    expect_table(1, s,
                 {{{true, true, true}, {often, rare, 0}},
                  {{false, true, true}, {0, often, rare}},
                  {{false, false, true}, {0, often, rare}},
                  {{true, true, false}, {0, rare, often}},
                  {{true, false, false}, {rare, often, 0}},
                  {{false, true, false}, {rare, often, 0}},
                  {{false, false, false}, {rare, often, 0}}});
  }
  EXPECT_NEAR(frequencies(1, {true, true, true}, 3.9, true)[0], 1, 1e-9);
  EXPECT_NEAR(frequencies(1, {true, true, false}, 3.9, true)[2], 1, 1e-9);
}

TEST(TsetlinReference, GivesTypeTwoFeedbackAsTable33) {
  const Chances inaction{0, 1, 0};
  expect_table(2, 3.9,
               {{{true, true, true}, inaction},
                {{false, true, true}, inaction},
                {{false, false, true}, inaction},
                {{true, true, false}, inaction},
                {{true, false, false}, {0, 0, 1}},
                {{false, true, false}, inaction},
                {{false, false, false}, inaction}});
}

TEST(TsetlinReference, ChoosesClausesAsEquation34) {
  // Six clauses against are false of the row, so the class has 6 votes of T = 10.
  Tsetlin start({.features = 1, .clauses = 100, .threshold = 10});
  for (int j = 1; j < 12; j += 2) start.classes[0][j].states[1] = 200;
  const kernel::EpochDraws draws(start.shape(), 3, 0, 1000, 3.9);
  const kernel::Epoch epoch = draws.with_masks_at(draws.masks().data());
  for (const auto& [goal, chance] : {std::pair{10, 0.2}, {-10, 0.8}}) {
    double changed = 0;
    for (int update = 0; update < 500; ++update) {
      Tsetlin machine = start;
      machine.learn(epoch, 0, {true}, goal, epoch.random(Purpose::feedback, 0, update).v[1]);
      for (int j = 12; j < 100; ++j)
        changed += machine.classes[0][j].states != start.classes[0][j].states ? 1 : 0;
    }
    EXPECT_NEAR(changed / (500 * 88), chance, 0.008);
  }
}

// From the known answers that come with Random123.
TEST(Random, IsPhilox) {
  const auto words = Random{}(Purpose::partition, 0, 0);
  EXPECT_EQ((std::array{words.v[0], words.v[1], words.v[2], words.v[3]}),
            (std::array{0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U}));
  const RandomWords of_pi =
      philox({{0x243f6a88U, 0x85a308d3U, 0x13198a2eU, 0x03707344U}}, 0xa4093822U, 0x299f31d0U);
  EXPECT_EQ(std::to_array(of_pi.v),
            (std::array{0xd16cfe09U, 0x94fdccebU, 0x5001e420U, 0x24126ea1U}));
}

TEST(Permutation, VisitsEachNumberOnceAndFavoursNoPlace) {
  for (const std::uint64_t size : {1, 2, 255, 256, 257, 70001}) {
    const Permutation order({5}, Purpose::order, 1, size);
    std::set<std::uint64_t> seen;
    for (std::uint64_t i = 0; i < size; ++i) seen.insert(order(i));
    EXPECT_EQ(seen.size(), size);
    EXPECT_EQ(*seen.rbegin(), size - 1);
  }
  std::map<std::pair<std::uint64_t, std::uint64_t>, int> starts;
  for (std::uint32_t epoch = 0; epoch < 8000; ++epoch) {
    const Permutation order({5}, Purpose::order, epoch, 5);
    ++starts[{order(0), order(1)}];
  }
  EXPECT_EQ(starts.size(), 20);
  for (const auto& [start, count] : starts) EXPECT_NEAR(count, 400, 80);
}

}  // namespace
}  // namespace tessera::test
