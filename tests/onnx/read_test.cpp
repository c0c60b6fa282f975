#include "onnx/read.hpp"

#include <cmath>

#include "core/files.hpp"
#include "tests/reference/functions.hpp"
#include "tests/support/onnx.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

Network read(const std::string& bytes) {
  const Scratch scratch;
  return read_onnx(scratch.write("net.onnx", bytes));
}

std::vector<double> outputs(OnnxBuilder& net, const reference::Point& x) {
  std::vector<double> values;
  for (const auto& y : reference::evaluate(read(net.bytes()), x, true))
    values.push_back(y.rounded());
  return values;
}

std::string refusal_of(OnnxBuilder& net) {
  return refusal([&] { read(net.bytes()); });
}

TEST(Onnx, ReadsTheBundledNetwork) {
  const Network network = read_onnx(source_file("datasets/vertebral-6-30-2.onnx"));
  ASSERT_EQ(network.layers.size(), 2);
  EXPECT_EQ(network.inputs(), 6);
  EXPECT_EQ(network.layers[0].outputs, 30);
  EXPECT_EQ(network.layers[0].activation, Activation::tanh);
  EXPECT_EQ(network.layers[1].activation, Activation::logistic);
}

TEST(Onnx, MatMulAndAddTakeEitherOrder) {
  OnnxBuilder rows({1, 2});
  rows.node("MatMul", {rows.last, rows.weight({2, 3}, {1, 2, 3, 4, 5, 6})});
  rows.node("Add", {rows.weight({1, 3}, {10, 20, 30}), rows.last});
  EXPECT_EQ(outputs(rows, {1, -1}), (std::vector<double>{7, 17, 27}));

  OnnxBuilder vector({2});
  vector.node("MatMul", {vector.weight({3, 2}, {1, 2, 3, 4, 5, 6}), vector.last});
  vector.node("Add", {vector.last, vector.weight({}, {0.5})});
  EXPECT_EQ(outputs(vector, {1, 2}), (std::vector<double>{5.5, 11.5, 17.5}));
}

TEST(Onnx, GemmAppliesAlphaAndBeta) {
  OnnxBuilder net({1, 2});
  net.node("Gemm", {net.last, net.weight({2, 1}, {1, 3}), net.weight({1}, {8})});
  net.attribute("alpha").set_f(2);
  net.attribute("beta").set_f(0.25);
  EXPECT_EQ(outputs(net, {1, 1}), std::vector<double>{10});
}

TEST(Onnx, ShiftsAndActivationsMayStandAnywhere) {
  OnnxBuilder net({1, 2});
  net.node("Add", {net.last, net.weight({2}, {1, -5})});
  net.node("Add", {net.last, net.weight({2}, {1, 1})});
  net.node("Relu", {net.last});
  net.node("Tanh", {net.last});
  EXPECT_THAT(outputs(net, {-1, 1}), testing::ElementsAre(testing::DoubleEq(std::tanh(1)), 0));
}

TEST(Onnx, NamesEveryUnsupportedOperator) {
  OnnxBuilder net({1, 2});
  net.node("Conv", {net.last});
  net.node("Erf", {net.last});
  EXPECT_THAT(refusal_of(net), HasSubstr("net.onnx: unsupported operator Conv, Erf"));
}

TEST(Onnx, RefusesBranchesAndBadWeights) {
  OnnxBuilder skip({1, 1});
  skip.node("Relu", {skip.last});
  skip.node("Add", {skip.last, "x"});
  EXPECT_THAT(refusal_of(skip), HasSubstr("node 1 (Add): 'x' is not a stored weight"));

  const auto with_weights = [](const std::vector<int>& shape, const std::vector<double>& values) {
    OnnxBuilder net({1, 2});
    net.node("MatMul", {net.last, net.weight(shape, values)});
    return refusal_of(net);
  };
  EXPECT_THAT(with_weights({3, 1}, {1, 2, 3}), HasSubstr("take 3 values, but it is given 2"));
  EXPECT_THAT(with_weights({2, 2}, {1, 2, 3}), HasSubstr("has 3 values where its shape needs 4"));
  EXPECT_THAT(with_weights({2, 1}, {1, NAN}), HasSubstr("not a number"));
}

TEST(Onnx, RefusesAFileCutAtAnyByte) {
  const std::string whole = read_file(source_file("datasets/vertebral-6-30-2.onnx"));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    ASSERT_THAT(refusal([&] { read(whole.substr(0, size)); }), HasSubstr("is truncated")) << size;
  }
}

}  // namespace
}  // namespace tessera::test
