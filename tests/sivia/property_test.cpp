// Conditions on networks: differences of outputs, VNN-LIB properties, verdicts and witnesses.
#include <fmt/core.h>

#include <cmath>

#include "formats/onnx/read.hpp"
#include "tests/reference/functions.hpp"
#include "tests/support/invert.hpp"
#include "tests/support/onnx.hpp"
#include "tests/support/process.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

const std::string head =
    "; y0 = |x0| + |x1|, y1 = 1/2\n(declare-const X_0 Real)\n(declare-const X_1 Real)\n"
    "(declare-const Y_0 Real)\n(declare-const Y_1 Real)\n";
const std::string unit_square =
    "(assert (<= X_0 0.9))\n(assert (>= X_0 -0.9))\n(assert (and (<= X_1 0.9) (<= (- 0.9) X_1)))\n";

class Property : public testing::Test {
 protected:
  std::string diamond(Activation last = Activation::identity, double leak = 0) {
    const Layer sides{2, 4, {1, 0, -1, 0, 0, 1, 0, -1}, {0, 0, 0, 0}, Activation::relu};
    const Layer sums{4, 2, {1, 1, 1, 1, 0, 0, 0, 0}, {0, 0.5}, last, leak};
    return scratch.write("diamond.onnx", OnnxBuilder(Network{{sides, sums}}).bytes());
  }

  Inversion check(const std::string& text, Flags flags = {{"gap", "1e-4"}}) {
    flags.emplace_back("property", scratch.write("p.vnnlib", text));
    return invert(diamond(), flags);
  }

  Scratch scratch;
};

TEST_F(Property, ThatHoldsSomewhereHasAVolumeAndAPoint) {
  const Inversion result = check(head + unit_square + "(assert (<= Y_0 Y_1))");
  EXPECT_TRUE(holds(result, 0.5, 1e-4));
  EXPECT_EQ(result.verdict, "somewhere");
  ASSERT_EQ(result.witness.size(), 2);
  EXPECT_LT(std::abs(result.witness[0]) + std::abs(result.witness[1]), 0.5);
}

TEST_F(Property, IsDecidedThoughTheGapWasMetLongBefore) {
  const Inversion tiny = check(
      head + unit_square + "(assert (<= (+ Y_0 (* -2 X_0 X_0) 0) 1e-4))(assert (<= Y_0 0.1))", {});
  EXPECT_EQ(tiny.verdict, "somewhere");
  const Inversion none = check(head + unit_square + "(assert (<= Y_0 -1e-4))", {});
  EXPECT_EQ(none.verdict, "nowhere");
  EXPECT_EQ(none.upper, 0);
  EXPECT_TRUE(none.witness.empty());
}

TEST_F(Property, ThatHoldsAtNoDoubleStaysUndecided) {
  const Inversion result =
      check(head + unit_square + "(assert (= (* Y_0 Y_0) 0.3))", {{"patience", "1e3"}});
  EXPECT_EQ(result.verdict, "undecided");
  EXPECT_FALSE(result.reached);
}

TEST_F(Property, TakesOrAmongInputsAndOutputs) {
  const std::string strips =
      "(assert (or (and (>= X_0 -0.9) (<= X_0 -0.3) (>= X_1 0) (<= X_1 0.1))\n"
      "            (and (>= X_0 0.1) (<= X_0 0.7) (>= X_1 0) (<= X_1 0.1))))\n";
  EXPECT_TRUE(holds(check(head + strips), 0.12, 1e-4));
  EXPECT_TRUE(holds(check(head + strips + "(assert (or (and (<= Y_0 Y_1)) (>= Y_0 0.9)))"),
                    0.015 + 0.035 + 0.005, 1e-4));
}

TEST_F(Property, KeepsItsDomainWhereOneNumberIsSpeltTwoWays) {
  const std::string choice = "(assert (or (>= X_0 0.1) (>= X_0 0.10) (<= Y_0 0.5)))";
  EXPECT_TRUE(holds(check(head + choice + unit_square), 0.8 * 1.8 + 0.5 - 0.16, 1e-4));
}

TEST_F(Property, MayFixAnInputOrBeGivenAnotherDomain) {
  const std::string line =
      "(assert (>= X_0 0.1))(assert (<= X_0 0.1))(assert (<= -1 X_1 1))(assert (<= Y_0 Y_1))";
  const Inversion result = check(head + line);
  EXPECT_TRUE(holds(result, 0.8, 1e-4));
  EXPECT_EQ(result.witness.at(0), 0.1);
  EXPECT_TRUE(holds(check(head + line, {{"gap", "1e-4"}, {"domain", "x1=0:3"}}), 0.4, 1e-4));
}

TEST_F(Property, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {head + unit_square + "(assert (<= Y_0 Y_1)", "truncated"},
      {head + "(declare-const Y_2 Real)", "p.vnnlib:6:16: the network has no 'Y_2'"},
      {head + unit_square + "(assert (<= Z 1))", "'Z' is not declared"},
      {head + unit_square + "(assert (xor (<= Y_0 1)))", "expected and, or"},
      {head + "(assert (<= Y_0 1))", "the domain of x0 is infinite"},
      {head + unit_square + "(define-fun f)", "unsupported command 'define-fun'"},
      {"(declare-const X_0 Real)(assert (<= 0 X_0 1))", "declares 1 input, but the network has 2"},
      {"", "expected an (assert"}};
  for (const auto& mistake : mistakes)
    EXPECT_THAT(refusal([&] { check(mistake.first); }), HasSubstr(mistake.second)) << mistake.first;
}

