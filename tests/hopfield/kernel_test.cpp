// Each device's learning and recall equal the plain ones.
#include <random>
#include <set>

#include "tests/reference/hopfield.hpp"
#include "tests/support/devices.hpp"

namespace tessera::test {
namespace {

using namespace kernels::hopfield;
using kernels::BitWord;
using reference::Matrix;
using reference::Vector;

template <class Test>
std::vector<BitWord> bits_of(const Matrix& rows, const Test& is_set) {
  const std::size_t words = kernels::words_for(std::ssize(rows[0]));
  std::vector<BitWord> bits(rows.size() * words);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (int i = 0; i < std::ssize(rows[row]); ++i)
      bits[row * words + i / 64] |= is_set(rows[row][i]) ? kernels::bit_of(i) : 0;
  }
  return bits;
}
std::vector<BitWord> bits_of(const Matrix& rows) {
  return bits_of(rows, [](double x) { return x > 0; });
}

auto facts_of(const Ending& ending) {
  return std::tuple(ending.outcome, ending.steps, ending.nearest, ending.distance);
}

class HopfieldKernel : public OnEachDevice {
 protected:
  Matrix make_patterns(int count, int neurons) {
    Matrix made(count, Vector(neurons));
    for (Vector& pattern : made)
      std::ranges::generate(pattern, [&] { return random() % 2 == 0 ? -1 : 1; });
    return made;
  }

  // From none to half of the bits are flipped.
  Matrix make_probes(const Matrix& patterns, int count, bool with_gaps) {
    Matrix made;
    for (int i = 0; i < count; ++i) {
      for (double& x : made.emplace_back(patterns[i % patterns.size()]))
        x = with_gaps && random() % 3 == 0 ? 0 : random() % 20 < i % 11U ? -x : x;
    }
    return made;
  }

  void compare(const Matrix& patterns, const Matrix& w, const Weights& weights, int count) {
    device.threads = 2;
    const auto neurons = static_cast<int>(w.size());
    BinaryNetwork network(device, neurons, bits_of(patterns), weights);
    for (const Method& method :
         {Method{}, Method{.steps = 3}, Method{.asynchronous = true, .seed = 7}}) {
      const bool with_gaps = method.steps == 3;
      Matrix probes = make_probes(patterns, count, with_gaps);
      std::vector<BitWord> states = bits_of(probes);
      const auto endings = network.recall(
          states,
          with_gaps ? bits_of(probes, [](double x) { return x != 0; }) : std::vector<BitWord>(),
          method, 9);
      for (int i = 0; i < count; ++i) {
        const Ending plain = reference::settle(w, patterns, probes[i], method, 9 + i);
        ASSERT_EQ(facts_of(endings[i]), facts_of(plain));
        ASSERT_DOUBLE_EQ(endings[i].energy,
                         plain.energy * (weights.values.empty() ? 1.0 / neurons : weights.unit));
        outcomes.insert(plain.outcome);
      }
      ASSERT_EQ(states, bits_of(probes));
    }
  }

  std::mt19937 random{2};
  std::set<Outcome> outcomes;
};

TEST_P(HopfieldKernel, RecallsByHebbsRuleAsTheMatrixDoes) {
  for (const auto& [count, neurons, probes] :
       {std::array{2, 5, 40}, {14, 70, 90}, {140, 601, 11}}) {
    const Matrix patterns = make_patterns(count, neurons);
    compare(patterns, reference::hebb(patterns), {}, probes);
  }
  EXPECT_EQ(outcomes.size(), 3);
}

TEST_P(HopfieldKernel, LearnsAndRecallsByTheOtherRulesAsThePlainOnes) {
  const int neurons = 90;
  const Matrix patterns = make_patterns(25, neurons);
  for (const bool storkey : {true, false}) {
    MatrixLearner learner(device, neurons, storkey);
    learner.learn(bits_of({patterns.begin(), patterns.begin() + 10}));
    if (!storkey) learner.learn(bits_of({patterns[3]}));
    learner.learn(bits_of({patterns.begin() + 10, patterns.end()}));
    const Weights weights = learner.weights();
    Matrix w = storkey ? reference::storkey(patterns) : reference::pseudo_inverse(patterns);
    for (int at = 0; at < neurons * neurons; ++at) {
      const int whole =
          weights.values[at / neurons * 64 * kernels::words_for(neurons) + at % neurons];
      ASSERT_NEAR(whole * weights.unit, w[at / neurons][at % neurons], weights.unit);
      w[at / neurons][at % neurons] = whole;
    }
    compare(patterns, w, weights, 30);
  }
}

// Enough probes to fill a GPU, in batches that end at different steps.
TEST_P(HopfieldKernel, RecallsALargeBatchAsTheCpuDoes) {
  if (!device.gpu) GTEST_SKIP() << "this compares a GPU with the CPU";
  for (const auto& [count, neurons, probes] : {std::array{130, 1000, 20000}, {700, 6000, 300}}) {
    const Matrix patterns = make_patterns(count, neurons);
    std::vector<BitWord> here = bits_of(make_probes(patterns, probes, false)), there = here;
    const auto expected =
        BinaryNetwork({.threads = 8}, neurons, bits_of(patterns)).recall(here, {}, {}, 0);
    const auto found = BinaryNetwork(device, neurons, bits_of(patterns)).recall(there, {}, {}, 0);
    EXPECT_TRUE(here == there);
    for (int i = 0; i < probes; ++i) {
      ASSERT_EQ(facts_of(found[i]), facts_of(expected[i]));
      ASSERT_EQ(found[i].energy, expected[i].energy);
    }
  }
}

TEST_P(HopfieldKernel, AttendsAsThePlainSoftmaxAndAlikeEverywhere) {
  const int neurons = 37;
  Matrix patterns = make_patterns(70, neurons);
  std::vector<float> stored, probes;
  for (Vector& pattern : patterns) {
    for (double& x : pattern) x = stored.emplace_back(x * static_cast<double>(random() % 100) / 64);
  }
  for (int at = 0; at < 21 * neurons; ++at)
    probes.push_back(at % 50 == 0 ? NAN : stored[at] / 2 + static_cast<float>(random() % 9) / 8);
  for (const bool by_dot : {false, true}) {
    std::vector<float> states = probes, on_baseline = probes;
    const ModernNetwork::Settings settings{0.25F, 1e-5F, by_dot, 2};
    const auto endings = ModernNetwork(device, neurons, stored).recall(states, settings);
    const auto expected = ModernNetwork({.isa = kernels::Isa::baseline}, neurons, stored)
                              .recall(on_baseline, settings);
    EXPECT_EQ(states, on_baseline);
    for (std::size_t i = 0; i < endings.size(); ++i) {
      Vector state(&probes[i * neurons], probes.data() + (i + 1) * neurons);
      for (int step = 0; step < endings[i].steps; ++step)
        state = reference::attend(patterns, state, settings.beta, by_dot);
      for (int k = 0; k < neurons; ++k) ASSERT_NEAR(states[i * neurons + k], state[k], 1e-4);
      Ending plain{};
      reference::find_nearest(patterns, state, plain);
      EXPECT_EQ(endings[i].nearest, plain.nearest);
      EXPECT_EQ(facts_of(endings[i]), facts_of(expected[i]));
      EXPECT_EQ(endings[i].energy, expected[i].energy);
    }
  }
}

TESSERA_ON_EACH_DEVICE(HopfieldKernel);

}  // namespace
}  // namespace tessera::test