TEST_F(Property, HasOneWitnessOnAnyRanks) {
  const Words job{
      "invert",     diamond(),
      "--property", scratch.write("p.vnnlib", head + unit_square + "(assert (<= 0.3 Y_0 0.31))"),
      "--gap=1e-6", "--json"};
  const Outcome alone = run(scratch, tessera(0, job));
  EXPECT_EQ(run(scratch, tessera(3, job)).text("/witness"), alone.text("/witness"));
  const double y0 =
      std::abs(alone.number("/witness/point/0")) + std::abs(alone.number("/witness/point/1"));
  EXPECT_NEAR(alone.number("/witness/outputs/0/0"), y0, 1e-12);
  EXPECT_NEAR(y0, 0.305, 0.005);
}

TEST_F(Property, ComparesOutputsThroughAnyLastActivation) {
  for (const Activation last : {Activation::identity, Activation::relu, Activation::tanh,
                                Activation::logistic, Activation::softmax})
    EXPECT_TRUE(
        holds(invert(diamond(last), {{"domain", "-1:1"}, {"where", "y1 >= y0"}, {"gap", "1e-4"}}),
              0.5, 1e-4));
  EXPECT_TRUE(holds(invert(diamond(Activation::relu, 0.25),
                           {{"domain", "-1:1"}, {"where", "y1 >= y0"}, {"gap", "1e-4"}}),
                    0.5, 1e-4));
  const double radius = 0.5 + std::log(1.5);
  EXPECT_TRUE(holds(invert(diamond(Activation::softmax),
                           {{"domain", "-1:1"}, {"where", "y1 >= 0.4"}, {"gap", "1e-4"}}),
                    2 * radius * radius, 1e-4));
}

TEST_F(Property, OnAMaximumCostsAsMuchAsOnEachOperand) {
  reference::Random random(3);
  const Network network = reference::random_network(
      random, {3, 12, 12, 3}, {Activation::relu, Activation::relu, Activation::softmax});
  const std::string file = scratch.write("three.onnx", OnnxBuilder(network).bytes());
  for (const auto& [extreme, plain] :
       std::map<std::string, std::string>{{"max(y0, y2) <= y1", "y0 <= y1 and y2 <= y1"},
                                          {"y1 >= min(y0, y2)", "y1 >= y0 or y1 >= y2"},
                                          {"max(y0, y1) > 0.4", "y0 > 0.4 or y1 > 0.4"}}) {
    const Inversion one = invert(file, {{"domain", "-3:3"}, {"where", extreme}, {"gap", "0.01"}});
    const Inversion other = invert(file, {{"domain", "-3:3"}, {"where", plain}, {"gap", "0.01"}});
    EXPECT_EQ(one.evaluated, other.evaluated) << extreme;
    EXPECT_EQ(one.lower, other.lower) << extreme;
  }
}

// Bounded apart, each output would have the remainder of the neuron that they share.
TEST_F(Property, BoundsTwoOutputsAsOneDifference) {
  const Network twins{{{1, 1, {1}, {0}, Activation::relu}, {1, 2, {9, 9}, {0.001, 0}}}};
  const std::string file = scratch.write("twins.onnx", OnnxBuilder(twins).bytes());
  const Inversion result = invert(file, {{"domain", "-1:2"}, {"where", "y0 >= y1"}});
  EXPECT_EQ(result.evaluated, 1);
  EXPECT_EQ(result.lower, 3);
}

// Two paths from one neuron cancel, which only tracing back can see.
TEST_F(Property, LetsErrorsCancelThroughDeepLayers) {
  const Network forked{{{1, 1, {1}, {0}, Activation::relu},
                        {1, 2, {1, 1}, {5, 5}, Activation::relu},
                        {2, 1, {9, -9}, {0.01}, Activation::relu},
                        {1, 1, {1}, {0}}}};
  const std::string file = scratch.write("forked.onnx", OnnxBuilder(forked).bytes());
  EXPECT_EQ(invert(file, {{"domain", "-1:2"}, {"where", "y0 in [0.005, 0.015]"}}).evaluated, 1);
}

TEST(AcasXu, Network11MeetsProperty1AndNetwork27BreaksProperty2) {
  if (public_file("").empty()) GTEST_SKIP() << "TESSERA_TEST_DATA is not set";
  const auto network = [](const char* name) {
    return public_file(fmt::format("networks/ACASXU_run2a_{}_batch_2000.onnx", name));
  };
  EXPECT_EQ(invert(network("1_1"), {{"property", public_file("networks/prop_1.vnnlib")}}).verdict,
            "nowhere");
  const Inversion broken =
      invert(network("2_7"), {{"property", public_file("networks/prop_2.vnnlib")}, {"gap", "0.1"}});
  ASSERT_EQ(broken.verdict, "somewhere");
  const Constants y = evaluate(read_onnx(network("2_7")).graph, Constants(broken.witness));
  for (int other = 1; other < 5; ++other) EXPECT_TRUE(y[other].hi < y[0].lo);
}

}  // namespace
}  // namespace tessera::test
